#include "record/cuda/driver.h"

#include "record/cuda/libraries.h"

struct driver driver;

void driver_bind_cuda(void)
{
#define BIND(function) driver.function = libraries_cuda_symbol(#function);
    DRIVER_FUNCTIONS(BIND)
#undef BIND
}

bool driver_bind_cupti(void)
{
#define BIND(function) driver.function = libraries_cupti_symbol(#function);
    CUPTI_FUNCTIONS(BIND)
#undef BIND
    return driver.cuptiSubscribe && driver.cuptiEnableCallback && driver.cuptiGetCallbackName;
}

struct driver_scope driver_scope_enter(CUcontext context)
{
    struct driver_scope scope = {.mode = CU_STREAM_CAPTURE_MODE_RELAXED};
    scope.relaxed = DRIVER(cuThreadExchangeStreamCaptureMode, &scope.mode) == CUDA_SUCCESS;
    CUcontext current = NULL;
    DRIVER(cuCtxGetCurrent, &current);
    if (context && context != current)
        scope.pushed = DRIVER(cuCtxPushCurrent_v2, context) == CUDA_SUCCESS;
    return scope;
}

void driver_scope_leave(struct driver_scope *scope)
{
    CUcontext popped;
    if (scope->pushed)
        DRIVER(cuCtxPopCurrent_v2, &popped);
    if (scope->relaxed)
        DRIVER(cuThreadExchangeStreamCaptureMode, &scope->mode);
}
