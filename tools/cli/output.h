/* Where a subcommand writes. A failed write is reported, and never costs the user an old file. */
#ifndef GTRACE_TOOLS_CLI_OUTPUT_H
#define GTRACE_TOOLS_CLI_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>

enum output_kind {
    OUTPUT_PAGE,
    OUTPUT_TABLES,
    OUTPUT_JSON,
    OUTPUT_CSV,
    OUTPUT_TIMELINE,
    OUTPUT_FOLDED,
};

struct output {
    FILE *file;
    char *path;      /* NULL for stdout */
    char *temporary; /* renamed to path by output_finish; NULL when path is no regular file */
};

/*
 * NULL or "-" is stdout. New files have mode 0600, like traces. Replaces only a file that is
 * empty or of this kind. On failure prints why and gives false.
 */
bool output_open(struct output *output, const char *path, enum output_kind kind);

/* Puts the file in its place. If any write failed, prints why and gives false. */
bool output_finish(struct output *output);

/* Removes an unfinished file. Safe after output_finish, and on all zeros. */
void output_deinit(struct output *output);

#endif
