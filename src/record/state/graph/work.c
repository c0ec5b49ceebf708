#include "record/state/graph/work.h"

#include "record/cuda/driver.h"
#include "record/cuda/pitched_copy.h"
#include "record/state/graph/origins.h"
#include "record/state/kernel.h"

#include <stdlib.h>
#include <string.h>

static struct graph_work *derive(const struct graph_work *from, struct kernel *kernel)
{
    struct graph_work *work = calloc(1, sizeof(*work) + (kernel ? kernel->argument_bytes : 0));
    if (!work)
        return NULL;
    work->references = 1;
    work->disabled = from->disabled;
    work->operation = from->operation;
    work->operation.kernel = kernel;
    operation_retain(&work->operation);
    return work;
}

struct graph_work *graph_work_with_kernel(const struct graph_work *from,
                                          const CUDA_KERNEL_NODE_PARAMS *node)
{
    struct kernel *kernel =
        kernel_for_function(node->func ? node->func : (CUfunction)node->kern, NULL);
    struct graph_work *work = kernel ? derive(from, kernel) : NULL;
    if (work) {
        struct operation *operation = &work->operation;
        operation_set_dimensions(
            operation, (uint32_t[]){node->gridDimX, node->gridDimY, node->gridDimZ},
            (uint32_t[]){node->blockDimX, node->blockDimY, node->blockDimZ}, node->sharedMemBytes);
        bool packed =
            kernel_pack_arguments(kernel, node->kernelParams, node->extra, work->arguments);
        operation->argument_bytes = packed ? kernel->argument_bytes : 0;
    }
    kernel_release(kernel);
    return work;
}

struct graph_work *graph_work_with_copy(const struct graph_work *from, const CUDA_MEMCPY3D *copy)
{
    struct graph_work *work = derive(from, NULL);
    if (work)
        SET_PITCHED_VALUES(work->operation.values, copy, copy->Depth);
    return work;
}

struct graph_work *graph_work_with_memset(const struct graph_work *from,
                                          const CUDA_MEMSET_NODE_PARAMS *fill)
{
    struct graph_work *work = derive(from, NULL);
    if (work) {
        work->operation.values[0] = fill->dst;
        work->operation.values[1] =
            fill->width * fill->elementSize * (fill->height ? fill->height : 1);
    }
    return work;
}

struct graph_work *graph_work_with_disabled(const struct graph_work *from, bool disabled)
{
    struct graph_work *work = derive(from, from->operation.kernel);
    if (work) {
        memcpy(work->arguments, from->arguments, from->operation.argument_bytes);
        work->disabled = disabled;
    }
    return work;
}

static struct graph_work *ask_driver(const struct graph_link *link, const struct graph_work *bare)
{
    CUDA_KERNEL_NODE_PARAMS kernel = {0};
    if (link->type == CU_GRAPH_NODE_TYPE_KERNEL &&
        DRIVER(cuGraphKernelNodeGetParams_v2, link->handle, &kernel) == CUDA_SUCCESS)
        return graph_work_with_kernel(bare, &kernel);
    CUDA_MEMCPY3D copy = {0};
    if (link->type == CU_GRAPH_NODE_TYPE_MEMCPY &&
        DRIVER(cuGraphMemcpyNodeGetParams, link->handle, &copy) == CUDA_SUCCESS)
        return graph_work_with_copy(bare, &copy);
    CUDA_MEMSET_NODE_PARAMS fill = {0};
    if (link->type == CU_GRAPH_NODE_TYPE_MEMSET &&
        DRIVER(cuGraphMemsetNodeGetParams, link->handle, &fill) == CUDA_SUCCESS)
        return graph_work_with_memset(bare, &fill);
    return derive(bare, NULL);
}

struct graph_work *graph_work_read(const struct graph_link *link, const struct context *context)
{
    struct graph_work bare = {
        .operation.site = origin_get(link->handle),
        .operation.shape =
            {
                .kind = graph_node_kind(link->type),
                .flags =
                    GTRACE_FLAG_GRAPH_NODE | (link->beside.count ? GTRACE_FLAG_PROGRAMMATIC : 0),
                .context = context ? context->number : 0,
                .device = context ? context->device : 0,
            },
    };
    struct graph_work *work = ask_driver(link, &bare);
    operation_release(&bare.operation);
    return work;
}

struct graph_work *graph_work_retain(struct graph_work *work)
{
    if (work)
        atomic_fetch_add(&work->references, 1);
    return work;
}

void graph_work_release(struct graph_work *work)
{
    if (!work || atomic_fetch_sub(&work->references, 1) > 1)
        return;
    operation_release(&work->operation);
    free(work);
}
