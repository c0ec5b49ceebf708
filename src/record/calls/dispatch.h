/* Records the application's driver calls. Call these with inside_gtrace set. */
#ifndef GTRACE_RECORD_CALLS_DISPATCH_H
#define GTRACE_RECORD_CALLS_DISPATCH_H

#include "record/calls/call.h"
#include "record/stack/site.h"

void dispatch_start(void);

void dispatch_enter(struct thread_locals *self, uint32_t callback_id, const struct api_call *data);
void dispatch_leave(struct thread_locals *self, uint32_t callback_id, const struct api_call *data);

/* The calling thread's call made a graph node. Gives a reference to the call's site. */
struct site *dispatch_node_created(void);

#endif
