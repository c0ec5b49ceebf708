/*
 * The one lock of this folder. It guards what is done the first time that a stack is seen; a
 * known stack never takes it. fork() waits for it, so a child inherits neither this lock nor the
 * loader's lock from a thread that was listing modules.
 */
#ifndef GTRACE_RECORD_STACK_LOCK_H
#define GTRACE_RECORD_STACK_LOCK_H

#include "record/host/locks.h"

extern struct mutex stack_lock;

/* Registers the fork handlers. Call once. */
void stack_lock_start(void);

/* False if the lock stays taken for long, as when a signal has stopped its holder. */
bool stack_lock_is_obtainable(void);

#endif
