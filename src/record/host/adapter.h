/*
 * Adapters observe the recorder: the profile tiers, and what knows a framework. The layers below
 * call them only through this. Any hook may be NULL, and runs inside gtrace on any thread.
 */
#ifndef GTRACE_RECORD_HOST_ADAPTER_H
#define GTRACE_RECORD_HOST_ADAPTER_H

#include <stdbool.h>
#include <stdint.h>

struct address_range;
struct compiled;
struct context;
struct dl_phdr_info;
struct interpreter;
struct operation;
struct python_stack;
struct site;
struct trace_dictionary;

struct adapter {
    /* Inside cuInit, once calls are traced. */
    void (*start)(void);
    /* At exit, or before gtrace leaves CUPTI to another profiler. It may come twice. */
    void (*stop)(void);
    /* After a fault is on disk. Gives up at the deadline. */
    void (*after_fault)(uint64_t deadline_ns);

    /* At the entry of the first call that uses a context, and of one that may destroy it. */
    void (*context_begins)(const struct context *context);
    void (*context_ends)(const struct context *context);
    /* A stream capture has begun, or has ended in any way. */
    void (*capture_changed)(bool begun);

    /* Around each call that enqueues work and is not captured. Leaving comes before the mark. */
    void (*call_enters)(const struct operation *operation, const struct context *context);
    void (*call_leaves)(const struct operation *operation, uint32_t correlation, bool succeeded);
    /* GPU memory was allocated by the call at this site. */
    void (*memory_allocated)(const struct site *site);
    /* A CUgraphNode was made by the call at this site. No CUDA call may be made. */
    void (*node_created)(void *node, struct site *site);

    /* Frames that the trace did not have yet. */
    void (*frames_seen)(const struct trace_dictionary *new_entries);
    /* Its code is first seen on a stack, so the loader has done with it. Under the stack lock. */
    void (*module_runs)(const struct dl_phdr_info *module);
    /* Sets the code, if this module has it, in which threads work for a waiting Python thread. */
    void (*find_worker_loop)(const struct dl_phdr_info *module, struct address_range *loop);
    /*
     * For such a worker: a site with the waiting thread's Python frames, valid until the next call,
     * or NULL. `scratch` may be overwritten.
     */
    const struct site *(*borrow_stack)(const struct interpreter *interpreter,
                                       struct python_stack *scratch);
    /* For such a worker: the key from stacks_identify_python() of what asked for this work, or 0.
     */
    uint64_t (*forward_key)(void);
    /* For a new site of this thread, under the stack lock: what its kernel was compiled from. */
    void (*describe_compiled)(struct compiled *compiled, const struct python_stack *stack);
};

/* Ends with NULL. */
extern const struct adapter *adapters[];
/* Whether any has call_enters, which a launch should not have to search for. */
extern bool adapters_observe_calls;

/* Before any thread starts. */
void adapter_add(const struct adapter *adapter);

#define ADAPTERS_CALL(hook, ...)                                                                   \
    for (const struct adapter **adapter = adapters; *adapter; adapter++)                           \
        if ((*adapter)->hook)                                                                      \
    (*adapter)->hook(__VA_ARGS__)

#endif
