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
    trace_strings evidence;          /* for its rank: "its kernel never ran before" */
    int score;                       /* suspects are in falling order of this */
};

/* Its first finding, if that says that something is wrong. Else NULL. */
static inline const struct finding *suspect_accusation(const struct suspect *suspect)
{
    const struct finding *first = suspect->findings.items;
    return suspect->findings.count && finding_accuses(first->kind) ? first : NULL;
}

struct blame {
    enum confidence confidence;
    const char *why;      /* never NULL: one sentence on why the confidence is this */
    bool rests_on_freeze; /* it is exact only because a fault freezes the GPU before it shows */
    ARRAY(struct suspect) suspects; /* best first; may be thousands */
};

#endif
