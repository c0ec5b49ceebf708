#include "analyze/common/pools.h"

#include "analyze/common/names.h"
#include "trace/lookup.h"

static const struct {
    const char *owner;
    const char *modules;
    uint64_t unit; /* of its pools' sizes */
} pools[] = {
    /* With its cache turned off, the same library allocates each tensor by itself. */
    [POOL_PYTORCH] = {"PyTorch", "/libc10_cuda", 2 << 20},
    [POOL_XLA] = {"XLA", "/xla_cuda_plugin|/xla_extension", 1},
    [POOL_TENSORFLOW] = {"TensorFlow", "/libtensorflow", 1},
    [POOL_CUPY] = {"CuPy", "/cupy/cuda/memory.", 1},
};

static enum pool pool_in(const char *module)
{
    for (size_t i = POOL_NONE + 1; i < COUNT_OF(pools); i++) {
        if (name_contains_any(module, pools[i].modules))
            return (enum pool)i;
    }
    return POOL_NONE;
}

enum pool pool_of(const struct trace_dictionary *dictionary, uint32_t signature, uint64_t size)
{
    const struct trace_signature *call = trace_signature(dictionary, signature);
    if (call->memory != GTRACE_MEMORY_DEVICE && call->memory != GTRACE_MEMORY_MAPPED &&
        call->memory != GTRACE_MEMORY_PHYSICAL)
        return POOL_NONE;
    /* Only the caller counts: cuBLAS, say, allocates for itself under any framework. */
    array_for_each(id, &trace_site(dictionary, call->site)->native) {
        const char *module = trace_module(dictionary, trace_frame(dictionary, *id)->module)->path;
        if (name_contains_any(module, "/libcudart|/cupy_backends/"))
            continue;
        enum pool pool = pool_in(module);
        return pool && size % pools[pool].unit == 0 ? pool : POOL_NONE;
    }
    return POOL_NONE;
}

const char *pool_owner(enum pool pool)
{
    return pools[pool].owner;
}
