/* Follows NCCL's communicators and their calls, through its NVTX ranges. */
#ifndef GTRACE_RECORD_ADAPTERS_NCCL_H
#define GTRACE_RECORD_ADAPTERS_NCCL_H

#include "record/adapters/nvtx.h"
#include "record/host/adapter.h"

extern const struct adapter nccl_adapter;
extern const struct nvtx_listener nccl_listener;

#endif
