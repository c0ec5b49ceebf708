#include "record/writer/trim.h"

#include "trace/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <unistd.h>

const struct mark *trim_choose(const struct log *log, uint64_t size)
{
    const struct mark *chosen = NULL;
    for (size_t number = log_mark_count(log); number-- > 0;) {
        const struct mark *mark = log_mark(log, number);
        if (mark->starts_segment && (!chosen || log->index.end - mark->index.end <= size))
            chosen = mark;
    }
    return chosen;
}

bool trim_write_opening(struct log *log, const struct keepsakes *keepsakes,
                        const struct trace_trim *trim)
{
    if (!log_append(log, &keepsakes->process))
        return false;
    if (!trim->until_ns && !trim->events)
        return true;
    CLEANUP(trace_writer_deinit) struct trace_writer writer = {0};
    struct compressed_frame frame = {0};
    bool written = trace_write_trim(&writer, trim, &frame.bytes) && log_append(log, &frame);
    buffer_deinit(&frame.bytes);
    return written;
}

bool trim_write_closing(struct log *log, const struct keepsakes *keepsakes)
{
    return log->index.incident || !keepsakes->incident.bytes.size ||
           log_append(log, &keepsakes->incident);
}

static bool name_temporary(struct path *temporary, const struct path *path)
{
    return path_format(temporary, "%s.trimming", path->text);
}

void trim_remove_leftover(const struct path *path)
{
    struct path temporary;
    if (name_temporary(&temporary, path))
        unlink(temporary.text);
}

void trim_cancel(struct trimming *trimming)
{
    int error = errno;
    if (trimming->active && handle_is_at(&trimming->target.handle, trimming->temporary.text))
        unlink(trimming->temporary.text);
    log_deinit(&trimming->target);
    trimming->active = false;
    errno = error;
}

static bool cancel_unless(struct trimming *trimming, bool succeeded)
{
    if (!succeeded)
        trim_cancel(trimming);
    return succeeded;
}

/* A nameless file leaves nothing behind when the process is killed. */
static bool open_target(struct trimming *trimming, const struct path *path)
{
    struct handle *handle = &trimming->target.handle;
    struct path folder = *path;
    if (!name_temporary(&trimming->temporary, path))
        return false;
    trimming->named = access("/proc/thread-self/fd", X_OK) != 0 ||
                      !handle_open(handle, dirname(folder.text), O_TMPFILE);
    return !trimming->named || handle_open(handle, trimming->temporary.text, O_CREAT | O_EXCL);
}

bool trim_begin(struct trimming *trimming, const struct path *path, const struct mark *cut,
                const struct keepsakes *keepsakes)
{
    trimming->active = open_target(trimming, path);
    bool begun = trimming->active && trim_write_opening(&trimming->target, keepsakes, &cut->before);
    trimming->copy = (struct log_copy){.from = cut->index.end, .to = trimming->target.index.end};
    return cancel_unless(trimming, begun);
}

bool trim_step(struct trimming *trimming, const struct log *log)
{
    return cancel_unless(trimming, log_copy_step(&trimming->copy, log, &trimming->target));
}

static bool take_name(struct trimming *trimming, const struct path *path, const struct log *log)
{
    handle_lock(&trimming->target.handle);
    if (!trimming->named && !handle_link(&trimming->target.handle, trimming->temporary.text))
        return false;
    errno = ESTALE;
    return handle_is_at(&log->handle, path->text) &&
           rename(trimming->temporary.text, path->text) == 0;
}

bool trim_finish(struct trimming *trimming, const struct path *path, struct log *log,
                 const struct keepsakes *keepsakes)
{
    struct log *target = &trimming->target;
    if (!cancel_unless(trimming, log_copy_finish(&trimming->copy, log, target) &&
                                     trim_write_closing(target, keepsakes) &&
                                     take_name(trimming, path, log)))
        return false;
    log_deinit(log);
    *log = *target;
    *target = (struct log){0};
    trimming->active = false;
    return true;
}
