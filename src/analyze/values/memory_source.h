/* A failed job's memory, read on demand from the job itself or from its capsule. */
#ifndef GTRACE_ANALYZE_VALUES_MEMORY_SOURCE_H
#define GTRACE_ANALYZE_VALUES_MEMORY_SOURCE_H

#include "support/spans.h"
#include "trace/model.h"

/* A copy with fewer addresses is a source too. */
struct memory_source {
    span_set readable;
    /* Is given only readable addresses. False if it failed even so. */
    bool (*read)(void *context, uint64_t address, void *out, uint64_t size);
    /*
     * Why it lacks an allocation, or for NULL memory that no traced call allocated. It follows
     * "memory that", and is NULL if only room was wanting.
     */
    const char *(*why_not)(void *context, const struct trace_allocation *allocation);
    void *context;
};

/* How many bytes from the address on are readable without a gap, up to `most`. */
static inline uint64_t source_extent(const struct memory_source *source, uint64_t address,
                                     uint64_t most)
{
    struct span part = spans_next(&source->readable, address, address + most);
    return part.start == address ? part.end - address : 0;
}

/* Leaves alone what is not readable. */
static inline bool source_read(const struct memory_source *source, uint64_t address, void *out,
                               uint64_t size)
{
    spans_for_each(part, spans_next, &source->readable, address, address + size) {
        if (!source->read(source->context, part.start, (char *)out + (part.start - address),
                          part.end - part.start))
            return false;
    }
    return true;
}

#endif
