/* The stack code as a library that Python can call through ctypes. See probe.py. */
#ifndef GTRACE_TESTS_STACK_PROBE_H
#define GTRACE_TESTS_STACK_PROBE_H

#include "record/stack/capture.h"

#pragma GCC visibility push(default)

void probe_start(void);
struct site *probe_capture(void);
void probe_release(struct site *site);
uint64_t probe_id(const struct site *site);

/* Does what a GPU allocation from this stack would. */
void probe_follow_nodes(void);

/* A reference to the site's forward site, or NULL. */
struct site *probe_forward(const struct site *site);

/*
 * The exported and annotated site, in memory that is never freed. The first line has the
 * lender's id and the count of lenders. Each later one is a frame, in fields parted by tabs:
 * "python", file, line, function, source; or "native", module, address, function.
 */
const char *probe_describe(const struct site *site);

/* Captures again and again, and gives the mean time in nanoseconds. */
double probe_time(long count);

/* The site of the calling thread, taken in a signal handler while another thread reads it. */
struct site *probe_capture_in_handler(void);

/* Captures each millisecond and never returns. Exit lingers, so that it outlives Python. */
void probe_capture_until_exit(void);

/*
 * Captures once, but stands still after the nth time that it asks whether Python is finalizing, as
 * a thread that lost its CPU would. The first wait ends when it does, or has captured without
 * asking so often. The second lets it go on, and ends when it has captured.
 */
void probe_capture_late(int nth);
void probe_await_standstill(void);
void probe_await_late_capture(void);

/* Makes process_vm_readv() fail with EPERM, as some containers do. False if it cannot. */
bool probe_refuse_process_vm_readv(void);

#pragma GCC visibility pop

#endif
