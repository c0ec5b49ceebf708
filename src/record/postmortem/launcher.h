/* Starts the helper so that the job cannot tell: no wait() finds it, and it sends no SIGCHLD. */
#ifndef GTRACE_RECORD_POSTMORTEM_LAUNCHER_H
#define GTRACE_RECORD_POSTMORTEM_LAUNCHER_H

#include <stdbool.h>
#include <stdint.h>

/* At start-up, while the environment and the working folder are those that CUDA started with. */
void launcher_prepare(void);

/* Whether a gtrace command was found beside the library. */
bool launcher_has_program(void);

/*
 * Does not wait. It takes over both descriptors, and kills the helper after that long, or when
 * the job ends. The socket closes once the helper has ended, or could not be started.
 */
void launcher_start(int socket, int brief, uint64_t timeout_ns);

#endif
