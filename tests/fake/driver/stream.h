/* Streams: the order in which tasks follow each other. */
#ifndef GTRACE_FAKE_DRIVER_STREAM_H
#define GTRACE_FAKE_DRIVER_STREAM_H

#include "gpu.h"

/* Never freed: the next stream to be created takes the handle of the last one destroyed. */
struct CUstream_st {
    uint32_t id; /* 0 while it is destroyed */
    CUcontext context;
    unsigned flags;
    struct task *tail;
    struct task *last_kernel; /* if only events have followed it */
    uint64_t queued;
    struct capture *capture;
    struct list captured_tail; /* the nodes that the next captured one follows */
};

CUstream stream_create(CUcontext context, unsigned flags);
void stream_destroy(CUstream stream);

/* Turns the current call's handle into a stream, and fails if that stream's context has. */
CUresult stream_resolve(CUstream *stream);

/* The same for a call that orders work, which a capture may forbid. */
CUresult stream_resolve_for_work(CUstream *stream);

/* Makes the task follow all that new work in the stream has to. */
void stream_order(CUstream stream, struct task *task);

/* Submits the task as the stream's last, and takes over the caller's reference. */
void stream_append(CUstream stream, struct task *task);

/* Adds a task that does nothing but follow the stream and the other task, which may be NULL. */
void stream_append_join(CUstream stream, struct task *other);

/* A wait for an event. That is ordered with other streams only on the legacy stream. */
void stream_append_wait(CUstream stream, struct task *awaited);

/* Blocks while the stream's queue is full. */
CUresult stream_wait_for_room(CUstream stream);

/* Enqueues or captures the action on the current call's handle. */
CUresult stream_submit(CUstream handle, const struct action *action);

/* The same, and blocks until it has run. */
CUresult stream_run(CUstream handle, const struct action *action);

#endif
