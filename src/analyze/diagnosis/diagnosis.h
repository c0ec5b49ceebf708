/*
 * All that a report says about one trace. Sentences name native lines only where the frames have
 * them, so resolve symbols first. They quote raw text from the traced program.
 */
#ifndef GTRACE_ANALYZE_DIAGNOSIS_DIAGNOSIS_H
#define GTRACE_ANALYZE_DIAGNOSIS_DIAGNOSIS_H

#include "analyze/blame/blame.h"
#include "analyze/common/errors.h"
#include "analyze/common/remark.h"
#include "analyze/diagnosis/rejection.h"
#include "analyze/findings/fault_place.h"
#include "analyze/usage/launch_counts.h"
#include "analyze/usage/summary.h"

enum verdict {
    VERDICT_CLEAN,
    VERDICT_INCOMPLETE,
    VERDICT_FAULT,
    VERDICT_HANG,
    VERDICT_CRASH,
};

enum out_of_memory {
    OUT_OF_MEMORY_NO,
    OUT_OF_MEMORY_RECOVERED, /* an allocation failed, and the program went on */
    OUT_OF_MEMORY_YES,       /* show summary->refusal and its holders */
};

/* What was read from a trace. It must outlive the diagnosis. */
struct trace_facts {
    const struct trace_process *process;
    struct trace_status status;            /* the latest */
    const struct trace_incident *incident; /* the last, or NULL */
    const struct summary *summary;         /* finished, or NULL */
    const struct launch_counts *launches;  /* or NULL */
    const struct trace_device *devices;
    size_t device_count;
    const struct trace_note *notes;
    size_t note_count;
    bool cut_off; /* the file ends inside a frame, or is damaged */
    bool running; /* its writer is known to be alive */
};

struct diagnosis {
    struct trace_facts facts;
    enum verdict verdict;
    const char
        *headline; /* never NULL: "Device-side assert (CUDA error 710) 41.2 s into the run" */
    const struct trace_incident
        *incident;                     /* a fault, hang or crash, a killed run's stall, or NULL */
    struct trace_counts counts;        /* the later of the incident's and the status's */
    const struct error_info *error;    /* NULL unless a fault; the code is incident->error */
    const struct trace_device *device; /* where it failed, or NULL */
    struct blame blame;
    uint64_t occurrence; /* which time the first suspect's line launched its kernel; 0 if unknown */

    /* "Reported 3 launches later by cuMemFree, which is not at fault": incident->reported_by. */
    const char *reported;

    /* From the driver's record. The sentence leads into the post-mortem's instruction's frames. */
    struct fault_place place;
    const char *access; /* may be NULL */

    /* The job's own; or, if the driver printed none there, that of the first suspect's rerun. */
    const struct trace_assertion *assertion; /* may be NULL */
    bool assertion_is_from_rerun;
    const char *postmortem_remark; /* what it lacks, or that nothing failed again; may be NULL */
    const char *replay_command;    /* runs the first suspect from the capsule; quoted, or NULL */

    struct rejection rejection;

    enum out_of_memory out_of_memory;
    const char *memory_answer; /* never NULL: one line that answers "is it out of memory?" */

    /* Clauses for one shared line. NULL if there is more to say than they can. */
    const char *memory_in_brief;
    const char *hardware_in_brief;

    remark_list remarks;           /* on a crash, a withdrawn hang, an unfinished trace */
    remark_list hardware;          /* on Xid events, ECC errors, rows and temperature */
    const char *advice;            /* one line, or NULL */
    const char *sanitizer_command; /* quoted for a shell and printable as it is, or NULL */
};

/* "clean", "incomplete", "fault", "hang" or "crash". */
const char *verdict_name(enum verdict verdict);

/* A fault, a hang or a crash. */
bool verdict_is_failure(enum verdict verdict);

/* Whether the trace has a note that gtrace did not trace all of the run. */
bool tracing_had_stopped(const struct trace_facts *facts);

/* Whether there is a rejection, and no other failure to go before it. */
bool rejection_is_headline(const struct diagnosis *diagnosis);

#endif
