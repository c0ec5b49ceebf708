/* Parts of function names and paths, for analysis to match. NULL is an empty name. */
#ifndef GTRACE_ANALYZE_COMMON_NAMES_H
#define GTRACE_ANALYZE_COMMON_NAMES_H

#include <stdbool.h>
#include <stddef.h>

struct name {
    char text[256];
};

/*
 * A function's name with its namespaces, up to its first template argument or parameter:
 * "at::native::gather". The symbol may be mangled or not. A long name is cut short.
 */
struct name name_qualified(const char *symbol);

/* The same without namespaces: "gather". */
struct name name_bare(const char *symbol);

/* Whether this is one of NCCL's kernels, which run until their peers arrive. */
bool name_is_collective(const char *kernel);

/* The same, or one of other libraries' kernels that are known to do so. */
bool name_waits_for_peers(const char *kernel);

/* The same, or merely named like one. */
bool name_may_wait_for_peers(const char *kernel);

/* An optimizer's step may run the model itself, through a closure, so the innermost sign counts. */
enum step_sign {
    STEP_NO_SIGN,
    STEP_OTHER_WORK,
    STEP_UPDATES,
};

/* What one Python frame says. */
enum step_sign name_step_sign(const char *file, const char *function, const char *source);

/* The last part of a path. */
const char *name_of_file(const char *path);

bool name_starts_with(const char *text, const char *prefix);

/* A list is words with '|' between them. */
bool name_starts_with_any(const char *text, const char *list);
bool name_contains_any(const char *text, const char *list);

#endif
