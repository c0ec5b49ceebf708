/* A GPU on which a job's work can run again, with the job's code, limits and addresses. */
#ifndef GTRACE_CAPSULE_SESSION_H
#define GTRACE_CAPSULE_SESSION_H

#include "capsule/address_space.h"
#include "support/map.h"

/* Set the capsule, the GPU's trouble and the space's memory, and leave the rest zero. */
struct session {
    const struct capsule *capsule;
    struct gpu gpu;
    struct address_space space;
    uint64_t free_bytes; /* of the GPU, once it had a context */
    struct map modules;  /* by the code's number */
    struct map restored; /* likewise: those whose variables are the job's */
    struct arena images;
};

/* `driver` is as in struct gpu_choice, and `reach` as for address_space_reserve(). */
bool session_open(struct session *session, const struct plan *plan, const char *driver,
                  const span_set *reach);
void session_deinit(struct session *session);

/* Forgets what work has done to the memory and to the modules' variables. */
void session_reset(struct session *session);

/* A kernel whose code is in the capsule, or a linear copy or memset on the GPU. */
CUresult session_enqueue(struct session *session, const struct work *work);

#endif
