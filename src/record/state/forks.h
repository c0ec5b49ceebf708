/* Forks: where the process made them, which children found that CUDA does not work, and a worker's
 * end. */
#ifndef GTRACE_RECORD_STATE_FORKS_H
#define GTRACE_RECORD_STATE_FORKS_H

#include "record/state/operation.h"

/* Call once, after site_start(): its fork handler must run before that of the stacks. */
void forks_start(void);

/* Does nothing except in a forked child. Takes no lock. */
void forks_note_cuda_error(void);

/* For the collector: visits an ERROR for each such child that it has not seen yet. */
void forks_drain(void (*visit)(const struct operation *operation));

/*
 * If this process is a forked Python worker, runs the handler at os._exit(). That is such a
 * worker's normal way out, and it skips atexit(). Call once.
 */
void forks_at_worker_exit(void (*handler)(int status, void *unused));

#endif
