#include "record/writer/log.h"

#include <errno.h>

enum {
    COPY_STEP = 256 * 1024,
    LEAST_MARK_SPACING = 1024,
    MARKS_PER_DOUBLING = 64
};

void log_deinit(struct log *log)
{
    handle_close(&log->handle);
    buffer_deinit(&log->marks);
    *log = (struct log){0};
}

size_t log_mark_count(const struct log *log)
{
    return log->marks.size / sizeof(struct mark);
}

const struct mark *log_mark(const struct log *log, size_t number)
{
    return (const struct mark *)log->marks.data + number;
}

static bool deserves_mark(const struct log *log, const struct compressed_frame *frame)
{
    size_t count = log_mark_count(log);
    if (frame->role == TRACE_ROLE_SEGMENT_START || !count)
        return frame->role != TRACE_ROLE_OTHER;
    uint64_t gap = log->index.end - log_mark(log, count - 1)->index.end;
    return gap >= LEAST_MARK_SPACING && gap >= log->index.end / MARKS_PER_DOUBLING;
}

/* One write, so that a reader or a kill seldom finds a frame without its index. */
static bool write_frame(struct log *log, const struct compressed_frame *frame)
{
    struct trace_index index = log->index;
    uint8_t trailer[GTRACE_INDEX_SIZE];
    trace_index_append(&index, frame->role, frame->bytes.size, trailer);
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    buffer_append(&bytes, frame->bytes.data, frame->bytes.size);
    buffer_append(&bytes, trailer, sizeof(trailer));
    if (bytes.failed || !handle_write(&log->handle, bytes.data, bytes.size, log->index.end))
        return false;
    if (deserves_mark(log, frame)) {
        struct mark mark = {log->index, log->events, frame->role == TRACE_ROLE_SEGMENT_START,
                            frame->before};
        buffer_append(&log->marks, &mark, sizeof(mark));
    }
    log->index = index;
    log->events += frame->events;
    return true;
}

static void drop_excess(struct log *log)
{
    int error = errno;
    handle_truncate(&log->handle, log->index.end);
    errno = error;
}

bool log_append(struct log *log, const struct compressed_frame *frame)
{
    if (write_frame(log, frame))
        return true;
    drop_excess(log);
    return false;
}

bool log_overwrite_tail(struct log *log, const struct compressed_frame *frame, uint64_t floor)
{
    for (size_t number = log_mark_count(log); number-- > 0;) {
        struct mark mark = *log_mark(log, number);
        if (mark.index.end <= floor)
            break;
        if (log->index.end - mark.index.end < frame->bytes.size + GTRACE_INDEX_SIZE)
            continue;
        log->index = mark.index;
        log->events = mark.events;
        log->marks.size = number * sizeof(mark);
        /* A copy-on-write file system has room only once the old frames are gone. */
        bool written = write_frame(log, frame);
        drop_excess(log);
        return written || log_append(log, frame);
    }
    errno = ENOSPC;
    return false;
}

bool log_clear(struct log *log)
{
    log->index = (struct trace_index){0};
    log->events = 0;
    buffer_clear(&log->marks);
    return handle_truncate(&log->handle, 0);
}

uint64_t log_copy_left(const struct log_copy *copy, const struct log *source)
{
    return source->index.end - copy->from - copy->done;
}

bool log_copy_step(struct log_copy *copy, const struct log *source, struct log *target)
{
    uint64_t left = log_copy_left(copy, source);
    size_t size = left < COPY_STEP ? left : COPY_STEP;
    CLEANUP(buffer_deinit) struct buffer piece = {0};
    if (!buffer_reserve(&piece, size) ||
        !handle_read(&source->handle, piece.data, size, copy->from + copy->done) ||
        !handle_write(&target->handle, piece.data, size, copy->to + copy->done))
        return false;
    copy->done += size;
    return true;
}

/* Indexes hold distances, so those inside the part stay true when it moves. */
static struct trace_index moved_index(const struct log_copy *copy, struct trace_index index)
{
    uint64_t *offsets[] = {&index.end, &index.segment, &index.batch, &index.incident};
    for (size_t i = 0; i < COUNT_OF(offsets); i++)
        *offsets[i] = *offsets[i] >= copy->from ? *offsets[i] - copy->from + copy->to : 0;
    index.failure &= index.incident != 0;
    return index;
}

bool log_copy_finish(struct log_copy *copy, const struct log *source, struct log *target)
{
    while (log_copy_left(copy, source)) {
        if (!log_copy_step(copy, source, target))
            return false;
    }
    for (size_t number = 0; number < log_mark_count(source); number++) {
        struct mark mark = *log_mark(source, number);
        if (mark.index.end >= copy->from) {
            mark.index = moved_index(copy, mark.index);
            buffer_append(&target->marks, &mark, sizeof(mark));
        }
    }
    target->index = moved_index(copy, source->index);
    target->events = source->events;
    return true;
}
