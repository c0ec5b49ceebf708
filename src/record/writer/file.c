#include "record/writer/file.h"

#include "record/host/notice.h"
#include "record/writer/claim.h"
#include "record/writer/earlier.h"
#include "support/disk.h"
#include "support/file.h"
#include "trace/writer.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* Trimming starts when the file has this much of the limit, so that the copy fits in the rest. */
enum {
    TRIM_AT_PERCENT = 70,
    KEEP_PERCENT = 25
};

/* Asking a cluster's file system for its free space is slow, so it is not done at every write. */
enum {
    CHECK_SPACE_EVERY = 128 << 10
};

static uint64_t share_of_limit(const struct file *file, uint64_t percent)
{
    return file->limit / 100 * percent;
}

static bool give_up(const char *path)
{
    notice(GTRACE_NOTE_GENERAL,
           "cannot write %s: %s; no trace is kept (GTRACE_OUTPUT names another place)", path,
           strerror(errno));
    return false;
}

/* A device or pipe that the user named is neither written to nor worked around. */
static bool is_special(const struct names *names)
{
    struct stat status;
    if (!names->chosen || stat(names->wanted.text, &status) != 0 || S_ISREG(status.st_mode))
        return false;
    notice(GTRACE_NOTE_GENERAL, "%s is not a regular file; no trace is kept", names->wanted.text);
    return true;
}

bool file_open(struct file *file, const char *pattern, const struct trace_process *process)
{
    if (!names_init(&file->names, pattern, process))
        return give_up(pattern ? pattern : "a trace in the current folder");
    if (is_special(&file->names))
        return false;
    CLEANUP(trace_writer_deinit) struct trace_writer writer = {0};
    struct claim claim;
    if (!trace_write_process(&writer, process, &file->keepsakes.process.bytes) ||
        !make_parent_folders(file->names.wanted.text) || !claim_name(&claim, &file->names, process))
        return give_up(file->names.wanted.text);
    file->path = claim.path;
    file->log.handle = claim.handle;
    file->limit = file->max_size = process->max_size ? process->max_size : UINT64_MAX;
    file->writers = process->world_size ? process->world_size : 1;
    if (!log_append(&file->log, &file->keepsakes.process)) {
        give_up(file->path.text);
        unlink(file->path.text);
        log_deinit(&file->log);
        return false;
    }
    trim_remove_leftover(&file->path);
    if (*claim.kept_failure.text)
        earlier_trim(&claim.kept_failure);
    if (claim.displaced)
        notice(GTRACE_NOTE_GENERAL, "%s is not a trace that can be replaced; writing %s instead",
               file->names.wanted.text, file->path.text);
    return true;
}

/* Empties the file but for what it never loses. All the batches before the frame go. */
static bool start_over(struct file *file, const struct compressed_frame *next)
{
    trim_cancel(&file->trimming);
    file->needs_segment = true;
    file->cannot_trim = false;
    if (log_clear(&file->log) && trim_write_opening(&file->log, &file->keepsakes, &next->before) &&
        trim_write_closing(&file->log, &file->keepsakes))
        return true;
    int error = errno;
    log_clear(&file->log);
    errno = error;
    return false;
}

/* The open descriptor still leads to the deleted file, so its newest segment can be saved. */
static bool rescue(struct file *file, struct log *fresh)
{
    const struct mark *cut = trim_choose(&file->log, 0);
    if (!cut || !trim_write_opening(fresh, &file->keepsakes, &cut->before))
        return false;
    struct log_copy copy = {.from = cut->index.end, .to = fresh->index.end};
    return log_copy_finish(&copy, &file->log, fresh) && trim_write_closing(fresh, &file->keepsakes);
}

static bool move_to_new_file(struct file *file, const struct compressed_frame *next)
{
    struct claim claim;
    if (!claim_name(&claim, &file->names, NULL))
        return false;
    trim_cancel(&file->trimming);
    struct log fresh = {.handle = claim.handle};
    bool rescued = rescue(file, &fresh);
    log_deinit(&file->log);
    file->log = fresh;
    file->path = claim.path;
    notice(GTRACE_NOTE_GENERAL, "the trace was deleted or moved; it continues in %s",
           file->path.text);
    return rescued || start_over(file, next);
}

/* For when the application has closed the descriptor. Nothing is lost, so nothing is said. */
static void reopen(struct file *file)
{
    struct handle *handle = &file->log.handle;
    struct handle again;
    trim_cancel(&file->trimming);
    if (!handle_is_at(handle, file->path.text) || !handle_open(&again, file->path.text, 0))
        return;
    if (again.device == handle->device && again.inode == handle->inode)
        *handle = again;
    else
        handle_close(&again);
}

/* Undoes what the application or the user did to the file since the last write. */
static bool mend(struct file *file, const struct compressed_frame *next)
{
    struct stat status;
    if (!handle_stat(&file->log.handle, &status))
        reopen(file);
    if (!handle_is_at(&file->log.handle, file->path.text) && move_to_new_file(file, next))
        return true;
    /* If its folder was renamed, the file is still good although no name can be had. */
    if (!handle_stat(&file->log.handle, &status) || !status.st_nlink)
        return false;
    handle_lock(&file->log.handle);
    bool shortened = (uint64_t)status.st_size < file->log.index.end;
    if (shortened)
        notice(GTRACE_NOTE_GENERAL, "%s was cut short by someone else; it starts again",
               file->path.text);
    return (file->log.index.end && !shortened) || start_over(file, next);
}

