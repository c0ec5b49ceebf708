/* The columns of a profile's tables for people, as a terminal and a page both show them. */
#ifndef GTRACE_REPORT_PROFILE_COLUMNS_H
#define GTRACE_REPORT_PROFILE_COLUMNS_H

#include "analyze/usage/profile.h"

enum {
    PROFILE_MAX_COLUMNS = 10
};

struct profile_cell {
    const struct profile *profile;
    const struct profile_row *row;
    struct arena *arena;
};

struct profile_column {
    const char *title;
    const char *(*text)(const struct profile_cell *cell); /* NULL when the row has no such figure */
};

/* Each list ends with an entry that is all zeros. */
extern const struct profile_column profile_time_columns[];
extern const struct profile_column profile_resource_columns[];
extern const struct profile_column profile_counter_columns[];
extern const struct profile_column profile_wait_columns[];

/* "41.2%", or NULL when nothing went into the average. */
const char *profile_percent_text(const struct profile_average *average, struct arena *arena);

#endif
