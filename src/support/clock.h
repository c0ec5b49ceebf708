/* The clock of a trace. Thread-safe and async-signal-safe. */
#ifndef GTRACE_SUPPORT_CLOCK_H
#define GTRACE_SUPPORT_CLOCK_H

#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

void clock_start(void);

/* Monotonic nanoseconds since clock_start(). Never 0. */
uint64_t clock_now(void);

/* One of the kernel's clocks, in nanoseconds. 0 if it cannot be read. */
uint64_t clock_read(clockid_t id);

uint64_t timespec_to_ns(struct timespec time);

/* A time of clock_now() as one of the kernel's clocks, for timed waits. */
struct timespec clock_deadline(clockid_t id, uint64_t time_ns);

void clock_sleep_until(uint64_t time_ns);

/* Takes the semaphore, or gives false at the deadline. Not for signal handlers. */
bool clock_wait_on(sem_t *semaphore, uint64_t deadline_ns);

/* Polls, so that a signal handler can wait too. False at the deadline. */
bool clock_wait_for(bool (*condition)(void), uint64_t deadline_ns);

#endif
