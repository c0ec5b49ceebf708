/* Copies, memsets and prefetches. */
#include "record/calls/call.h"
#include "record/calls/catalogue.h"
#include "record/cuda/pitched_copy.h"
#include "record/nan/readback.h"

static void describe_2d(struct call_frame *frame)
{
    const CUDA_MEMCPY2D *copy = ((const cuMemcpy2D_v2_params *)frame->parameters)->pCopy;
    if (copy)
        SET_PITCHED_VALUES(frame->values, copy, 1);
}

static void describe_3d(struct call_frame *frame)
{
    const CUDA_MEMCPY3D *copy = ((const cuMemcpy3D_v2_params *)frame->parameters)->pCopy;
    if (copy)
        SET_PITCHED_VALUES(frame->values, copy, copy->Depth);
}

static void describe_3d_peer(struct call_frame *frame)
{
    const CUDA_MEMCPY3D_PEER *copy = ((const cuMemcpy3DPeer_params *)frame->parameters)->pCopy;
    if (copy)
        SET_PITCHED_VALUES(frame->values, copy, copy->Depth);
}

/* The first copy's addresses, and the size of all. Both versions start with these parameters. */
static void describe_batch(struct call_frame *frame)
{
    const cuMemcpyBatchAsync_params *batch = frame->parameters;
    uint64_t *values = frame->values;
    if (!batch->count || !batch->dsts || !batch->srcs || !batch->sizes)
        return;
    values[0] = batch->dsts[0];
    values[2] = batch->srcs[0];
    values[3] = batch->count;
    for (size_t i = 0; i < batch->count; i++)
        values[1] += batch->sizes[i];
}

static void describe_3d_batch(struct call_frame *frame)
{
    const cuMemcpy3DBatchAsync_params *batch = frame->parameters;
    frame->values[3] = batch->numOps;
}

/* The value was read together with the padding that follows it. */
static void describe_fill(struct call_frame *frame)
{
    frame->fill.element_bytes = frame->entry->call->element_bytes;
    frame->fill.value &= (1ULL << 8 * frame->fill.element_bytes) - 1;
}

#define ON_STREAM(function) .stream_at = AT(function, hStream)
#define WAITS .null_stream = true, .flags = GTRACE_FLAG_BLOCKING

#define LINEAR(function, to, from)                                                                 \
    .value_at = {AT(function, to), AT(function, ByteCount), AT(function, from)}, .is_linear = true
#define TO_ARRAY(function, from) .value_at = {0, AT(function, ByteCount), AT(function, from)}
#define FROM_ARRAY(function, to) .value_at = {AT(function, to), AT(function, ByteCount)}

#define COPY(function, to, from, ...) CALL(function, COPY, LINEAR(function, to, from), __VA_ARGS__)
#define COPY_ASYNC(function, to, from) COPY(function, to, from, ON_STREAM(function))
#define DESCRIBED_ASYNC(function, describe)                                                        \
    CALL(function, COPY, ON_STREAM(function), .before = describe)
#define BATCH_3D(function)                                                                         \
    CALL(function, COPY, ON_STREAM(function), .before = describe_3d_batch, .lacks_size = true)

#define MEMSET(function, bytes, value, ...)                                                        \
    CALL(function, MEMSET,                                                                         \
         .value_at = {AT(function, dstDevice), AT(function, N), AT(function, value)},              \
         .element_bytes = (bytes), .is_linear = true, .before = describe_fill, __VA_ARGS__)
#define MEMSET_2D(function, bytes, ...)                                                            \
    CALL(function, MEMSET, .value_at = {AT(function, dstDevice), AT(function, Width)},             \
         .height_at = AT(function, Height), .element_bytes = (bytes), __VA_ARGS__)
