/* Where the process forked, and which of those children then found that CUDA does not work. */
#ifndef GTRACE_RECORD_STATE_FORKS_H
#define GTRACE_RECORD_STATE_FORKS_H

#include "record/state/operation.h"

/* Call once, after site_start(): its fork handler must run before that of the stacks. */
void forks_start(void);

/* Does nothing except in a forked child. Takes no lock. */
void forks_note_cuda_error(void);

/* For the collector: visits an ERROR for each such child that it has not seen yet. */
void forks_drain(void (*visit)(const struct operation *operation));

#endif
