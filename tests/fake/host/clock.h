/*
 * The virtual clock that the GPU and the injected library share. It runs at the real rate, but
 * stands still from the moment that gtrace's watcher is due until the watcher sleeps again. So the
 * watcher is never late, however busy the machine is, unless a test makes it so. Needs no lock.
 */
#ifndef GTRACE_FAKE_HOST_CLOCK_H
#define GTRACE_FAKE_HOST_CLOCK_H

#include "../fake.h"

/* Before the library starts. Without this the clock is the real one. */
FAKE_EXPORT void clock_attach(void *library);

/* After it has started: waits until its threads have. */
FAKE_EXPORT void clock_await_threads(void);

/* On the real clock. */
FAKE_EXPORT void sleep_ns(uint64_t duration_ns);

FAKE_EXPORT bool clock_is_watcher(void);

/* Between these, time passes although the watcher is due. They do nothing on other threads. */
FAKE_EXPORT void clock_let_pass(void);
FAKE_EXPORT void clock_stop_passing(void);

#endif
