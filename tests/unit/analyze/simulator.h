/*
 * A random program on a simulated GPU, which shares no logic with blame. Every operation gets a
 * start and an end from CUDA's ordering rules, one of them faults, and the incident is what a
 * watcher that polls, sometimes late or held up, would have recorded. A kernel whose last store
 * faults beside another stream's kernel may be seen to finish.
 */
#ifndef GTRACE_TESTS_SIMULATOR_H
#define GTRACE_TESTS_SIMULATOR_H

#include "trace/model.h"

enum simulator_mode {
    SIMULATE_ANYTHING,
    SIMULATE_SERIAL, /* one thread, work that cannot overlap, and a prompt watcher */
};

struct simulation {
    struct trace_incident incident;
    enum gtrace_markers markers;
    uint64_t culprit_id;
    int culprit_node; /* -1 unless the culprit is a replay */
};

/* False when the seed's program has nothing that can fault. */
bool simulate(struct simulation *result, uint64_t seed, enum simulator_mode mode,
              struct arena *arena);

/* A number below the limit. The state is any seed. */
uint64_t random_below(uint64_t *state, uint64_t limit);

#endif
