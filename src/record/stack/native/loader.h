/*
 * Tells, without a lock, whether the loader may have mapped a library. An address can only come
 * to mean other code by way of that.
 *
 * dl_iterate_phdr() reports a count of loads, but takes a lock that all threads share. glibc keeps
 * the count in _rtld_global, at an offset that differs by version. So the words there that equal
 * the count at the start are watched, and are checked against each later report. Where there are
 * none, or they stop agreeing, the answer is always "maybe".
 */
#ifndef GTRACE_RECORD_STACK_NATIVE_LOADER_H
#define GTRACE_RECORD_STACK_NATIVE_LOADER_H

#include <stdbool.h>
#include <stdint.h>

/* Call once, before the others. */
void loader_start(void);

/* Thread-safe. False if nothing was loaded since the state last given to loader_acknowledge(). */
bool loader_may_have_loaded(void);

/* Call from a dl_iterate_phdr() callback, with its dlpi_adds. */
uint64_t loader_state(unsigned long long loads);

/* Call once all that follows from the state has been done. */
void loader_acknowledge(uint64_t state);

#endif
