/*
 * Safe ways from a number in a trace to what it stands for. None of them returns NULL or reads out
 * of bounds: 0 or an unknown id gives an entry that is all zeros. Thread-safe.
 */
#ifndef GTRACE_TRACE_LOOKUP_H
#define GTRACE_TRACE_LOOKUP_H

#include "trace/model.h"

#define TRACE_DEFINE_LOOKUP(entry, table)                                                          \
    static inline const struct entry *entry(const struct trace_dictionary *dictionary,             \
                                            uint32_t id)                                           \
    {                                                                                              \
        static const struct entry none;                                                            \
        return id && id <= dictionary->table.count ? &dictionary->table.items[id - 1] : &none;     \
    }

/* const struct trace_site *trace_site(dictionary, id), and so on. */
TRACE_DEFINE_LOOKUP(trace_module, modules)
TRACE_DEFINE_LOOKUP(trace_frame, frames)
TRACE_DEFINE_LOOKUP(trace_site, sites)
TRACE_DEFINE_LOOKUP(trace_kernel, kernels)
TRACE_DEFINE_LOOKUP(trace_thread, threads)
TRACE_DEFINE_LOOKUP(trace_stream, streams)
TRACE_DEFINE_LOOKUP(trace_signature, signatures)

enum {
    TRACE_KIND_COUNT = GTRACE_KIND_SHARED + 1
};

struct trace_kind {
    const char *name; /* "graph-launch": for JSON and for options */
    uint32_t value_count;
    const char *value_names[GTRACE_MAX_VALUES]; /* "address", "bytes": for JSON */
    bool enqueued;                              /* takes a place in a stream */
    bool can_fault;                             /* does work on the GPU */
    bool numbered;                              /* its first value is a launch number */
    bool synchronizes;                          /* the host waited for the GPU, or asked it */
    bool measurement;                           /* made by gtrace, not by a driver call */
};

/* A number that is no kind gives the entry of GTRACE_KIND_UNKNOWN. */
const struct trace_kind *trace_kind(uint32_t kind);

/* The host's, whether the driver allocated it or the program registered its own. */
static inline bool memory_is_pinned(uint32_t memory)
{
    return memory == GTRACE_MEMORY_PINNED || memory == GTRACE_MEMORY_REGISTERED;
}

#endif
