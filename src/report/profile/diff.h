/* Two runs side by side. Write errors are left in the FILE. `limit` is the most rows in a table. */
#ifndef GTRACE_REPORT_PROFILE_DIFF_H
#define GTRACE_REPORT_PROFILE_DIFF_H

#include "analyze/steps/compare.h"

#include <jansson.h>
#include <stdio.h>

/* Only the significant changes. */
void diff_write_text(FILE *file, const struct run_comparison *comparison, size_t limit);

/* A new reference. */
json_t *diff_json(const struct run_comparison *comparison, size_t limit);

#endif
