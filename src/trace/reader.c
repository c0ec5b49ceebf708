#include "trace/reader.h"

#include "support/file.h"
#include "trace/liveness.h"
#include "trace/redact.h"
#include "trace/segment.h"
#include "trace/spool.h"
#include "trace/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

enum {
    PROCESS_MEMORY_LIMIT = 16 << 20,
    INCIDENT_MEMORY_LIMIT = 128 << 20,
    QUICK_CHECK_SIZE = 8 << 20,
};

struct trace_reader {
    int fd;
    struct trace_file file;
    struct trace_index index;
    struct arena process_arena, incident_arena;
    struct trace_process process;
    struct trace_status status;
    struct trace_incident incident;
    bool status_known, incident_known, has_incident;

    struct block_walk walk; /* of the readings */
    uint64_t walk_start;
    struct segment segment;
};

PRINTF_LIKE(3, 4)
static bool refuse(struct trace_refusal *refusal, enum trace_refusal_cause cause,
                   const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    refusal->cause = cause;
    vsnprintf(refusal->text, sizeof(refusal->text), format, arguments);
    va_end(arguments);
    return false;
}

static bool refuse_for_errno(struct trace_refusal *refusal, const char *doing)
{
    if (errno == ENOENT && !doing)
        return refuse(refusal, TRACE_MISSING, "no such file");
    return refuse(refusal, TRACE_UNREADABLE, "cannot %s: %s", doing ? doing : "read it",
                  strerror(errno));
}

/* Takes the descriptor over. */
static bool attach(struct trace_reader *reader, int fd, struct trace_refusal *refusal)
{
    source_deinit(&reader->file.source);
    if (reader->fd >= 0)
        close(reader->fd);
    reader->fd = fd;
    struct stat status;
    if (fstat(fd, &status) != 0 || !source_init(&reader->file.source, fd, (uint64_t)status.st_size))
        return refuse_for_errno(refusal, NULL);
    reader->file.condition.size = (uint64_t)status.st_size;
    return status.st_size || refuse(refusal, TRACE_EMPTY, "the file is empty");
}

static bool attach_input(struct trace_reader *reader, int fd, struct trace_refusal *refusal)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return refuse_for_errno(refusal, NULL);
    if (S_ISDIR(status.st_mode))
        return refuse(refusal, TRACE_UNREADABLE, "it is a folder, not a trace");
    if (isatty(fd))
        return refuse(refusal, TRACE_UNREADABLE, "it is a terminal; name a trace or pipe one in");
    bool regular = S_ISREG(status.st_mode);
    int own = regular ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : spool_pipe(fd);
    if (own < 0)
        return refuse_for_errno(refusal, regular ? NULL : "copy it to a temporary file");
    return attach(reader, own, refusal);
}

static bool attach_unpacked(struct trace_reader *reader, struct trace_refusal *refusal)
{
    int unpacked = spool_unpacked(reader->fd, reader->file.source.size);
    if (unpacked >= 0)
        return attach(reader, unpacked, refusal);
    if (errno == EFBIG)
        return refuse(refusal, TRACE_DAMAGED, "it unpacks to far more than any trace does");
    return refuse_for_errno(refusal, "unpack it to a temporary file");
}

bool trace_may_be_at(const char *path)
{
    CLEANUP(regular_file_close) struct regular_file file = regular_file_open(path);
    uint8_t magic[4];
    /* The files of /proc have no size, and reading some of them has effects. */
    if (!file.status.st_size || !regular_file_read(&file, 0, magic, sizeof(magic)))
        return false;
    struct cursor cursor = cursor_over(magic, sizeof(magic));
    return memcmp(magic, GTRACE_BLOCK_MAGIC, sizeof(magic)) == 0 ||
           cursor_fixed(&cursor, sizeof(magic)) == ZSTD_MAGICNUMBER;
}

/* Decides from the first block whether this is a trace at all. */
static bool recognize(struct trace_reader *reader, struct trace_refusal *refusal)
{
    struct source *source = &reader->file.source;
    CLEANUP(block_deinit) struct trace_block block = {.budget = source_budget(source)};
    if (source_read(source, 0, &block))
        return true;
    if (source->read_error)
        return refuse(refusal, TRACE_UNREADABLE, "cannot read it: %s",
                      strerror(source->read_error));
    if (block.state == BLOCK_TOO_NEW)
        return refuse(refusal, TRACE_TOO_NEW,
                      "its format, version %u, is too new for this gtrace, which reads version %d; "
                      "upgrade gtrace",
                      block.header.version, GTRACE_FORMAT_VERSION);
    struct trace_index index;
    if (source_last_index(source, GTRACE_INDEX_SIZE, &index))
        return true;
    if (block.state == BLOCK_OVERRUN)
        return attach_unpacked(reader, refusal);
    if (block.state == BLOCK_FOREIGN || source->size < GTRACE_BLOCK_MAGIC_SIZE)
        return refuse(
            refusal, TRACE_FOREIGN,
            "it is not a gtrace trace. If it is a compressed or archived one, unpack it first");
    return true;
}

