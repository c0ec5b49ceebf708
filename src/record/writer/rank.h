/* What torchrun, MPI and Slurm say in the environment. Nothing may change it meanwhile. */
#ifndef GTRACE_RECORD_WRITER_RANK_H
#define GTRACE_RECORD_WRITER_RANK_H

#include "support/arena.h"

#include <stdint.h>

struct rank {
    const char *variable; /* that gave the number; NULL if the process has no rank */
    uint32_t number;
    uint32_t world_size; /* 0 when unknown */
};

struct rank rank_read(void);

/* True for the variables that ranks are read from. */
bool rank_is_variable(const char *name);

/* An id that the launcher gives to all of its processes, or NULL. */
const char *rank_launcher_id(struct arena *arena);

/* An id made of what ranks have in common when their launcher gives none. */
const char *rank_group_id(struct arena *arena, const struct rank *rank);

/* True if torchrun says that other hosts have ranks too. */
bool rank_spans_hosts(const struct rank *rank);

/* How many times torchrun has restarted its workers. */
uint32_t rank_restarts(void);

#endif
