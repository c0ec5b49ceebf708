/* What gtrace knows of PyTorch. */
#ifndef GTRACE_RECORD_ADAPTERS_PYTORCH_H
#define GTRACE_RECORD_ADAPTERS_PYTORCH_H

#include "record/host/adapter.h"

extern const struct adapter pytorch_adapter;

#endif
