/* Where the buffer behind a pointer begins and ends, and who else was given it. */
#ifndef GTRACE_ANALYZE_VALUES_EXTENT_H
#define GTRACE_ANALYZE_VALUES_EXTENT_H

#include "analyze/incident/work.h"

struct extent {
    struct address_facts facts; /* at the fault. The rest is 0 unless they have an allocation */
    uint64_t start;
    uint64_t end;
    const struct trace_tensor *tensor; /* as at the launch; NULL if only the allocation is known */
};

/* All that the work may rightly touch through this pointer. */
struct extent extent_of(const struct work *work, uint64_t address);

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
