/*
 * Parameters of the calls that older CUDA headers lack. Calls are matched by name at run time, so a
 * library built with any headers traces them all. A test compares these with the newest headers.
 */
#ifndef GTRACE_RECORD_CALLS_NEWER_H
#define GTRACE_RECORD_CALLS_NEWER_H

#include <cupti.h>

#if CUDA_VERSION < 12050
typedef struct {
    CUcontext hCtx;
    CUevent hEvent;
} cuCtxRecordEvent_params, cuCtxWaitEvent_params;
#endif

#if CUDA_VERSION < 12080
typedef struct {
    CUdeviceptr *dsts, *srcs;
    size_t *sizes, count;
    void *attrs;
    size_t *attrsIdxs, numAttrs, *failIdx;
    CUstream hStream;
} cuMemcpyBatchAsync_params;

typedef struct {
    size_t numOps;
    void *opList;
    size_t *failIdx;
    unsigned long long flags;
    CUstream hStream;
} cuMemcpy3DBatchAsync_params;

typedef struct {
    void *paramsArray;
    size_t count;
    unsigned flags;
    size_t *errorIndex;
    CUstream stream;
} cuMemBatchDecompressAsync_params;
#endif

#if CUDA_VERSION < 13000
typedef struct {
    CUcontext ctx;
} cuCtxSynchronize_v2_params;

typedef struct {
    CUdeviceptr *dsts, *srcs;
    size_t *sizes, count;
    void *attrs;
    size_t *attrsIdxs, numAttrs;
    CUstream hStream;
} cuMemcpyBatchAsync_v2_params;

typedef struct {
    size_t numOps;
    void *opList;
    unsigned long long flags;
    CUstream hStream;
} cuMemcpy3DBatchAsync_v2_params;

typedef struct {
    CUdeviceptr *dptrs;
    size_t *sizes, count;
    void *prefetchLocs;
    size_t *prefetchLocIdxs, numPrefetchLocs;
    unsigned long long flags;
    CUstream hStream;
} cuMemPrefetchBatchAsync_params, cuMemDiscardAndPrefetchBatchAsync_params;

typedef struct {
    CUdeviceptr *dptrs;
    size_t *sizes, count;
    unsigned long long flags;
    CUstream hStream;
} cuMemDiscardBatchAsync_params;
#endif

#if CUDA_VERSION < 13020
typedef struct {
    CUstream hStream;
    CUhostFn fn;
    void *userData;
    unsigned syncMode;
} cuLaunchHostFunc_v2_params;

typedef struct {
    CUdeviceptr dst, src;
    size_t size;
    void *attr;
    CUstream hStream;
} cuMemcpyWithAttributesAsync_params;

typedef struct {
    void *op;
    unsigned long long flags;
    CUstream hStream;
} cuMemcpy3DWithAttributesAsync_params;
#endif

#if CUDA_VERSION < 13040
typedef struct {
    CUgraphNode *phGraphNode;
    CUgraph hGraph;
    const void *dependencies, *dependencyData;
    size_t numDependencies;
    CUgraphNodeParams *nodeParams;
} cuGraphAddNode_v3_params;
#endif

#endif
