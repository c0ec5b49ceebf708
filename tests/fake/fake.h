/*
 * What the double of libcuda offers beyond the driver API: controls for test programs, and hooks
 * for the double of CUPTI. README describes the model. All of it is thread-safe.
 */
#ifndef GTRACE_FAKE_FAKE_H
#define GTRACE_FAKE_FAKE_H

#include <cupti.h>
#include <stdbool.h>
#include <stdint.h>

#define FAKE_EXPORT __attribute__((visibility("default")))

enum {
    FAKE_MAX_PARAMETERS = 8,
    FAKE_MAX_ARGUMENT_BYTES = 512, /* a kernel's function does not see parameters beyond these */
    FAKE_GATE_COUNT = 64,
    /* Stands for a call that a newer driver added. */
    FAKE_CBID_FUTURE_LAUNCH = CUPTI_DRIVER_TRACE_CBID_SIZE,
    /* Calls of CUDA 13.2 and 13.3, which these headers may lack. */
    FAKE_CBID_COPY_WITH_ATTRIBUTES,
    FAKE_CBID_HOST_FUNCTION_V2,
    FAKE_CBID_RECAPTURE,
    FAKE_CBID_COUNT,
};

/* The one version that every supported CUPTI knows. CUDA 13 no longer declares it. */
FAKE_EXPORT CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device);

/* How a kernel's run goes. */
struct fake_outcome {
    uint64_t duration_ns;
    unsigned gate;    /* if not 0, it also runs until this gate is open */
    CUresult error;   /* the sticky error that it ends with, if any */
    uint64_t address; /* that it could not reach, if that is why */
    bool is_write;
    bool is_in_shared;
    bool seems_to_finish; /* the event behind it is reached even so */
};

/* The function runs as the kernel starts, with the driver locked, and makes no CUDA call. */
struct fake_kernel {
    const char *name;
    struct fake_outcome (*run)(const void *arguments, CUcontext context);
    struct {
        size_t offset;
        size_t size;
    } parameters[FAKE_MAX_PARAMETERS];
};

/*
 * A name that was never defined gets this kernel. It faults if it cannot reach `data`, and adds 1
 * to it if that is host memory. Negative microseconds name a gate to wait for.
 */
struct fake_arguments {
    int *data;
    int microseconds;
    int error;
};

/* These may be added to `error`. The second is an overrun by `microseconds` bytes, at once. */
enum {
    FAKE_LAST_STORE = 1 << 16,
    FAKE_IN_SHARED = 1 << 17,
};

/*
 * With FAKE_CUDA_HOLDS_DATA, three names have kernels that use device memory. look_up asserts that
 * `count` indices are below `number`, set_all sets as many to it, and follow follows `count`
 * pointers. In tests/dumps/kernels.cubin, bounded is a look_up below the module's variable. A
 * kernel named deep is the general one, but faults unless its context's stacks have 16 KiB.
 */
struct fake_data_arguments {
    int64_t *data;
    int count;
    int number;
};

/* The definition must outlive its use. */
FAKE_EXPORT void fake_define_kernel(const struct fake_kernel *kernel);

/* For a kernel's function: the error that reading four bytes there would cause. */
FAKE_EXPORT CUresult fake_check_access(CUcontext context, const void *address);

/* Maps GPU memory for the driver's own use, with no call that CUPTI reports. */
FAKE_EXPORT CUresult fake_allocate_own(CUdeviceptr *address, size_t size);

FAKE_EXPORT void fake_open_gate(unsigned gate);

/* Whether a fault has frozen the context. It is no CUDA call, and does not reveal the error. */
FAKE_EXPORT bool fake_is_frozen(CUcontext context);

/* Freezes the context with an error that no kernel caused. */
FAKE_EXPORT void fake_inject_error(CUcontext context, CUresult error);

/* What the driver prints to stderr just before the next sticky error shows. A '|' ends one fprintf.
 */
FAKE_EXPORT void fake_set_assert_message(const char *text);

/* Prints that now, with no error, as the driver did beside other processes' faults. */
FAKE_EXPORT void fake_print_assert_message(void);

enum fake_hold {
    FAKE_HOLD_NONE,
    FAKE_HOLD_ANSWER,    /* the query has its answer, and is slow to return it */
    FAKE_HOLD_PREEMPTED, /* the query loses the CPU before it has looked */
};

/* Makes cuEventQuery late. Waits until a query is held; FAKE_HOLD_NONE lets it go. */
FAKE_EXPORT void fake_hold_queries(enum fake_hold hold);

/* Waits until this much time has passed on the virtual clock. */
FAKE_EXPORT void fake_pass_time(uint64_t microseconds);

