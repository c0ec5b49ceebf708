/*
 * Appends frames to one open file, and remembers places at which it can be cut. A log belongs to
 * one thread. Functions that fail set errno.
 */
#ifndef GTRACE_RECORD_WRITER_LOG_H
#define GTRACE_RECORD_WRITER_LOG_H

#include "record/writer/handle.h"
#include "trace/index.h"

/* An encoded block, and what the file has to know about it. */
struct compressed_frame {
    struct buffer bytes;
    enum trace_role role;
    uint64_t events;
    struct trace_trim before; /* all the batches of the run that came before this frame */
    uint32_t incident_kind;
};

/* The state of a log just before a frame was added. */
struct mark {
    struct trace_index index;
    uint64_t events; /* added so far */
    bool starts_segment;
    struct trace_trim before;
};

/* All zeros, with a handle, is an empty file. */
struct log {
    struct handle handle;
    struct trace_index index;
    uint64_t events;
    struct buffer marks; /* of every segment, and of some other frames */
};

/* Closes the file. */
void log_deinit(struct log *log);

size_t log_mark_count(const struct log *log);
const struct mark *log_mark(const struct log *log, size_t number);

/* Adds the frame and its index. After a failure the file is as it was. */
bool log_append(struct log *log, const struct compressed_frame *frame);

/*
 * Adds the frame in place of the newest ones, which needs no free space. Those at `floor` and
 * before it stay. Fails, and changes nothing, if the others do not make enough room.
 */
bool log_overwrite_tail(struct log *log, const struct compressed_frame *frame, uint64_t floor);

/* Empties the file. */
bool log_clear(struct log *log);

/* A copy of the newest part of one log to the end of another, made piece by piece. */
struct log_copy {
    uint64_t from; /* where the part starts in the source: a segment's mark */
    uint64_t to;
    uint64_t done;
};

uint64_t log_copy_left(const struct log_copy *copy, const struct log *source);
bool log_copy_step(struct log_copy *copy, const struct log *source, struct log *target);

/* Copies what is left, and makes the target aware of the frames that it now has. */
bool log_copy_finish(struct log_copy *copy, const struct log *source, struct log *target);

#endif
