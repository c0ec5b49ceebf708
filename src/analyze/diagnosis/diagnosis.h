/* All that is known of how one trace ended. Resolve its symbols first. Pure. */
#ifndef GTRACE_ANALYZE_DIAGNOSIS_DIAGNOSIS_H
#define GTRACE_ANALYZE_DIAGNOSIS_DIAGNOSIS_H

#include "analyze/blame/blame.h"
#include "analyze/diagnosis/ending.h"
#include "analyze/diagnosis/rejection.h"
#include "analyze/findings/fault_place.h"
#include "analyze/usage/launch_counts.h"
#include "analyze/usage/summary.h"
#include "trace/errors.h"

enum verdict {
    VERDICT_CLEAN,
    VERDICT_INCOMPLETE,
    VERDICT_FAULT,
    VERDICT_HANG,
    VERDICT_CRASH,
    VERDICT_FAILED, /* an exception or an exit status, with no error of CUDA's to explain it */
};

enum out_of_memory {
    OUT_OF_MEMORY_NO,
    OUT_OF_MEMORY_RECOVERED, /* an allocation failed, and the program went on */
    OUT_OF_MEMORY_YES,       /* show summary->refusal and its holders */
};

/* Why a run in which nothing was seen to fail cannot be called clean. */
enum gap {
    GAP_NONE,
    GAP_LOST_FAULT, /* a call returned a sticky error, but there is no incident */
    GAP_NOT_TRACED,
    GAP_STILL_RUNNING,
    GAP_CUT_OFF,
    GAP_NO_EXIT,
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
    enum gap gap;
    /* A fault, a hang, a crash, the stall of a run that was killed or is stuck, or NULL. */
    const struct trace_incident *incident;
    struct trace_counts counts;          /* the later of the incident's and the status's */
    const struct error_info *error;      /* NULL unless a fault; the code is incident->error */
    const struct error_info *lost_error; /* for GAP_LOST_FAULT */
    const struct trace_device *device;   /* where it failed, or NULL */

    struct blame blame;
    const struct suspect *culprit; /* the first suspect if it is at least likely, or NULL */
    uint64_t occurrence;      /* which time the culprit's line launched its kernel; 0 if unknown */
    struct fault_place place; /* from the driver's record */
    const struct trace_origin *origin; /* of the culprit's bad value, if it was sought; or NULL */

    /* The job's own; or, if the driver printed none there, that of the culprit's rerun. */
    const struct trace_assertion *assertion; /* may be NULL */
    bool assertion_is_from_rerun;

    /* The CUDA memory at the address of a host crash. Both may be NULL. */
    const struct trace_allocation *crashed_on;
    const struct trace_tensor *crashed_on_tensor;

    struct ending ending;
    struct rejection rejection;
    enum out_of_memory out_of_memory;
    uint64_t idle_cache_bytes; /* PyTorch's at the refusal, if that may have been enough */
    uint64_t device_bytes;     /* held at the failure, or else at the peak */

    bool blames_hardware;
    bool counters_just_failed; /* which can cause the error in a sound kernel */
};

void diagnose(struct diagnosis *diagnosis, const struct trace_facts *facts, struct arena *arena);

/* "clean", "incomplete", "fault", "hang", "crash" or "failed". */
const char *verdict_name(enum verdict verdict);

/* A fault, a hang or a crash. */
bool verdict_is_failure(enum verdict verdict);

/* Whether the trace has a note that gtrace did not trace all of the run. */
bool tracing_had_stopped(const struct trace_facts *facts);

/* Whether there is a rejection, and no other failure to go before it. */
bool rejection_is_headline(const struct diagnosis *diagnosis);

/* The same for a NaN that failed nothing. */
bool nan_is_headline(const struct diagnosis *diagnosis);

/* Never NULL. */
const struct trace_nans *diagnosis_nans(const struct diagnosis *diagnosis);

/* Whether the refusal was PyTorch's own, and not the driver's. */
bool allocator_refused(const struct summary *summary);

#endif
