/*
 * Which tensors hold a NaN, and where each began, worked out from the checks' results in the order
 * of their work. Not thread-safe, and makes no CUDA call.
 */
#ifndef GTRACE_RECORD_NAN_TRAILS_H
#define GTRACE_RECORD_NAN_TRAILS_H

#include "record/state/signature.h"

/* One kernel from one stack. Never freed. */
struct watched_line;

/* NULL once there are too many. */
struct watched_line *trails_line_of(struct signature *call);

/* One tensor of a launch, a copy or a memset. */
struct tensor_sighting {
    struct watched_line *line;
    uint64_t address;
    uint16_t count; /* of its work's sightings, which follow each other */
    enum __attribute__((packed)) sighting_kind {
        SIGHTING_CHECKED,
        SIGHTING_READ,     /* checked only if a checked one held a NaN */
        SIGHTING_FLAG,     /* of bytes, which may be false because of a NaN */
        SIGHTING_INTEGERS, /* only when it is new, to end the trail of its memory's last tenant */
        SIGHTING_UNTYPED,  /* it cannot be checked */
    } kind;
    bool is_new;      /* this is its first work */
    bool is_doubtful; /* work that was not checked may have put a NaN there */
    uint8_t result;   /* CHECK_DONE and CHECK_FOUND, once it is known */
};

struct nan_trail {
    struct signature *call; /* NULL if there is no trail */
    struct trace_nan_origin facts;
    uint64_t order;
    bool is_habitual; /* its line had made a NaN before, to no harm */
};

/* Takes one work's sightings. Gives the trail of a NaN that an optimizer has just taken on, if any.
 */
struct nan_trail trails_follow(const struct tensor_sighting *sightings);

/* Takes the next work, which has not finished. It may have failed. */
void trails_await(const struct tensor_sighting *sightings);

/* The best trail of the tensors that these words are the addresses of. */
struct nan_trail trails_find(const void *words, size_t count);

#endif
