#include "record/state/graph/work.h"

#include "analyze/common/names.h"
#include "record/cuda/driver.h"
#include "record/cuda/pitched_copy.h"
#include "record/state/graph/origins.h"
#include "record/state/kernel.h"

#include <stdlib.h>
#include <string.h>

/* Takes over the reference to the signature. It has room for the arguments, but holds none. */
static struct graph_work *derive_as(const struct graph_work *from, struct signature *signature)
{
    struct graph_work *work =
        calloc(1, sizeof(*work) + (signature->kernel ? signature->kernel->argument_bytes : 0));
    if (!work) {
        signature_release(signature);
        return NULL;
    }
    work->references = 1;
    work->disabled = from->disabled;
    work->captured_ns = from->captured_ns;
    work->capture_ns = from->capture_ns;
    work->operation.signature = signature;
    memcpy(work->operation.values, from->operation.values, sizeof(work->operation.values));
    return work;
}

static struct graph_work *derive(const struct graph_work *from)
{
    return derive_as(from, signature_retain(from->operation.signature));
}

struct graph_work *graph_work_with_kernel(const struct graph_work *from,
                                          const CUDA_KERNEL_NODE_PARAMS *node)
{
    struct kernel *kernel =
        kernel_for_function(node->func ? node->func : (CUfunction)node->kern, NULL);
    const struct signature *before = from->operation.signature;
    struct operation_shape shape = before->shape;
    SHAPE_SET_DIMENSIONS(&shape, node);
    /* The NaN watch's checks were captured with the program's work, but are none of it. */
    if (kernel && name_starts_with(kernel->name, OWN_KERNEL_PREFIX))
        shape.kind = GTRACE_KIND_ORDERING;
    struct graph_work *work =
        kernel ? derive_as(from, signature_create(&shape, before->site, kernel)) : NULL;
    if (work && work->operation.signature->kernel &&
        kernel_pack_arguments(kernel, node->kernelParams, node->extra,
                              operation_arguments(&work->operation)))
        work->operation.argument_bytes = (uint16_t)kernel->argument_bytes;
    kernel_release(kernel);
    return work;
}

static struct graph_work *derive_transfer(const struct graph_work *from, bool is_linear)
{
    struct operation_shape shape = from->operation.signature->shape;
    shape.flags = (shape.flags & ~GTRACE_FLAG_LINEAR) | (is_linear ? GTRACE_FLAG_LINEAR : 0);
    return derive_as(from, signature_reshape(from->operation.signature, &shape));
}

struct graph_work *graph_work_with_copy(const struct graph_work *from, const CUDA_MEMCPY3D *copy)
{
    bool has_offset = copy->srcXInBytes || copy->srcY || copy->srcZ || copy->dstXInBytes ||
                      copy->dstY || copy->dstZ;
    struct graph_work *work =
        derive_transfer(from, copy->Height <= 1 && copy->Depth <= 1 && !has_offset);
    if (work)
        SET_PITCHED_VALUES(work->operation.values, copy, copy->Depth);
    return work;
}

struct graph_work *graph_work_with_memset(const struct graph_work *from,
                                          const CUDA_MEMSET_NODE_PARAMS *fill)
{
    struct graph_work *work = derive_transfer(from, fill->height <= 1);
    if (work) {
        work->operation.fill.address = fill->dst;
        work->operation.fill.bytes =
            fill->width * fill->elementSize * (fill->height ? fill->height : 1);
        work->operation.fill.value = fill->value;
        work->operation.fill.element_bytes = fill->elementSize;
    }
    return work;
}

struct graph_work *graph_work_with_disabled(const struct graph_work *from, bool disabled)
{
    struct graph_work *work = derive(from);
    if (work) {
        work->operation.argument_bytes = from->operation.argument_bytes;
        memcpy(operation_arguments(&work->operation), operation_arguments(&from->operation),
               from->operation.argument_bytes);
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
    return derive(bare);
}

static void read_attributes(CUgraphNode node, struct operation_shape *shape)
{
    static const CUlaunchAttributeID ids[] = {CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
                                              CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        CUlaunchAttributeValue value = {0};
        if (DRIVER(cuGraphKernelNodeGetAttribute, node, ids[i], &value) == CUDA_SUCCESS)
            shape_set_attribute(shape, ids[i], &value);
    }
}

struct graph_work *graph_work_read(const struct graph_link *link, const struct context *context)
{
    struct operation_shape shape = {
        .kind = graph_node_kind(link->type),
        .flags = GTRACE_FLAG_GRAPH_NODE | (link->beside.count ? GTRACE_FLAG_PROGRAMMATIC : 0),
        .context = context ? context->number : 0,
        .device = context ? context->device : 0,
    };
    if (link->type == CU_GRAPH_NODE_TYPE_KERNEL)
        read_attributes(link->handle, &shape);
    struct node_origin origin = origin_get(link->handle);
    struct graph_work bare = {.captured_ns = origin.captured_ns,
                              .capture_ns = origin.capture_ns,
                              .operation.signature = signature_create(&shape, origin.site, NULL)};
    struct graph_work *work = ask_driver(link, &bare);
    signature_release(bare.operation.signature);
    site_release(origin.site);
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
    signature_release(work->operation.signature);
    free(work);
}