static bool read_opening_blocks(struct trace_reader *reader, struct trace_refusal *refusal)
{
    struct trace_condition *condition = &reader->file.condition;
    CLEANUP(walk_deinit) struct block_walk walk = walk_from(&reader->file, 0);
    bool found = walk_next(&walk);
    if (!found && !condition->damaged_places)
        return refuse(refusal, TRACE_DAMAGED, "it is cut off before the end of its first block");
    if (!found)
        return refuse(refusal, TRACE_DAMAGED, "it is damaged, or is not a gtrace trace: %s",
                      condition->first_damage);
    bool is_process = walk.block.header.kind == GTRACE_BLOCK_PROCESS;
    condition->process_lost = !is_process || !walk_decode(&walk, &process_schema, &reader->process,
                                                          &reader->process_arena);
    trace_redact_process(&reader->process, &reader->process_arena);
    if ((!is_process || walk_next(&walk)) && walk.block.header.kind == GTRACE_BLOCK_TRIM)
        walk_decode(&walk, &trim_schema, &condition->trim, NULL);
    return true;
}

/* Notes in the index the blocks from this offset to the end of the file. */
static void index_from(struct trace_reader *reader, uint64_t offset, struct trace_index *index)
{
    CLEANUP(walk_deinit) struct block_walk walk = walk_from(&reader->file, offset);
    walk_index(&walk, index);
    reader->file.condition.checked |= offset == 0;
    reader->file.condition.incident_lost |= walk.met_lost_incident;
}

static bool load(struct trace_reader *reader, int fd, struct trace_refusal *refusal)
{
    if (!attach_input(reader, fd, refusal) || !recognize(reader, refusal) ||
        !read_opening_blocks(reader, refusal))
        return false;
    source_last_index(&reader->file.source, GTRACE_MAX_BLOCK_SIZE, &reader->index);
    index_from(reader, reader->index.end, &reader->index);
    reader->file.condition.live = trace_is_live(reader->fd, &reader->process);
    reader->walk = walk_from(&reader->file, 0);
    return true;
}

struct trace_reader *trace_reader_open_fd(int fd, struct trace_refusal *refusal)
{
    struct trace_reader *reader = calloc(1, sizeof(*reader));
    if (!reader) {
        refuse_for_errno(refusal, NULL);
        return NULL;
    }
    reader->fd = -1;
    reader->process_arena.limit = PROCESS_MEMORY_LIMIT;
    reader->incident_arena.limit = INCIDENT_MEMORY_LIMIT;
    if (load(reader, fd, refusal))
        return reader;
    trace_reader_close(reader);
    return NULL;
}

struct trace_reader *trace_reader_open(const char *path, struct trace_refusal *refusal)
{
    if (strcmp(path, "-") == 0)
        return trace_reader_open_fd(STDIN_FILENO, refusal);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0) {
        refuse_for_errno(refusal, NULL);
        return NULL;
    }
    struct trace_reader *reader = trace_reader_open_fd(fd, refusal);
    close(fd);
    return reader;
}

void trace_reader_release(struct trace_reader *reader)
{
    segment_deinit(&reader->segment);
    walk_deinit(&reader->walk);
    map_deinit(&reader->file.damage_ends);
    source_deinit(&reader->file.source);
    if (reader->fd >= 0)
        close(reader->fd);
    reader->fd = -1;
    reader->index = (struct trace_index){0};
}

void trace_reader_close(struct trace_reader *reader)
{
    if (!reader)
        return;
    trace_reader_release(reader);
    arena_deinit(&reader->process_arena);
    arena_deinit(&reader->incident_arena);
    free(reader);
}

void trace_reader_cleanup(struct trace_reader **reader)
{
    trace_reader_close(*reader);
}

const struct trace_process *trace_reader_process(const struct trace_reader *reader)
{
    return &reader->process;
}

const struct trace_condition *trace_reader_condition(const struct trace_reader *reader)
{
    return &reader->file.condition;
}

/* For when the index led to damage, or bytes were lost or added: finds the blocks that are left. */
static void rebuild_index(struct trace_reader *reader)
{
    struct trace_index found = {0};
    index_from(reader, 0, &found);
    if (reader->index.incident && reader->index.incident != found.incident &&
        reader->file.last_damage_offset >= found.incident)
        reader->file.condition.incident_lost = true;
    reader->index = found;
}

static bool read_block_at(struct block_walk *walk, uint64_t offset, enum gtrace_block kind)
{
    return offset && source_read(&walk->file->source, offset, &walk->block) &&
           walk->block.header.kind == kind;
}

