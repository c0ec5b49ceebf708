/*
 * The driver spreads busy streams over a few connections to the GPU. A memory marker holds up its
 * whole connection until its kernel ends, so it is safe only while no two streams have to share
 * one. Thread-safe.
 */
#ifndef GTRACE_RECORD_STATE_CONNECTIONS_H
#define GTRACE_RECORD_STATE_CONNECTIONS_H

#include <stdbool.h>

void connections_start(void);

/* Before the stream exists. None is ever taken off, since work can outlast its stream. */
void connections_add_stream(void);

/* A graph's branches run on streams of the driver's own, whose number is not known. */
void connections_add_branches(void);

/* Once false, false for good. */
bool connections_suffice(void);

#endif
