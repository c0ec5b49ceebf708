/*
 * Gathers what a compiled kernel was made from: its operators, and the Python stacks that they came
 * from. Hold the stack lock.
 */
#ifndef GTRACE_RECORD_STACK_COMPILED_H
#define GTRACE_RECORD_STACK_COMPILED_H

#include "record/stack/site.h"
#include "support/buffer.h"

/* All zeros is empty. */
struct compiled {
    struct buffer operators; /* "embedding, add" */
    struct site *source;     /* the latest stack; site->source leads to the earlier ones */
    size_t source_count;
    struct frame_list frames; /* of the stack being added */
};

void compiled_deinit(struct compiled *compiled);

/* These leave out repeats, and all but the first few. */
void compiled_add_operator(struct compiled *compiled, const char *name, size_t length);
void compiled_end_stack(struct compiled *compiled);

/* Outermost first. */
void compiled_add_frame(struct compiled *compiled, const char *path, uint32_t line,
                        const char *function);

#endif
