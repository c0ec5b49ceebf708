/* The suspects of a failure, and how sure it is that the first is guilty. */
#ifndef GTRACE_ANALYZE_BLAME_SUSPECT_H
#define GTRACE_ANALYZE_BLAME_SUSPECT_H

#include "analyze/findings/finding.h"

enum confidence {
    CONFIDENCE_NONE,
    CONFIDENCE_RANGE,
    CONFIDENCE_LIKELY,
    CONFIDENCE_EXACT,
};

/* Evidence for or against a suspect. */
enum clue {
    CLUE_BAD_POINTER,
    CLUE_FAILS_ALONE,
    CLUE_FAILS_ON_STAND_INS,
    CLUE_DOUBTFUL_POINTER,
    CLUE_NAMED_BY_ASSERT,
    CLUE_NEW_KERNEL,
    CLUE_NEW_SHAPE,
    CLUE_HAS_ASSERT,
    CLUE_FROM_DEVICE,
    CLUE_SEEMED_FINISHED,
    CLUE_JUST_ENQUEUED,
    CLUE_OTHER_GPU,
    CLUE_NO_ASSERT,
    CLUE_NOT_A_KERNEL,
    CLUE_FOLLOWER,
    CLUE_WAITS_FOR_PEERS,
};

struct suspect {
    /* Never NULL. For a node, the replay: its site is the line that replayed the graph. */
    const struct trace_operation *operation;
    const struct trace_progress *stream;     /* never NULL */
    const struct trace_signature *signature; /* never NULL: the node's, or else the operation's */
    const struct trace_graph *graph;         /* NULL unless a replay of a known graph */
    const struct trace_node *node;           /* NULL unless a node. Its site captured it */
    uint32_t node_count;                     /* the graph's nodes that do work */
    bool seemed_finished;                    /* its mark was reached, so it is in no pending list */
    bool from_device;                /* its graph is one that the replay may have launched */
    uint64_t launch;                 /* the launch number; 0 for other work */
    uint64_t replay;                 /* from 1; 0 unless a replay */
    uint64_t stalled_ns;             /* in a hang: how long it has held its stream */
    const struct trace_rerun *rerun; /* NULL unless the post-mortem came to it */
    finding_list findings;           /* accusations first */
    ARRAY(enum clue) evidence;       /* for its rank */
    struct work work;                /* all zeros if memory ran out */
    int score;                       /* suspects are in falling order of this */
};

/* Its first finding, if that says that something is wrong. Else NULL. */
static inline const struct finding *suspect_accusation(const struct suspect *suspect)
{
    const struct finding *first = suspect->findings.items;
    return suspect->findings.count && finding_accuses(first->kind) ? first : NULL;
}

/* What the confidence rests on. */
enum reason {
    REASON_NO_FAILURE,
    REASON_NO_MEMORY,
    REASON_NOTHING_RAN,
    REASON_SEVERAL,
    /* The cause may be in no list. */
    REASON_PEER_ERROR,
    REASON_OUTSIDE_ERROR,
    REASON_SHARED_SERVER,
    REASON_UNRECOGNISED_CALL,
    REASON_WORK_DROPPED,
    /* The list cannot be narrowed to what was really running. */
    REASON_NO_MARKS,
    REASON_UNWATCHED,
    REASON_LATE_LOOK,
    REASON_DEVICE_LAUNCH,
    REASON_UNMARKED_GRAPH,
    /* The sole suspect is not certain. */
    REASON_UNKNOWN_WORK,
    REASON_NOT_A_KERNEL,
    REASON_NOT_ITS_ASSERTION,
    REASON_NOT_ITS_INSTRUCTION,
    REASON_LONG_FINISHED,
    REASON_LAUNCHES_KERNELS,
    /* It is. */
    REASON_HOLDS_STREAM,
    REASON_RAN_ALONE,
    REASON_HAS_INSTRUCTION,
    REASON_HAS_ASSERTION,
};

/* What puts the first of several suspects ahead. */
struct lead {
    enum {
        LEAD_NONE,
        LEAD_STANDS_OUT,     /* by this clue */
        LEAD_NEXT_IS_LOWER,  /* by this clue, which is the second's */
        LEAD_ONLY_IT_FAILED, /* when they were run again */
        LEAD_IT_FAILED_FIRST,
    } kind;
    enum clue clue;
};

struct blame {
    enum confidence confidence;
    enum reason reason;
    struct lead lead;
    enum reason blind_spot;       /* why the cause may be in no list, or 0 */
    const char *unmarked_because; /* the recorder's own words, or NULL */
    bool memory_markers_would_help;
    bool graph_markers_would_help;
    bool rests_on_freeze; /* it is exact only because a fault freezes the GPU before it shows */
    struct incident_index *index;   /* NULL if nothing failed, or memory ran out */
    ARRAY(struct suspect) suspects; /* best first; may be thousands */
};

#endif
