/* All that `gtrace show` tells. Nothing here decides anything. */
#ifndef GTRACE_REPORT_COMMON_REPORT_H
#define GTRACE_REPORT_COMMON_REPORT_H

#include "analyze/job/job.h"
#include "analyze/steps/steps.h"
#include "report/common/style.h"
#include "trace/reader.h"

#include <jansson.h>

enum {
    REPORT_TOP_KERNELS = 5,
    REPORT_COPY_ROWS = 10,
};

struct report {
    const char *path;
    const struct diagnosis *diagnosis; /* with a summary */
    const struct trace_condition *condition;
    const struct profile *profile; /* finished, by kernel */
    const struct steps *steps;     /* finished, and empty after a failure */
    const struct job *job;         /* concluded; NULL when the trace stands alone */
    trace_strings asides;          /* sentences on files that could not be read */
    const char *newer_run;         /* a warning that this trace may not be the one meant, or NULL */
};

/* A new reference, as docs/json.md describes it. */
json_t *report_json(const struct report *report);

#endif