#define MEMSETS(bits, value)                                                                       \
    MEMSET(MemsetD##bits##_v2, (bits) / 8, value, .null_stream = true),                            \
        MEMSET(MemsetD##bits##Async, (bits) / 8, value, ON_STREAM(MemsetD##bits##Async)),          \
        MEMSET_2D(MemsetD2D##bits##_v2, (bits) / 8, .null_stream = true),                          \
        MEMSET_2D(MemsetD2D##bits##Async, (bits) / 8, ON_STREAM(MemsetD2D##bits##Async))

#define PREFETCH(function)                                                                         \
    CALL(function, PREFETCH, ON_STREAM(function),                                                  \
         .value_at = {AT(function, devPtr), AT(function, count)})

const struct call copy_calls[] = {
    COPY(Memcpy, dst, src, .null_stream = true),
    COPY(MemcpyPeer, dstDevice, srcDevice, .null_stream = true),
    COPY(MemcpyHtoD_v2, dstDevice, srcHost, WAITS, .uploads = true),
    COPY(MemcpyDtoH_v2, dstHost, srcDevice, WAITS, .after = readback_copied),
    COPY(MemcpyDtoD_v2, dstDevice, srcDevice, .null_stream = true),
    COPY_ASYNC(MemcpyAsync, dst, src),
    COPY_ASYNC(MemcpyPeerAsync, dstDevice, srcDevice),
    COPY(MemcpyHtoDAsync_v2, dstDevice, srcHost, ON_STREAM(MemcpyHtoDAsync_v2), .uploads = true),
    COPY(MemcpyDtoHAsync_v2, dstHost, srcDevice, ON_STREAM(MemcpyDtoHAsync_v2),
         .after = readback_copied),
    COPY_ASYNC(MemcpyDtoDAsync_v2, dstDevice, srcDevice),

    CALL(MemcpyHtoA_v2, COPY, TO_ARRAY(MemcpyHtoA_v2, srcHost), WAITS),
    CALL(MemcpyDtoA_v2, COPY, TO_ARRAY(MemcpyDtoA_v2, srcDevice), .null_stream = true),
    CALL(MemcpyAtoH_v2, COPY, FROM_ARRAY(MemcpyAtoH_v2, dstHost), WAITS),
    CALL(MemcpyAtoD_v2, COPY, FROM_ARRAY(MemcpyAtoD_v2, dstDevice), .null_stream = true),
    CALL(MemcpyAtoA_v2, COPY, .value_at[1] = AT(MemcpyAtoA_v2, ByteCount), .null_stream = true),
    CALL(MemcpyHtoAAsync_v2, COPY, TO_ARRAY(MemcpyHtoAAsync_v2, srcHost),
         ON_STREAM(MemcpyHtoAAsync_v2)),
    CALL(MemcpyAtoHAsync_v2, COPY, FROM_ARRAY(MemcpyAtoHAsync_v2, dstHost),
         ON_STREAM(MemcpyAtoHAsync_v2)),

    CALL(Memcpy2D_v2, COPY, .null_stream = true, .before = describe_2d),
    CALL(Memcpy2DUnaligned_v2, COPY, .null_stream = true, .before = describe_2d),
    CALL(Memcpy3D_v2, COPY, .null_stream = true, .before = describe_3d),
    CALL(Memcpy3DPeer, COPY, .null_stream = true, .before = describe_3d_peer),
    DESCRIBED_ASYNC(Memcpy2DAsync_v2, describe_2d),
    DESCRIBED_ASYNC(Memcpy3DAsync_v2, describe_3d),
    DESCRIBED_ASYNC(Memcpy3DPeerAsync, describe_3d_peer),

    MEMSETS(8, uc),
    MEMSETS(16, us),
    MEMSETS(32, ui),

    PREFETCH(MemPrefetchAsync),
    PREFETCH(MemPrefetchAsync_v2),

    DESCRIBED_ASYNC(MemcpyBatchAsync, describe_batch),
    BATCH_3D(Memcpy3DBatchAsync),
    CALL(MemBatchDecompressAsync, COPY, .stream_at = AT(MemBatchDecompressAsync, stream),
         .lacks_size = true),
    DESCRIBED_ASYNC(MemcpyBatchAsync_v2, describe_batch),
    BATCH_3D(Memcpy3DBatchAsync_v2),
    CALL(MemPrefetchBatchAsync, PREFETCH, ON_STREAM(MemPrefetchBatchAsync)),
    CALL(MemDiscardAndPrefetchBatchAsync, PREFETCH, ON_STREAM(MemDiscardAndPrefetchBatchAsync)),
    CALL(MemDiscardBatchAsync, ORDERING, ON_STREAM(MemDiscardBatchAsync)),
    CALL(MemcpyWithAttributesAsync, COPY, ON_STREAM(MemcpyWithAttributesAsync),
         .value_at = {AT(MemcpyWithAttributesAsync, dst), AT(MemcpyWithAttributesAsync, size),
                      AT(MemcpyWithAttributesAsync, src)}),
    CALL(Memcpy3DWithAttributesAsync, COPY, ON_STREAM(Memcpy3DWithAttributesAsync),
         .lacks_size = true),
    {0},
};
