/* A dataflow's buffers in a session's memory: filling them, reading them and comparing them. */
#ifndef GTRACE_CAPSULE_REPLICA_H
#define GTRACE_CAPSULE_REPLICA_H

#include "analyze/flow/dataflow.h"
#include "capsule/scan.h"
#include "capsule/session.h"

/* Set the first three. Once a call has failed, the others do nothing and tell nothing. */
struct replica {
    struct session *session;
    const struct dataflow *flow;
    struct sought sought;

    enum gtrace_limit failure;
    bool uses_other_filler;
    uint8_t *piece; /* room for a piece of a buffer, and for the job's own */
    CUdeviceptr saved;
    uint64_t saved_size;
    CUfunction scanner;
    CUdeviceptr digests;
};

void replica_deinit(struct replica *replica);

/* Gives room to the buffers of the work that matters from this one on. Their contents are lost. */
void replica_map(struct replica *replica, uint32_t from);

/* False if the driver refused the work, which is no failure of the replica. */
bool replica_run(struct replica *replica, const struct flow_work *work);

/* Whether the buffer's last contents can still be read from the job. */
bool replica_can_load(const struct replica *replica, uint32_t buffer);
void replica_load(struct replica *replica, uint32_t buffer);

enum filling {
    FILL_BLANK, /* a pattern of the buffer's own, so that a copy of another's is a change */
    FILL_ZEROS,
    FILL_SOUGHT,
};

void replica_fill(struct replica *replica, uint32_t buffer, enum filling filling);

/* Puts stand-ins for the sought value in a buffer. */
void replica_replace(struct replica *replica, uint32_t buffer, unsigned stand_in);

/* The buffers of one work can be saved as they were before it, and after it. */
enum moment {
    BEFORE_WORK,
    AFTER_WORK,
};

void replica_save(struct replica *replica, const struct flow_work *work, enum moment moment);
void replica_restore(struct replica *replica, const struct flow_work *work, enum moment moment);

struct digest replica_digest(struct replica *replica, uint32_t buffer);

/* The sought value's count in a part of a buffer. */
uint64_t replica_hits(struct replica *replica, uint32_t buffer, struct span part);

/* Whether some of it is still blank; and whether it is a table of pointers. */
bool replica_has_gaps(struct replica *replica, uint32_t buffer);
bool replica_holds_pointers(struct replica *replica, uint32_t buffer);

/* Where nothing wrote, the job's buffer holds leftovers. */
enum leniency {
    PASS_OVER_BLANKS = 1 << 0,
    PASS_OVER_SOUGHT = 1 << 1,
    INSIST_ON_SOUGHT = 1 << 2, /* wherever the job's has it */
};

bool replica_matches_job(struct replica *replica, uint32_t buffer, unsigned leniency);

/* Its values here, or in the job. If it is a result, the sought value is its outliers. */
struct trace_values replica_values(struct replica *replica, uint32_t buffer, bool is_result,
                                   bool in_job, struct arena *arena);

#endif
