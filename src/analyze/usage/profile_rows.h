/* The rows of a profile, and which of them an operation belongs to. Not thread-safe. */
#ifndef GTRACE_ANALYZE_USAGE_PROFILE_ROWS_H
#define GTRACE_ANALYZE_USAGE_PROFILE_ROWS_H

#include "analyze/usage/histogram.h"
#include "support/buffer.h"
#include "support/map.h"
#include "trace/model.h"

enum profile_grouping {
    PROFILE_BY_KERNEL,
    PROFILE_BY_LINE,
    PROFILE_BY_FUNCTION,
    PROFILE_BY_RANGE,
    PROFILE_BY_SOURCE, /* as by line, but by forward lines and those that were compiled */
    PROFILE_BY_OPERATOR,
    PROFILE_BY_STACK,      /* a tree: the user's frames, the framework's operator, the kernel */
    PROFILE_BY_FULL_STACK, /* the same with library frames */
};

enum profile_role {
    PROFILE_KERNEL,   /* the name is mangled */
    PROFILE_WORK,     /* other work: "[copy]", "[memset]"... */
    PROFILE_FRAME,    /* the name is its function, mangled if native, or NULL */
    PROFILE_OPERATOR, /* a framework's operator or autograd node */
    PROFILE_RANGE,
    PROFILE_UNKNOWN, /* no stack, no range, or what did not fit in the table: the name says */
};

/* What tells one row from another. */
struct profile_key {
    struct profile_row *parent; /* in a tree, the caller */
    enum profile_role role;
    const char *name;
    const char *file;     /* of a frame, when known */
    uint32_t line;        /* 0 when unknown, and by function */
    const char *location; /* of a frame: "model.py:19", or by function "model.py" */
    const char *source;   /* the text of that line, where known; it tells no rows apart */
};

/* A mean of values in 0.01%. Launches are weighted by their time on the GPU. */
struct profile_average {
    double sum;
    double weight;
};

struct profile_row {
    struct profile_key key;
    size_t number; /* from 1, in order of creation; 0 for the table's `other` */

    uint64_t calls;      /* operations that the host enqueued; graph nodes have no calls */
    uint64_t sampled_ns; /* estimated */
    bool sampled_nodes;  /* some of that is graph nodes' */
    uint64_t measured;   /* operations whose exact time is known */
    uint64_t measured_ns;
    struct histogram durations; /* of those that were seen one by one */

    uint32_t registers;    /* the most of any measured launch */
    uint32_t shared_bytes; /* likewise */
    struct profile_average occupancy;

    uint64_t counted; /* launches with counters */
    struct profile_average sm, dram, achieved_occupancy;

    uint64_t ranges; /* by range: how often it was entered, and for how long on the host */
    uint64_t range_ns;
};

/* All zeros is empty. */
struct profile_table {
    struct profile_row **rows; /* after profile_table_sort(); of a tree, the leaves */
    size_t count;
    struct profile_row other; /* what did not fit; it has a name once it is in use */

    struct map by_key;
    struct map by_site; /* in this segment */
    struct arena arena;
};

void profile_table_deinit(struct profile_table *table);

/* Forgets the ids of the last segment. */
void profile_table_start_segment(struct profile_table *table);

/* Never NULL. The kind is that of the work, where the signature's is SAMPLE, say. */
struct profile_row *profile_table_row(struct profile_table *table, enum profile_grouping grouping,
                                      const struct trace_dictionary *dictionary,
                                      const struct trace_signature *signature, uint32_t kind);

/* The row for what has no row of its own. */
struct profile_row *profile_table_other(struct profile_table *table);

/* Lists the rows that `keep` accepts, longest first. False when memory runs out. */
bool profile_table_sort(struct profile_table *table,
                        bool (*keep)(const struct profile_row *row, const void *context),
                        const void *context);

static inline uint64_t profile_row_ns(const struct profile_row *row)
{
    return row->sampled_ns + row->measured_ns;
}

/* In percent. False when nothing went into it. */
bool profile_average_percent(const struct profile_average *average, double *percent);

#endif