static void finish_trimming(struct file *file)
{
    file->cannot_trim = !trim_finish(&file->trimming, &file->path, &file->log, &file->keepsakes);
}

static void begin_trimming(struct file *file)
{
    const struct mark *cut = trim_choose(&file->log, share_of_limit(file, KEEP_PERCENT));
    bool drops_a_segment = cut && cut->index.segment;
    if (drops_a_segment)
        file->cannot_trim = !trim_begin(&file->trimming, &file->path, cut, &file->keepsakes);
}

/* What the file and its finished copy would take together if both got this much more. */
static uint64_t disk_use(const struct file *file, uint64_t more)
{
    const struct log_copy *copy = &file->trimming.copy;
    uint64_t size = file->log.index.end + more;
    return size + copy->to + (size - copy->from) + file->keepsakes.incident.bytes.size;
}

/* The last try, made where a segment ends, since the file can start over there. */
static bool trim_at_once(struct file *file)
{
    file->cannot_trim = false;
    begin_trimming(file);
    if (file->trimming.active)
        finish_trimming(file);
    return !file->cannot_trim;
}

static void follow_free_space(struct file *file, uint64_t more)
{
    file->unchecked_bytes += more;
    if (file->unchecked_bytes < CHECK_SPACE_EVERY)
        return;
    file->unchecked_bytes = 0;
    uint64_t allowance = disk_allowance(file->log.handle.fd, file->log.index.end, file->writers);
    file->limit = allowance < file->max_size ? allowance : file->max_size;
}

static bool keep_within_limit(struct file *file, const struct compressed_frame *next)
{
    uint64_t more = next->bytes.size + GTRACE_INDEX_SIZE;
    follow_free_space(file, more);
    if (file->log.index.end + more <= share_of_limit(file, TRIM_AT_PERCENT))
        return true;
    if (file->limit < file->max_size)
        notice(GTRACE_NOTE_GENERAL, "the disk is nearly full, so %s keeps only its latest events",
               file->path.text);
    if (!file->trimming.active && !file->cannot_trim)
        begin_trimming(file);
    if (file->trimming.active && disk_use(file, more) > file->limit)
        finish_trimming(file);
    if (file->cannot_trim)
        return next->role != TRACE_ROLE_SEGMENT_START || trim_at_once(file) ||
               start_over(file, next);
    if (file->log.index.end + more > file->max_size)
        notice(GTRACE_NOTE_GENERAL,
               "GTRACE_MAX_SIZE is too small for what a trace must keep, so the trace is larger");
    return true;
}

static bool prepare(struct file *file, const struct compressed_frame *next)
{
    return mend(file, next) && keep_within_limit(file, next);
}

/* The application may close the descriptor between the check and the write. */
static bool append(struct file *file, const struct compressed_frame *frame)
{
    return log_append(&file->log, frame) ||
           (errno == EBADF && mend(file, frame) && log_append(&file->log, frame));
}

static bool report_loss(struct file *file)
{
    if (!file->told_of_loss)
        notice(GTRACE_NOTE_GENERAL, "cannot write %s: %s; events are lost until that changes",
               file->path.text, strerror(errno));
    file->told_of_loss = true;
    return false;
}

bool file_add_batch(struct file *file, const struct compressed_frame *frame)
{
    bool ready = prepare(file, frame) || report_loss(file);
    bool readable = frame->role == TRACE_ROLE_SEGMENT_START || !file->needs_segment;
    bool written = ready && readable && (append(file, frame) || report_loss(file));
    file->needs_segment = !written;
    file->lost_events += written ? 0 : frame->events;
    return written;
}

/* Makes room at the cost of the newest frames if it has to. */
static bool insist(struct file *file, const struct compressed_frame *frame, bool spare_incident)
{
    if (!prepare(file, frame))
        return report_loss(file);
    if (append(file, frame))
        return true;
    report_loss(file);
    trim_cancel(&file->trimming);
    if (append(file, frame))
        return true;
    uint64_t events = file->log.events;
    bool written =
        log_overwrite_tail(&file->log, frame, spare_incident ? file->log.index.incident : 0);
    file->lost_events += events - file->log.events;
    file->needs_segment |= written;
    return written;
}

bool file_add_incident(struct file *file, struct compressed_frame *frame)
{
    /* A fuller account of the same failure is not worth risking the one that is safe. */
    struct compressed_frame *kept = &file->keepsakes.incident;
    bool repeats = kept->incident_kind == frame->incident_kind && kept->role == frame->role;
    if (!insist(file, frame, repeats))
        return repeats && file->log.index.incident;
    buffer_deinit(&kept->bytes);
    *kept = *frame;
    frame->bytes = (struct buffer){0};
    return true;
}

bool file_add_last_word(struct file *file, const struct compressed_frame *frame)
{
    return insist(file, frame, true);
}

bool file_is_trimming(const struct file *file)
{
    return file->trimming.active;
}

void file_trim_step(struct file *file)
{
    if (log_copy_left(&file->trimming.copy, &file->log))
        file->cannot_trim = !trim_step(&file->trimming, &file->log);
    else
        finish_trimming(file);
}

void file_abandon(struct file *file)
{
    handle_close(&file->log.handle);
    handle_close(&file->trimming.target.handle);
}
