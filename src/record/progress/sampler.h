/* The sampled profile: whatever holds a stream at a tick is charged for that tick. Thread-safe. */
#ifndef GTRACE_RECORD_PROGRESS_SAMPLER_H
#define GTRACE_RECORD_PROGRESS_SAMPLER_H

#include "record/state/stream.h"

/* For the watcher, just after it found the stream's frontier. */
void sampler_charge(const struct stream *stream, uint64_t weight_ns);

/* Visits the SAMPLE operations made since the last drain. One caller only. */
void sampler_drain(void (*visit)(const struct operation *sample));

#endif
