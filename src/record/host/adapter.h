/*
 * An adapter knows one framework, and tells the recorder what CUDA's calls do not. The layers below
 * call adapters only through this. Any hook may be NULL, and runs inside gtrace on any thread.
 */
#ifndef GTRACE_RECORD_HOST_ADAPTER_H
#define GTRACE_RECORD_HOST_ADAPTER_H

#include <stdbool.h>
#include <stdint.h>

struct address_range;
struct compiled;
struct dl_phdr_info;
struct interpreter;
struct python_stack;
struct site;
struct trace_dictionary;

struct adapter {
    /* Inside cuInit, once calls are traced. */
    void (*start)(void);
    /* A stream capture has begun, or has ended in any way. */
    void (*capture_changed)(bool begun);
    /* GPU memory was allocated by the call at this site. */
    void (*memory_allocated)(const struct site *site);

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
    /* For such a worker: the stacks_identify_python() of what asked for this work, or 0. */
    uint64_t (*forward_key)(void);
    /* For a new site of this thread, under the stack lock: what its kernel was compiled from. */
    void (*describe_compiled)(struct compiled *compiled, const struct python_stack *stack);
};

/* Ends with NULL. */
extern const struct adapter *adapters[];

/* Before any thread starts. */
void adapter_add(const struct adapter *adapter);

#define ADAPTERS_CALL(hook, ...)                                                                   \
    for (const struct adapter **adapter = adapters; *adapter; adapter++)                           \
        if ((*adapter)->hook)                                                                      \
    (*adapter)->hook(__VA_ARGS__)

#endif
