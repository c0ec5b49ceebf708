/* Where the buffer behind a pointer begins and ends, and who else was given it. */
#ifndef GTRACE_ANALYZE_VALUES_EXTENT_H
#define GTRACE_ANALYZE_VALUES_EXTENT_H

#include "analyze/incident/work.h"

struct extent {
    struct address_facts facts; /* at the fault */
    uint64_t start;             /* 0, as the rest is, where no memory is known to be or have been */
    uint64_t end;
    const struct trace_tensor *tensor; /* as at the launch; NULL if only the allocation is known */
};

/* All that the work may rightly touch through this pointer. */
struct extent extent_of(const struct work *work, uint64_t address);

/*
 * Whether the argument may point to GPU memory that no traced call allocated, as to a module's
 * variable or a graph's own memory. `value` is the argument's own, or one that was found by way of
 * it.
 */
bool may_be_untraced_pointer(const struct work *work, const struct argument *argument,
                             uint64_t value);

/* Two 32-bit integers side by side can spell an address, but seldom with a large one first. */
bool is_like_address(uint64_t value);

/* A kernel that is given such a table touches buffers that are not among its arguments. */
bool bytes_hold_pointers(const struct incident_index *index, const trace_bytes *bytes);

/* What the other calls say of a buffer. */
struct buffer_bounds {
    uint64_t size;  /* from the pointer on */
    uint64_t slack; /* this much of its end may belong to nothing */
    bool is_guess;
    bool unwritten; /* these two as in struct trace_values */
    bool changed;
};

/* `ordered` is from ordering_around(), or NULL. Linear in the incident's calls. */
struct buffer_bounds buffer_bounds_of(const struct work *work, uint64_t address,
                                      const struct extent *extent, const bool *ordered);

#endif
