/*
 * The driver and CUPTI functions that the recorder calls. Call them only with inside_gtrace set,
 * and never the driver's from a resource callback.
 */
#ifndef GTRACE_RECORD_CUDA_DRIVER_H
#define GTRACE_RECORD_CUDA_DRIVER_H

#include "record/host/mode.h"
#include "support/compiler.h"

#include <cuda.h>
#include <cupti.h>
#include <stdbool.h>

/* cuda.h declares this only for programs that use per-thread default streams. */
CUresult cuEventRecordWithFlags_ptsz(CUevent event, CUstream stream, unsigned flags);

/* Versioned names are spelt out, since CUDA 12 and 13 give the plain ones different meanings. */
#define DRIVER_FUNCTIONS(X)                                                                        \
    X(cuCtxFromGreenCtx)                                                                           \
    X(cuCtxGetCurrent)                                                                             \
    X(cuCtxGetDevice)                                                                              \
    X(cuCtxPopCurrent_v2)                                                                          \
    X(cuCtxPushCurrent_v2)                                                                         \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuDeviceGetName)                                                                             \
    X(cuDeviceGetPCIBusId)                                                                         \
    X(cuDeviceGetUuid_v2)                                                                          \
    X(cuDeviceTotalMem_v2)                                                                         \
    X(cuDriverGetVersion)                                                                          \
    X(cuEventCreate)                                                                               \
    X(cuEventQuery)                                                                                \
    X(cuEventRecord)                                                                               \
    X(cuEventRecordWithFlags_ptsz)                                                                 \
    X(cuFuncGetAttribute)                                                                          \
    X(cuFuncGetModule)                                                                             \
    X(cuFuncGetName)                                                                               \
    X(cuFuncGetParamInfo)                                                                          \
    X(cuGraphAddDependencies_v2)                                                                   \
    X(cuGraphAddKernelNode_v2)                                                                     \
    X(cuGraphChildGraphNodeGetGraph)                                                               \
    X(cuGraphDestroyNode)                                                                          \
    X(cuGraphGetNodes)                                                                             \
    X(cuGraphGetRootNodes)                                                                         \
    X(cuGraphKernelNodeGetAttribute)                                                               \
    X(cuGraphKernelNodeGetParams_v2)                                                               \
    X(cuGraphKernelNodeSetAttribute)                                                               \
    X(cuGraphMemcpyNodeGetParams)                                                                  \
    X(cuGraphMemsetNodeGetParams)                                                                  \
    X(cuGraphNodeGetDependencies_v2)                                                               \
    X(cuGraphNodeGetType)                                                                          \
    X(cuGraphRemoveDependencies_v2)                                                                \
    X(cuKernelGetAttribute)                                                                        \
    X(cuKernelGetName)                                                                             \
    X(cuKernelGetParamInfo)                                                                        \
    X(cuLaunchKernel)                                                                              \
    X(cuLibraryGetGlobal)                                                                          \
    X(cuLibraryGetKernelCount)                                                                     \
    X(cuLibraryGetModule)                                                                          \
    X(cuMemAlloc_v2)                                                                               \
    X(cuMemGetAddressRange_v2)                                                                     \
    X(cuMemGetInfo_v2)                                                                             \
    X(cuMemHostAlloc)                                                                              \
    X(cuMemHostGetDevicePointer_v2)                                                                \
    X(cuMemHostRegister_v2)                                                                        \
    X(cuMemcpyHtoD_v2)                                                                             \
    X(cuModuleGetFunction)                                                                         \
    X(cuModuleGetGlobal_v2)                                                                        \
    X(cuModuleLoadData)                                                                            \
    X(cuStreamCreate)                                                                              \
    X(cuStreamGetCtx)                                                                              \
    X(cuStreamGetFlags)                                                                            \
    X(cuStreamIsCapturing)                                                                         \
    X(cuStreamWriteValue32_v2)                                                                     \
    X(cuThreadExchangeStreamCaptureMode)

#define CUPTI_FUNCTIONS(X)                                                                         \
    X(cuptiGetDeviceId)                                                                            \
    X(cuptiGetGraphNodeId)                                                                         \
    X(cuptiGetResultString)                                                                        \
    X(cuptiGetStreamIdEx)                                                                          \
    X(cuptiGetVersion)

struct driver {
#define DECLARE(function) __typeof__(function) *function;
    DRIVER_FUNCTIONS(DECLARE)
    CUPTI_FUNCTIONS(DECLARE)
#undef DECLARE
    void *cuda_library;
    int common_release; /* the older of the two, as cuDriverGetVersion gives it */
    bool is_newer;      /* it may have functions that this libcupti gives no callback for */
};

extern struct driver driver;

/* A function that the library lacks fails, as any other call may. */
#define DRIVER(function, ...)                                                                      \
    (driver.function ? driver.function(__VA_ARGS__) : CUDA_ERROR_NOT_FOUND)
#define CUPTI(function, ...)                                                                       \
    (driver.function ? driver.function(__VA_ARGS__) : CUPTI_ERROR_NOT_SUPPORTED)

/* For a question that the recorder can do without. It fails where the mode allows none. */
#define ASK_DRIVER(...) (mode_asks_driver() ? DRIVER(__VA_ARGS__) : CUDA_ERROR_NOT_PERMITTED)

/* Finds NVIDIA's libraries, of which none is linked. False, after a notice, if one is missing. */
bool driver_load(void);

/* NULL when this version of the library lacks the symbol. */
void *driver_cuda_symbol(const char *name);
void *driver_cupti_symbol(const char *name);

/*
 * Makes a context current, in relaxed capture mode, so that gtrace's calls cannot invalidate
 * another thread's capture.
 */
struct driver_scope {
    bool pushed;
    bool relaxed;
    CUstreamCaptureMode mode;
};

struct driver_scope driver_scope_enter(CUcontext context);
void driver_scope_leave(struct driver_scope *scope);

/* Until the end of the scope. */
#define USE_CONTEXT(context)                                                                       \
    struct driver_scope driver_scope CLEANUP(driver_scope_leave) __attribute__((unused)) =         \
        driver_scope_enter(context)

#endif
