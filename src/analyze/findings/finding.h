/* Something that analysis found out about an operation: a kind, with its operands. */
#ifndef GTRACE_ANALYZE_FINDINGS_FINDING_H
#define GTRACE_ANALYZE_FINDINGS_FINDING_H

#include "analyze/incident/uses.h"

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

enum finding_role {
    ROLE_ALLOCATED,
    ROLE_FREED,
    ROLE_BEFORE,
    ROLE_AFTER,
    ROLE_UNORDERED,
    ROLE_LAST_GOOD,
    ROLE_WRITER,
    ROLE_REPLAYED,
};

/* Another call that a finding speaks of, or the place where a tensor was made or freed. */
struct finding_place {
    enum finding_role role;
    uint32_t signature; /* in the incident's dictionary; 0 if it was no driver call */
    uint32_t site;
    uint64_t time_ns;
    uint64_t launch;  /* its launch number, or 0 */
    struct work work; /* all zeros unless it is among the recent calls */
};

/* The operands of the kinds that end in _POINTER. */
struct bad_pointer {
    struct address_facts facts;
    struct type type;
    bool was_good;           /* the kernel's earlier launches had a valid pointer there */
    bool may_be_an_end;      /* it is also one past the end of another argument's buffer */
    bool never_chose_device; /* the thread launched on GPU 0 for want of choosing one */
};

struct launch_change {
    enum {
        CHANGE_GRID,
        CHANGE_BLOCK,
        CHANGE_SHARED_BYTES,
        CHANGE_INTEGER,
        CHANGE_ALIGNMENT,
    } kind;
    struct argument argument; /* of the last two */
    int64_t from, to;
};

struct finding {
    enum finding_kind kind;
    bool guess;               /* an inference that may be wrong, rather than a recorded fact */
    struct work work;         /* that it is about */
    struct argument argument; /* the pointer in question, or all zeros */
    ARRAY(struct finding_place) places;
    union {
        struct bad_pointer pointer;
        ARRAY(struct launch_change) changes;
        enum last_use last_use;
        const struct trace_tensor *neighbour;      /* that was overrun */
        const struct trace_tensor *tenant;         /* of a stale graph's memory now, or NULL */
        const struct trace_collective *collective; /* that is awaited, or NULL */
    };
};

typedef ARRAY(struct finding) finding_list;

/* The stable name used in JSON, such as "freed-pointer". */
const char *finding_kind_name(enum finding_kind kind);

/* Whether the kind says that something is wrong, rather than giving background. */
bool finding_accuses(enum finding_kind kind);

/* The same for a role, such as "last good". */
const char *finding_role_name(enum finding_role role);

/* Its first place with this role, or NULL. */
const struct finding_place *finding_place(const struct finding *finding, enum finding_role role);

/* Adds a place: other work, a call of the driver, or where a tensor was made or freed. */
void finding_add_work(struct finding *finding, enum finding_role role, struct work work,
                      struct arena *arena);
void finding_add_call(struct finding *finding, enum finding_role role, uint32_t signature,
                      uint64_t time_ns, struct arena *arena);
void finding_add_site(struct finding *finding, enum finding_role role, uint32_t site,
                      uint64_t time_ns, struct arena *arena);

#endif
