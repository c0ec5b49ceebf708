/* Turns what `gtrace doctor` found into checks, each with its remedy. Does no I/O. */
#ifndef GTRACE_TOOLS_DOCTOR_CHECKS_H
#define GTRACE_TOOLS_DOCTOR_CHECKS_H

#include "doctor/facts.h"

struct machine {
    const char *library;     /* libgtrace.so, or NULL */
    const char *named_cupti; /* GTRACE_CUPTI, or NULL */
    const char *interpreter; /* as the user named it */
    struct cuda_facts cuda;
    bool measures_freeze;
    struct freeze_facts freeze;
    struct python_facts python;
    conflict_list conflicts;
    bool postmortem_is_off;
};

enum check_status {
    CHECK_OK,
    CHECK_LIMITED, /* errors are traced, but something else is missing */
    CHECK_FAILED,  /* nothing can be traced */
    CHECK_UNTESTED,
};

struct check {
    const char *name;
    enum check_status status;
    const char *text;
    const char *remedy; /* or NULL */
};

typedef ARRAY(struct check) check_list;

void run_checks(check_list *checks, const struct machine *machine, struct arena *arena);

/* "counters", "timing" or "sampled"; NULL when nothing can be traced. */
const char *best_tier(const struct machine *machine);

#endif
