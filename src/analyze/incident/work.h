/* An operation or a graph node, and the arguments that it was given. */
#ifndef GTRACE_ANALYZE_INCIDENT_WORK_H
#define GTRACE_ANALYZE_INCIDENT_WORK_H

#include "analyze/incident/index.h"
#include "analyze/incident/prototype.h"

enum {
    SMALL_STRUCT = 32 /* bytes: too few to have much unused room */
};

struct work {
    struct incident_index *index;
    const struct trace_operation *operation; /* for a node, the replay */
    const struct trace_node *node;
    const struct trace_signature *signature;
    const struct trace_kernel *kernel;
    const trace_bytes *arguments;
    const uint64_t *values;
};

/* Eight aligned bytes of a kernel's parameters, or an address of a copy or a memset. */
struct argument {
    uint64_t value;
    const char *role;   /* "destination" or "source"; NULL for a kernel's */
    bool only_read;     /* known only of a copy's source */
    size_t position;    /* in the arguments */
    uint32_t parameter; /* from 1; 0 when the kernel's layout is unknown */
    size_t start;       /* where that parameter is in the arguments */
    size_t size;

    size_t next_position;
};

struct work work_of(struct incident_index *index, const struct trace_operation *operation,
                    const struct trace_node *node);

/* Moves to the next argument. Start from all zeros. */
bool work_next_argument(const struct work *work, struct argument *argument);

/* What the argument pointed to when the work was enqueued. */
struct address_facts work_address(const struct work *work, const struct argument *argument);

/* For a node: the tensor at the address, if it was made in the node's own capture. Or NULL. */
const struct trace_tensor *work_graphs_tensor(const struct work *work, uint64_t address);

/* The tensor that held the address then, or NULL. For a node, it must be as old as the graph. */
const struct trace_tensor *work_tensor(const struct work *work, uint64_t address);

/* The type and shape of that tensor. All zeros if they are not known for certain. */
const struct trace_layout *work_layout(const struct work *work, uint64_t address);

/*
 * How many bytes a copy or a memset writes in one piece from its destination on. 0 for a batch or
 * for rows, whose recorded size is that of all the pieces.
 */
uint64_t work_bytes_filled(const struct work *work);

/* Whether the two are turns of one loop: the same kernel from the same line. */
bool work_repeats(const struct work *work, const struct work *other);

/* False inside a struct, whose padding may hold the pointers of earlier calls. */
bool argument_is_surely_pointer(const struct argument *argument);

#endif
