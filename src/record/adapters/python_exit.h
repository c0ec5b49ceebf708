/* Learns of the exception that a Python program dies of. */
#ifndef GTRACE_RECORD_ADAPTERS_PYTHON_EXIT_H
#define GTRACE_RECORD_ADAPTERS_PYTHON_EXIT_H

#include "record/host/adapter.h"

extern const struct adapter python_exit_adapter;

#endif
