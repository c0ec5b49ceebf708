/*
 * The program's NVTX ranges. They are followed from the first NVTX call, which may come before
 * CUDA starts, and become RANGE events while recording is on. Thread-safe, and survives fork.
 */
#ifndef GTRACE_RECORD_PROFILE_RANGES_H
#define GTRACE_RECORD_PROFILE_RANGES_H

#include <stdbool.h>
#include <stdint.h>

enum {
    LABEL_SIZE = 256 /* a longer name is cut */
};

struct site;

/* A range's name, counted by reference. All three take NULL. */
struct label;
void label_retain(struct label *label);
void label_release(struct label *label);
const char *label_text(const struct label *label);

/* Call before any other range function, as often as you like. */
void ranges_prepare(void);

/* A thread's ranges nest within each domain. Both give the range's depth, or -1 on failure. */
int ranges_push(const void *domain, const char *name);
int ranges_pop(const void *domain);

/* A range that any thread may end. It labels no work, since it does not belong to a thread. */
uint64_t ranges_begin(const char *name);
void ranges_end(uint64_t id);

/*
 * A reference to the calling thread's innermost range, or failing that to that of the thread which
 * lent the site its stack. NULL if there is none.
 */
struct label *ranges_innermost(const struct site *site);

/* Call only once the clock and the settings are ready. */
void ranges_record(bool on);

/* Adds the ranges that have ended to the trace. */
void ranges_collect(void);

#endif