/* Waits until gtrace's watcher has made this many whole rounds from now, or has nothing to do. */
FAKE_EXPORT void fake_step_watcher(uint64_t rounds);
FAKE_EXPORT bool fake_watcher_is_idle(void);

/* Wakes gtrace's collector, and waits until it has made a whole round from now. */
FAKE_EXPORT void fake_step_collector(void);

/* The heap blocks that the injected library holds. Needs FAKE_CUDA_COUNT_HEAP=1. */
FAKE_EXPORT uint64_t fake_live_blocks(void);

struct fake_counts {
    uint64_t nested_calls; /* made from inside a callback */
    uint64_t event_queries;
    uint64_t live_events;
    uint64_t values_written; /* by streams, gtrace's memory markers included */
    uint64_t kernels_run;    /* gtrace's markers included */
    uint64_t callbacks;      /* of driver calls, on any thread but the watcher */
    uint64_t exports;        /* IPC handles that were made */
    uint64_t module_calls;   /* to the kernel module, by others than the driver */
};

FAKE_EXPORT struct fake_counts fake_get_counts(void);

/* What the driver was given to run, gtrace's markers included. */
struct fake_graph_shape {
    uint64_t nodes;
    uint64_t edges;
    uint64_t crossings; /* edges between nodes of different contexts or priorities */
};

FAKE_EXPORT struct fake_graph_shape fake_shape_of(CUgraphExec exec);

/* Launches a kernel through FAKE_CBID_FUTURE_LAUNCH. */
FAKE_EXPORT CUresult fake_future_launch(CUfunction function, CUstream stream, void **parameters);

/* cuMemcpyWithAttributesAsync, cuLaunchHostFunc_v2 and cuStreamBeginRecaptureToGraph. */
FAKE_EXPORT CUresult fake_copy_with_attributes(CUdeviceptr to, CUdeviceptr from, size_t bytes,
                                               CUstream stream);
FAKE_EXPORT CUresult fake_launch_host_function(CUstream stream, CUhostFn function, void *data);
FAKE_EXPORT CUresult fake_begin_recapture(CUstream stream);

/* The runtime's cudaGetErrorString. Unlike the driver's calls, it has callbacks in a forked child.
 */
FAKE_EXPORT void fake_name_error(CUresult error);

/* The runtime's cudaLaunchKernel of a kernel that did not load, which makes no driver call. */
FAKE_EXPORT CUresult fake_fail_runtime_launch(CUresult error);

/* The runtime's cudaSetDevice: a runtime callback around making a primary context current. */
FAKE_EXPORT CUresult fake_set_device(int device);

/* The runtime's cudaDeviceReset, of the current device. As in CUDA 13, it has no driver callback.
 */
FAKE_EXPORT CUresult fake_reset_device(int device);

/* The rest is for the double of CUPTI. */

struct fake_observer {
    bool (*wants)(CUpti_CallbackDomain domain, CUpti_CallbackId id);
    void (*deliver)(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data);
};

/* False if another copy of CUPTI has ever set one. */
FAKE_EXPORT bool fake_set_observer(const struct fake_observer *observer);

enum fake_work {
    FAKE_WORK_KERNEL,
    FAKE_WORK_COPY,
    FAKE_WORK_MEMSET,
};

/* Work that the GPU has finished. Times are those of fake_now(). */
struct fake_execution {
    enum fake_work work;
    uint64_t start_ns;
    uint64_t end_ns;
    uint32_t device;
    uint32_t context_id;
    uint32_t stream_id;
    uint32_t correlation_id; /* of the call that enqueued it, or launched its graph */
    uint64_t node_id;        /* in the executable graph; 0 outside a graph */
    const char *name;        /* a kernel's; valid until its module is unloaded */
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t shared_bytes;
    uint64_t bytes;
};

/*
 * The hook is called in order of end time, on any thread, with the driver locked: it must make no
 * CUDA call, nor any of this header but fake_now(). Work that a fault froze is never reported.
 */
FAKE_EXPORT void fake_set_execution_hook(void (*hook)(const struct fake_execution *execution));

/* Brings the GPU up to the present, so that the hook has heard of all finished work. */
FAKE_EXPORT void fake_catch_up(void);

FAKE_EXPORT uint64_t fake_now(void);
FAKE_EXPORT uint32_t fake_context_id(CUcontext context);
FAKE_EXPORT uint64_t fake_node_id(CUgraphNode node);

/* 0 if the stream is not one of that context. */
FAKE_EXPORT uint32_t fake_stream_id(CUcontext context, CUstream stream, bool per_thread);

/* In the double of CUPTI: it gives up, as CUPTI does after an internal error. */
FAKE_EXPORT void fake_cupti_fail(void);

/* Likewise: other threads' flushes of activity records wait while this is on. */
FAKE_EXPORT void fake_cupti_hold_flushes(bool held);

#endif