/* Reads the block at one of the index's offsets, or else the last intact one of its sort. */
static bool read_indexed(struct trace_reader *reader, struct block_walk *walk,
                         const uint64_t *offset, enum gtrace_block kind)
{
    if (!*offset)
        return false;
    if (read_block_at(walk, *offset, kind))
        return true;
    rebuild_index(reader);
    return read_block_at(walk, *offset, kind);
}

const struct trace_status *trace_reader_status(struct trace_reader *reader)
{
    CLEANUP(walk_deinit) struct block_walk walk = walk_from(&reader->file, 0);
    struct trace_batch head;
    if (!reader->status_known &&
        read_indexed(reader, &walk, &reader->index.batch, GTRACE_BLOCK_BATCH) &&
        walk_decode(&walk, &batch_head_schema, &head, NULL))
        reader->status = head.status;
    reader->status_known = true;
    return &reader->status;
}

const struct trace_incident *trace_reader_incident(struct trace_reader *reader)
{
    CLEANUP(walk_deinit) struct block_walk walk = walk_from(&reader->file, 0);
    if (!reader->incident_known &&
        read_indexed(reader, &walk, &reader->index.incident, GTRACE_BLOCK_INCIDENT)) {
        reader->has_incident =
            walk_decode(&walk, &incident_schema, &reader->incident, &reader->incident_arena);
        reader->file.condition.incident_lost |= !reader->has_incident;
        trace_redact_sources(&reader->incident.dictionary, &reader->incident_arena);
    }
    reader->incident_known = true;
    return reader->has_incident ? &reader->incident : NULL;
}

bool trace_reader_holds_failure(const struct trace_reader *reader)
{
    return reader->index.failure || reader->file.condition.incident_lost;
}

void trace_reader_seek(struct trace_reader *reader, enum trace_start start)
{
    CLEANUP(walk_deinit) struct block_walk probe = walk_from(&reader->file, 0);
    bool found = start != TRACE_FROM_START &&
                 read_indexed(reader, &probe, &reader->index.segment, GTRACE_BLOCK_BATCH);
    reader->walk_start = found ? reader->index.segment : 0;
    struct trace_index earlier;
    if (found && start == TRACE_FROM_LAST_TWO_SEGMENTS &&
        source_index_before(&reader->file.source, reader->walk_start, &earlier) &&
        earlier.segment != TRACE_OFFSET_GONE &&
        read_block_at(&probe, earlier.segment, GTRACE_BLOCK_BATCH))
        reader->walk_start = earlier.segment;
    walk_deinit(&reader->walk);
    reader->walk = walk_from(&reader->file, reader->walk_start);
    reader->segment.begun = false;
}

const struct trace_reading *trace_reader_next(struct trace_reader *reader)
{
    struct block_walk *walk = &reader->walk;
    while (walk_next(walk)) {
        if (walk->block.header.kind != GTRACE_BLOCK_BATCH)
            continue;
        struct cursor payload = block_payload(&walk->block);
        block_spend(&walk->block, segment_add(&reader->segment, &payload));
        if (!payload.error) {
            reader->segment.reading.after_damage = walk->met_damage;
            walk->met_damage = false;
            return &reader->segment.reading;
        }
        walk_reject(walk, &payload);
    }
    reader->file.condition.checked |= reader->fd >= 0 && reader->walk_start == 0;
    return NULL;
}

bool trace_reader_find_cut(struct trace_reader *reader, struct trace_cut *cut)
{
    const struct trace_condition *condition = &reader->file.condition;
    trace_reader_seek(reader, TRACE_FROM_LAST_TWO_SEGMENTS);
    CLEANUP(walk_deinit) struct block_walk walk = walk_from(&reader->file, 0);
    struct trace_index earlier;
    struct trace_batch last_dropped;
    if (!source_index_before(&reader->file.source, reader->walk_start, &earlier) ||
        !read_block_at(&walk, earlier.batch, GTRACE_BLOCK_BATCH) ||
        !walk_decode(&walk, &batch_head_schema, &last_dropped, NULL))
        return false;
    const struct trace_reading *first_kept = trace_reader_next(reader);
    if (!first_kept || condition->damaged_places || reader->index.end != condition->size)
        return false;
    *cut = (struct trace_cut){
        .offset = reader->walk_start,
        .before = {.events = first_kept->batch->checkpoint.events_before,
                   .until_ns = last_dropped.status.time_ns,
                   .bytes = condition->trim.bytes + reader->walk_start},
        .last_index = reader->index,
    };
    return true;
}

double trace_reader_progress(const struct trace_reader *reader)
{
    uint64_t size = reader->file.source.size;
    if (reader->walk.block.end >= size)
        return 1;
    return (double)(reader->walk.block.end - reader->walk_start) /
           (double)(size - reader->walk_start);
}

void trace_reader_check(struct trace_reader *reader)
{
    if (reader->fd >= 0 && !reader->file.condition.checked &&
        reader->file.source.size <= QUICK_CHECK_SIZE)
        rebuild_index(reader);
}
