/* The names that a process's trace may have. All are absolute. Thread-safe. */
#ifndef GTRACE_RECORD_WRITER_NAMES_H
#define GTRACE_RECORD_WRITER_NAMES_H

#include "trace/model.h"

#include <limits.h>

struct path {
    char text[PATH_MAX];
};

/* False, with errno set, if the result is too long. */
bool path_format(struct path *path, const char *format, ...) PRINTF_LIKE(2, 3);

struct names {
    struct path wanted;
    struct path stem; /* of the names to fall back on */
    const char *suffix;
    uint32_t pid;
    bool chosen; /* by the user, who named a file */
};

/* The pattern is GTRACE_OUTPUT, or NULL. False, with errno set, if it gives no usable name. */
bool names_init(struct names *names, const char *pattern, const struct trace_process *process);

/* The wanted name for attempt 0, and after that one with the pid in it. */
bool names_candidate(const struct names *names, unsigned attempt, struct path *path);

#endif
