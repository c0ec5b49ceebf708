/* Where a subcommand writes. A failed write is reported, and never costs the user an old file. */
#ifndef GTRACE_TOOLS_CLI_OUTPUT_H
#define GTRACE_TOOLS_CLI_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>

struct output {
    FILE *file;
    char *path;      /* NULL for stdout */
    char *temporary; /* renamed to path by output_finish; NULL when path is no regular file */
};

/*
 * NULL or "-" is stdout. New files have mode 0600, like traces. Refuses to replace a trace.
 * On failure prints why and gives false.
 */
bool output_open(struct output *output, const char *path);

/* Puts the file in its place. If any write failed, prints why and gives false. */
bool output_finish(struct output *output);

/* Removes an unfinished file. Safe after output_finish, and on all zeros. */
void output_deinit(struct output *output);

#endif
