/* The entry points that copy, fill, prefetch, write and wait for memory. */
#include "memory.h"
#include "stream.h"

static CUresult copy_async(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    REQUIRE(memory_is_known(to) || memory_is_known(from), CUDA_ERROR_INVALID_VALUE);
    struct action copy = {.kind = ACTION_COPY, .destination = to, .source = from, .bytes = bytes};
    /* A copy to or from pageable memory blocks, whatever the call is named. */
    bool pageable = !memory_is_known(to) || !memory_is_known(from);
    return pageable ? stream_run(stream, &copy) : stream_submit(stream, &copy);
}

static CUresult copy_blocking(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    struct action copy = {.kind = ACTION_COPY, .destination = to, .source = from, .bytes = bytes};
    REQUIRE(memory_is_known(to) || memory_is_known(from), CUDA_ERROR_INVALID_VALUE);
    /* The host never waits for a copy between two pieces of device memory. */
    bool touches_host = memory_on_host(to) || memory_on_host(from);
    return touches_host ? stream_run(NULL, &copy) : stream_submit(NULL, &copy);
}

STREAM_CALL(cuMemcpy, _ptds, IN_CONTEXT, (CUdeviceptr to, CUdeviceptr from, size_t bytes), to, from,
            bytes)
{
    return copy_blocking(to, from, bytes);
}

STREAM_CALL(cuMemcpyHtoD_v2, _ptds, IN_CONTEXT, (CUdeviceptr to, const void *from, size_t bytes),
            to, from, bytes)
{
    return copy_blocking(to, (CUdeviceptr)from, bytes);
}

STREAM_CALL(cuMemcpyDtoH_v2, _ptds, IN_CONTEXT, (void *to, CUdeviceptr from, size_t bytes), to,
            from, bytes)
{
    return copy_blocking((CUdeviceptr)to, from, bytes);
}

STREAM_CALL(cuMemcpyDtoD_v2, _ptds, IN_CONTEXT, (CUdeviceptr to, CUdeviceptr from, size_t bytes),
            to, from, bytes)
{
    return copy_blocking(to, from, bytes);
}

STREAM_CALL(cuMemcpyAsync, _ptsz, IN_CONTEXT,
            (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream), to, from, bytes,
            stream)
{
    return copy_async(to, from, bytes, stream);
}

STREAM_CALL(cuMemcpyHtoDAsync_v2, _ptsz, IN_CONTEXT,
            (CUdeviceptr to, const void *from, size_t bytes, CUstream stream), to, from, bytes,
            stream)
{
    return copy_async(to, (CUdeviceptr)from, bytes, stream);
}

STREAM_CALL(cuMemcpyDtoHAsync_v2, _ptsz, IN_CONTEXT,
            (void *to, CUdeviceptr from, size_t bytes, CUstream stream), to, from, bytes, stream)
{
    return copy_async((CUdeviceptr)to, from, bytes, stream);
}

STREAM_CALL(cuMemcpyDtoDAsync_v2, _ptsz, IN_CONTEXT,
            (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream), to, from, bytes,
            stream)
{
    return copy_async(to, from, bytes, stream);
}

STREAM_CALL(cuMemcpy3DAsync_v2, _ptsz, IN_CONTEXT, (const CUDA_MEMCPY3D *volume, CUstream stream),
            volume, stream)
{
    struct action copy = action_for_copy(volume);
    return copy_async(copy.destination, copy.source, copy.bytes, stream);
}

#if CUDA_VERSION >= 13000
STREAM_CALL(cuMemcpyBatchAsync_v2, _ptsz, IN_CONTEXT,
            (CUdeviceptr * to, CUdeviceptr *from, size_t *sizes, size_t count,
             CUmemcpyAttributes *attributes, size_t *indices, size_t attribute_count,
             CUstream stream),
            to, from, sizes, count, attributes, indices, attribute_count, stream)
{
    for (size_t i = 0; i < count; i++)
        TRY(copy_async(to[i], from[i], sizes[i], stream));
    return CUDA_SUCCESS;
}
#endif

