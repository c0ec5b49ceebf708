/*
 * Something that analysis found out about an operation. Sentences quote raw text from the traced
 * program, so they must be made printable before they are shown.
 */
#ifndef GTRACE_ANALYZE_FINDINGS_FINDING_H
#define GTRACE_ANALYZE_FINDINGS_FINDING_H

#include "analyze/incident/work.h"

enum finding_kind {
    FINDING_FREED_POINTER,
    FINDING_HOST_POINTER,
    FINDING_NULL_POINTER,
    FINDING_WRONG_DEVICE,
    FINDING_MISALIGNED_POINTER,
    FINDING_WILD_POINTER, /* into no memory at all */
    FINDING_STREAM_RACE,
    FINDING_LATE_COPY,     /* a race with the copy that fills the buffer */
    FINDING_STALE_GRAPH,   /* a graph holds the address of a tensor that was freed */
    FINDING_OVERRUN,       /* of the neighbouring tensor */
    FINDING_ORIGIN,        /* of the guilty buffer */
    FINDING_CHANGED,       /* what differs from the last good launch from the same line */
    FINDING_SHARED_BUFFER, /* the nearest other operations that were given the same address */
    FINDING_WAITING,       /* what a stalled operation waits for */
};

/* Another call that a finding speaks of. */
struct finding_place {
    const char *role;   /* "allocated", "freed", "before", "after", "unordered", "last good"... */
    uint32_t signature; /* in the incident's dictionary; 0 if it was no driver call */
    uint32_t site;
    uint64_t time_ns;
    uint64_t launch; /* its launch number, or 0 */
};

struct finding {
    enum finding_kind kind;
    bool guess;         /* an inference that may be wrong, rather than a recorded fact */
    const char *text;   /* whole sentences, which name the places' lines where those are known */
    uint64_t address;   /* the pointer in question, if any */
    uint32_t parameter; /* which one holds it, from 1; 0 when none does or it is unknown */
    uint32_t offset;    /* of the pointer within that parameter */
    ARRAY(struct finding_place) places;
};

typedef ARRAY(struct finding) finding_list;

/* The stable name used in JSON, such as "freed-pointer". */
const char *finding_kind_name(enum finding_kind kind);

/* Whether the kind says that something is wrong, rather than giving background. */
bool finding_accuses(enum finding_kind kind);

/* Appends a finding and gives it, or NULL when the arena refuses. */
struct finding *finding_add(finding_list *findings, enum finding_kind kind, bool guess,
                            const char *text, struct arena *arena);

/* Adds an operation of the incident as one of a finding's places. */
void finding_add_place(struct finding *finding, const char *role,
                       const struct trace_dictionary *dictionary,
                       const struct trace_operation *operation, struct arena *arena);

/* The same for work that may be a graph's node, whose place is where it was captured. */
void finding_add_work(struct finding *finding, const char *role, const struct work *work,
                      struct arena *arena);

/* The same for the place where a tensor was made or freed. */
void finding_add_site(struct finding *finding, const char *role, uint32_t site, uint64_t time_ns,
                      struct arena *arena);

/* Says in a finding which argument it is about. */
void argument_tag(const struct argument *argument, struct finding *finding);

#endif
