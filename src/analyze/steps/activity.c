#include "analyze/steps/activity.h"

#include "analyze/common/frames.h"
#include "analyze/common/names.h"
#include "analyze/common/operators.h"
#include "trace/lookup.h"

/* Some of these files also hold code that runs at every launch, so functions are named there. */
static const struct {
    const char *files;
    const char *functions;
    enum activity_kind kind;
    enum compiler compiler;
} places[] = {
    {"/triton/compiler/compiler.py", "compile", ACTIVITY_COMPILING, COMPILER_TRITON},
    {"/triton/compiler/compiler.py", "_init_handles", ACTIVITY_LOADING_KERNELS, COMPILER_TRITON},
    {"/triton/runtime/jit.py", "_do_compile", ACTIVITY_COMPILING, COMPILER_TRITON},
    {"/triton/runtime/build.py", NULL, ACTIVITY_LOADING_KERNELS, COMPILER_TRITON},
    {"/triton/runtime/autotuner.py", "_bench", ACTIVITY_TUNING, COMPILER_TRITON},
    {"/torch/_dynamo/convert_frame.py", "_compile", ACTIVITY_COMPILING, COMPILER_TORCH},
    {"/torch/_inductor/compile_fx.py", "compile_fx|bw_compiler", ACTIVITY_COMPILING,
     COMPILER_TORCH},
    {"/_inductor/runtime/benchmarking.py", NULL, ACTIVITY_TUNING, COMPILER_TORCH},
    {"/jax/_src/compiler.py|/jax/_src/interpreters/mlir.py", NULL, ACTIVITY_COMPILING,
     COMPILER_XLA},
    {"/jax/_src/interpreters/partial_eval.py", "trace_to_jaxpr", ACTIVITY_COMPILING, COMPILER_XLA},
    {"/cupy/cuda/compiler.py|/core/compiler.py|/torch/utils/cpp_extension.py", NULL,
     ACTIVITY_COMPILING, COMPILER_OTHER},
    {"/torch/utils/data/", NULL, ACTIVITY_LOADING_DATA, COMPILER_OTHER},
};

/* The innermost place says what is being done, and the outermost for whom. */
static struct activity activity_at(const struct trace_dictionary *dictionary, uint32_t site)
{
    struct activity activity = {0};
    array_for_each(id, &trace_site(dictionary, site)->python) {
        const struct trace_frame *frame = trace_frame(dictionary, *id);
        for (size_t i = 0; i < COUNT_OF(places); i++) {
            if (!name_contains_any(frame->file, places[i].files) ||
                (places[i].functions &&
                 !name_starts_with_any(frame->function, places[i].functions)))
                continue;
            activity.kind = activity.kind ? activity.kind : places[i].kind;
            activity.compiler = places[i].compiler;
        }
    }
    return activity;
}

static bool is_in_convolution(const struct trace_dictionary *dictionary, uint32_t site)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    const trace_ids *python = &trace_site(dictionary, site)->python;
    const char *file = python->count ? trace_frame(dictionary, python->items[0])->file : NULL;
    /* The operator is known only where PyTorch's symbols are. */
    return name_contains_any(file, "/torch/nn/modules/conv.py") ||
           name_contains_any(site_operator(dictionary, site, &arena), "conv");
}

struct activity activity_of(const struct trace_dictionary *dictionary,
                            const struct trace_signature *signature)
{
    struct activity activity = activity_at(dictionary, signature->site);
    if (signature->kind == GTRACE_KIND_HOST) {
        if (activity.kind < ACTIVITY_LOADING_KERNELS &&
            name_starts_with_any(signature->call, "cuLaunch|cuModule|cuLibrary|cuGraphInstantiate"))
            activity.kind = ACTIVITY_LOADING_KERNELS;
        return activity;
    }
    /* XLA tunes on threads that have no Python frames, but its kernels for that are known. */
    if (activity.compiler == COMPILER_XLA ||
        name_contains_any(trace_kernel(dictionary, signature->kernel)->name,
                          "DelayKernel|RepeatBufferKernel|RedzoneAllocatorKernel"))
        return (struct activity){.kind = ACTIVITY_TUNING, .compiler = COMPILER_XLA};
    /* A convolution waits for an event only to time one of cuDNN's plans. */
    bool convolves = is_in_convolution(dictionary, signature->site);
    if (convolves && signature->kind == GTRACE_KIND_SYNC_EVENT)
        return (struct activity){.kind = ACTIVITY_TUNING, .compiler = COMPILER_CUDNN};
    activity.may_be_trial = convolves || !trace_site(dictionary, signature->site)->python.count;
    return activity;
}