static CUresult fill(CUdeviceptr to, unsigned value, unsigned element, size_t count,
                     CUstream stream)
{
    REQUIRE(memory_is_known(to), CUDA_ERROR_INVALID_VALUE);
    struct action action = action_for_memset(&(CUDA_MEMSET_NODE_PARAMS){
        .dst = to, .value = value, .elementSize = element, .width = count, .height = 1});
    return stream_submit(stream, &action);
}

STREAM_CALL(cuMemsetD8_v2, _ptds, IN_CONTEXT, (CUdeviceptr to, unsigned char value, size_t count),
            to, value, count)
{
    return fill(to, value, sizeof(value), count, NULL);
}

STREAM_CALL(cuMemsetD32_v2, _ptds, IN_CONTEXT, (CUdeviceptr to, unsigned value, size_t count), to,
            value, count)
{
    return fill(to, value, sizeof(value), count, NULL);
}

STREAM_CALL(cuMemsetD8Async, _ptsz, IN_CONTEXT,
            (CUdeviceptr to, unsigned char value, size_t count, CUstream stream), to, value, count,
            stream)
{
    return fill(to, value, sizeof(value), count, stream);
}

STREAM_CALL(cuMemsetD32Async, _ptsz, IN_CONTEXT,
            (CUdeviceptr to, unsigned value, size_t count, CUstream stream), to, value, count,
            stream)
{
    return fill(to, value, sizeof(value), count, stream);
}

STREAM_CALL(cuMemPrefetchAsync_v2, _ptsz, IN_CONTEXT,
            (CUdeviceptr address, size_t bytes, CUmemLocation place, unsigned flags,
             CUstream stream),
            address, bytes, place, flags, stream)
{
    REQUIRE(memory_is_known(address), CUDA_ERROR_INVALID_VALUE);
    return stream_submit(stream, &(struct action){.kind = ACTION_NOTHING});
}

static CUresult submit_value(enum action_kind kind, CUstream stream, CUdeviceptr address,
                             uint32_t value)
{
    TRY(stream_resolve(&stream));
    REQUIRE(memory_is_known(address) && address % sizeof(value) == 0, CUDA_ERROR_INVALID_VALUE);
    return stream_submit(stream,
                         &(struct action){.kind = kind, .destination = address, .value = value});
}

STREAM_CALL(cuStreamWriteValue32_v2, _ptsz, ANY_TIME,
            (CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags), stream,
            address, value, flags)
{
    REQUIRE(flags == CU_STREAM_WRITE_VALUE_DEFAULT, CUDA_ERROR_INVALID_VALUE);
    return submit_value(ACTION_WRITE_VALUE, stream, address, value);
}

STREAM_CALL(cuStreamWaitValue32_v2, _ptsz, ANY_TIME,
            (CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags), stream,
            address, value, flags)
{
    REQUIRE(flags == CU_STREAM_WAIT_VALUE_GEQ, CUDA_ERROR_NOT_SUPPORTED);
    return submit_value(ACTION_WAIT_VALUE, stream, address, value);
}

CUresult fake_copy_with_attributes(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    uint64_t parameters[] = {to, from, bytes, 0, (uintptr_t)stream};
    TRACED_CALL("cuMemcpyWithAttributesAsync", FAKE_CBID_COPY_WITH_ATTRIBUTES, parameters,
                IN_CONTEXT, false, cuMemcpyAsync_body(to, from, bytes, stream));
}

#undef cuMemPrefetchAsync
DRIVER_CALL(cuMemPrefetchAsync, IN_CONTEXT,
            (CUdeviceptr address, size_t bytes, CUdevice device, CUstream stream), address, bytes,
            device, stream)
{
    return cuMemPrefetchAsync_v2_body(address, bytes, (CUmemLocation){0}, 0, stream);
}
