/* Who was given which memory, among the recent calls and the nodes of their graphs. */
#ifndef GTRACE_ANALYZE_INCIDENT_USES_H
#define GTRACE_ANALYZE_INCIDENT_USES_H

#include "analyze/incident/work.h"

/* Sets the surest of the work's arguments that point into the range. A capture gives nothing. */
bool work_was_given(const struct work *work, uint64_t address, uint64_t size,
                    struct argument *found);

/*
 * Steps back to the work that was enqueued before: the earlier nodes of its own replay, and then
 * the recent calls. False at the start of the record.
 */
bool work_step_back(struct work *work);

/* The first call that was given the tensor, or NULL if the record does not reach back so far. */
const struct trace_operation *tensor_first_user(struct incident_index *index,
                                                const struct trace_tensor *tensor);

/* How sure it is that some work was the last to be given a buffer. */
enum last_use {
    LAST_USE_SURE,
    LAST_USE_NOT_LAST, /* it was given the buffer, but later work may have been too */
    LAST_USE_DOUBTFUL, /* it has the address in a struct, perhaps as stale bytes */
};

struct last_user {
    struct work work; /* all zeros if there is none */
    enum last_use certainty;
};

/*
 * The last work before the reader, and since this time, that may have filled the range. Other turns
 * of the reader's loop, and copies out of the range, did not.
 */
struct last_user range_last_user(const struct work *reader, uint64_t address, uint64_t size,
                                 uint64_t since_ns);

#endif
