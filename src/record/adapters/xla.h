/* What gtrace knows of JAX and XLA. */
#ifndef GTRACE_RECORD_ADAPTERS_XLA_H
#define GTRACE_RECORD_ADAPTERS_XLA_H

#include "record/host/adapter.h"

extern const struct adapter xla_adapter;

#endif
