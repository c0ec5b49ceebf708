/* Child processes for work that may crash or hang. For a process with one thread. */
#ifndef GTRACE_SUPPORT_ISOLATE_H
#define GTRACE_SUPPORT_ISOLATE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    ENDING_SIZE = 80
};

/* Zeroed memory that later children share. NULL on failure. */
void *shared_memory(size_t size);

/* Like fork(). The child prints nowhere, leaves no core and dies with its parent. */
pid_t isolate_fork(void);

/* Does not wait. `ending` is left as it is after an exit with 0, and otherwise says what happened.
 */
bool isolate_has_ended(pid_t child, char ending[ENDING_SIZE]);

/* A child that is stuck in the driver may outlast SIGKILL, so it is waited for only briefly. */
void isolate_kill(pid_t child);

/* Kills it at the limit, which `ending` then says. */
void isolate_await(pid_t child, uint64_t limit_ns, char ending[ENDING_SIZE]);

/*
 * Runs body(facts) in a child and copies the facts back, as far as it got. `ending` is left empty
 * if it returned, and otherwise says what became of it.
 */
void run_isolated(void (*body)(void *facts), void *facts, size_t size, uint64_t limit_ns,
                  char ending[ENDING_SIZE]);

#endif
