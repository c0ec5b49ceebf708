/* The entry points that launch kernels and host functions. */
#include "module.h"
#include "stream.h"

const char *launch_symbol(CUpti_CallbackId id, const void *params)
{
    CUfunction function = NULL;
    switch (id) {
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel:
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz:
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel:
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz:
        function = *(const CUfunction *)params;
        break;
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx:
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz:
        function = ((const cuLaunchKernelEx_params *)params)->f;
        break;
    }
    return function ? function->name : NULL;
}

static bool is_programmatic(const CUlaunchConfig *config)
{
    for (unsigned i = 0; i < config->numAttrs; i++) {
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
            return config->attrs[i].value.programmaticStreamSerializationAllowed;
    }
    return false;
}

STREAM_CALL(cuLaunchKernelEx, _ptsz, IN_CONTEXT,
            (const CUlaunchConfig *config, CUfunction function, void **parameters, void **extra),
            config, function, parameters, extra)
{
    REQUIRE(config, CUDA_ERROR_INVALID_VALUE);
    CUDA_KERNEL_NODE_PARAMS launch = {
        .func = function,
        .gridDimX = config->gridDimX,
        .gridDimY = config->gridDimY,
        .gridDimZ = config->gridDimZ,
        .blockDimX = config->blockDimX,
        .blockDimY = config->blockDimY,
        .blockDimZ = config->blockDimZ,
        .sharedMemBytes = config->sharedMemBytes,
        .kernelParams = parameters,
        .extra = extra,
    };
    struct action action;
    TRY(action_for_kernel(&action, &launch));
    action.programmatic = is_programmatic(config);
    CUstream stream = config->hStream;
    TRY(stream_resolve(&stream));
    REQUIRE(!function->context || function->context == stream->context, CUDA_ERROR_INVALID_HANDLE);
    return stream_submit(stream, &action);
}

STREAM_CALL(cuLaunchKernel, _ptsz, IN_CONTEXT,
            (CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
             unsigned bz, unsigned shared, CUstream stream, void **parameters, void **extra),
            function, gx, gy, gz, bx, by, bz, shared, stream, parameters, extra)
{
    CUlaunchConfig config = {gx, gy, gz, bx, by, bz, shared, stream, NULL, 0};
    return cuLaunchKernelEx_body(&config, function, parameters, extra);
}

STREAM_CALL(cuLaunchCooperativeKernel, _ptsz, IN_CONTEXT,
            (CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
             unsigned bz, unsigned shared, CUstream stream, void **parameters),
            function, gx, gy, gz, bx, by, bz, shared, stream, parameters)
{
    return cuLaunchKernel_body(function, gx, gy, gz, bx, by, bz, shared, stream, parameters, NULL);
}

CUresult fake_future_launch(CUfunction function, CUstream stream, void **parameters)
{
    TRACED_CALL("cuLaunchFutureKernel", FAKE_CBID_FUTURE_LAUNCH, &stream, IN_CONTEXT, false,
                cuLaunchKernel_body(function, 1, 1, 1, 1, 1, 1, 0, stream, parameters, NULL));
}

STREAM_CALL(cuLaunchHostFunc, _ptsz, ANY_TIME, (CUstream stream, CUhostFn function, void *data),
            stream, function, data)
{
    struct action call = {
        .kind = ACTION_HOST_FUNCTION, .host_function = function, .host_data = data};
    return stream_submit(stream, &call);
}

CUresult fake_launch_host_function(CUstream stream, CUhostFn function, void *data)
{
    void *parameters[] = {stream, function, data, NULL};
    TRACED_CALL("cuLaunchHostFunc_v2", FAKE_CBID_HOST_FUNCTION_V2, parameters, ANY_TIME, false,
                cuLaunchHostFunc_body(stream, function, data));
}
