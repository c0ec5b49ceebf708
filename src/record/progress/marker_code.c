#include "record/progress/marker_code.h"

#include "record/cuda/driver.h"
#include "record/host/mode.h"
#include "record/host/settings.h"
#include "record/state/kernel.h"
#include "record/state/unrecognised.h"
#include "record/state/watched.h"

#define MARK_NODE OWN_KERNEL_PREFIX "_node"
#define MARK_REPLAY OWN_KERNEL_PREFIX "_replay"

/* PTX, so that building needs no nvcc and any later GPU can run it. */
static const char code[] =
    ".version 6.0\n"
    ".target sm_50\n"
    ".address_size 64\n"
    ".visible .entry " MARK_NODE "(.param .u64 flag_at) {\n"
    "  .reg .b64 flag;\n"
    "  ld.param.u64 flag, [flag_at];\n"
    "  st.volatile.global.u8 [flag], 1;\n"
    "  ret;\n"
    "}\n"
    ".visible .entry " MARK_REPLAY "(\n"
    "    .param .u64 counter_at, .param .u64 flags_at, .param .u32 flag_count) {\n"
    "  .reg .pred first, more;\n"
    "  .reg .b32 value, offset, step, count;\n"
    "  .reg .b64 counter, flags, address;\n"
    "  ld.param.u64 counter, [counter_at];\n"
    "  ld.param.u64 flags, [flags_at];\n"
    "  ld.param.u32 count, [flag_count];\n"
    "  mov.u32 offset, %tid.x;\n"
    "  mov.u32 step, %ntid.x;\n"
    "  mov.u32 value, 0;\n"
    "  setp.eq.u32 first, offset, 0;\n"
    "  @first ld.volatile.global.u32 value, [counter];\n"
    "  add.u32 value, value, 1;\n"
    "  @first st.volatile.global.u32 [counter], value;\n"
    "  membar.sys;\n"
    "  bar.sync 0;\n"
    "CLEAR:\n"
    "  setp.lt.u32 more, offset, count;\n"
    "  cvt.u64.u32 address, offset;\n"
    "  add.u64 address, address, flags;\n"
    "  @more st.volatile.global.u8 [address], 0;\n"
    "  add.u32 offset, offset, step;\n"
    "  @more bra CLEAR;\n"
    "  membar.sys;\n"
    "  bar.sync 0;\n"
    "  add.u32 value, value, 1;\n"
    "  @first st.volatile.global.u32 [counter], value;\n"
    "  ret;\n"
    "}\n";

bool marker_code_load(struct context *context)
{
    if (!mode_marks_graphs() || !context)
        return false;
    if (context->tried_marker_code || watched_unfinished(NULL) || unrecognised_call() ||
        atomic_exchange(&context->tried_marker_code, true))
        return context->mark_node;
    USE_CONTEXT(context->handle);
    CUmodule module;
    CUfunction node;
    if (DRIVER(cuModuleLoadData, &module, code) == CUDA_SUCCESS &&
        DRIVER(cuModuleGetFunction, &node, module, MARK_NODE) == CUDA_SUCCESS &&
        DRIVER(cuModuleGetFunction, &context->mark_replay, module, MARK_REPLAY) == CUDA_SUCCESS)
        context->mark_node = node;
    return context->mark_node;
}
