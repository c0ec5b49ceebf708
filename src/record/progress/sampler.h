/* The sampled profile: whatever holds a stream at a tick is charged for that tick. Thread-safe. */
#ifndef GTRACE_RECORD_PROGRESS_SAMPLER_H
#define GTRACE_RECORD_PROGRESS_SAMPLER_H

#include "record/state/stream.h"

/* How many ticks a round of the watcher stands for; 0 when no samples are wanted. */
uint64_t sampler_weight(uint64_t previous_ns, uint64_t now_ns);

/* For the watcher, just after it found the stream's frontier. */
void sampler_charge(const struct stream *stream, uint64_t weight);

/*
 * For a copy that kept its thread. It ran inside the call, where the watcher cannot see it, so it
 * gets the ticks at which no earlier work held the stream.
 */
void sampler_charge_call(const struct stream *stream, const struct operation *call);

/*
 * Visits the SAMPLE operations made since the last drain. It sets them aside and then calls
 * drain_calls, so that they come after their calls. One caller only.
 */
void sampler_drain(void (*drain_calls)(void), void (*visit)(const struct operation *sample));

#endif
