#include "record/writer/output.h"

#include "record/host/notice.h"
#include "record/host/own_thread.h"
#include "record/host/settings.h"
#include "record/writer/file.h"
#include "record/writer/process.h"
#include "support/clock.h"
#include "trace/writer.h"

#include "record/host/locks.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    QUEUE_LIMIT = 8 << 20,
    START_TIMEOUT_MS = 1000,
    SEGMENTS_IN_LIMIT = 12, /* so that trimming finds a place to cut near the one it wants */
};

enum state {
    STATE_OFF,
    STATE_STARTING,
    STATE_RUNNING
};

struct item {
    struct item *next;
    struct compressed_frame frame;
    struct trace_status status;
    uint64_t lost_when_queued;
};

/* Written before the disk thread starts, and then its own. */
static struct arena process_arena;
static struct trace_process process;
static struct file file;

/* Read without the lock, which a forked child may have inherited locked. */
static _Atomic enum state state;
static const char *_Atomic path;
static atomic_uint_fast64_t lost_events;
static atomic_uint_fast64_t size_limit = UINT64_MAX;

static struct mutex lock = MUTEX_INIT(RANK_OUTPUT);
static pthread_cond_t changed;
static struct {
    struct item *first, **last;
    size_t bytes;
    struct item *incident; /* only the latest is worth writing */
    uint64_t batches_queued, batches_done;
    uint64_t incidents_queued, incidents_done;
    size_t segment_starts;    /* in the queue, or being written */
    uint64_t segment_bytes;   /* queued since the latest segment's first batch */
    struct trace_trim passed; /* all the batches so far */
    bool dropped_batch;       /* since the latest segment began */
    bool file_needs_segment;
    bool batch_failed, incident_failed; /* the latest of each */
} queue = {.last = &queue.first};

static void item_free(struct item *item)
{
    if (item)
        buffer_deinit(&item->frame.bytes);
    free(item);
}

static size_t item_size(const struct item *item)
{
    return sizeof(*item) + item->frame.bytes.capacity;
}

/* Earlier paths stay allocated, since callers may still hold them. */
static void publish_file(void)
{
    size_limit = file.limit;
    if (!path || strcmp(path, file.path.text) != 0)
        path = arena_strdup(&process_arena, file.path.text);
}

/* When the last batch does not fit, a small one still says that the run ended, and what it lost. */
static void write_last_word(const struct item *item)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    CLEANUP(trace_writer_deinit) struct trace_writer writer = {0};
    struct trace_batch batch = {.status = item->status};
    notice_export(&batch, &arena, 0);
    /* Making room for it may cost events, and then it is written again to count those too. */
    for (int attempt = 0; attempt < 2; attempt++) {
        uint64_t lost_before = file.lost_events;
        batch.status.counts.lost = item->status.counts.lost + lost_events - item->lost_when_queued;
        struct compressed_frame frame = {.role = TRACE_ROLE_BATCH, .before = item->frame.before};
        if (trace_write_batch(&writer, &batch, &frame.bytes))
            file_add_last_word(&file, &frame);
        buffer_deinit(&frame.bytes);
        lost_events += file.lost_events - lost_before;
        if (file.lost_events == lost_before)
            break;
    }
}

static bool is_incident(const struct item *item)
{
    return item->frame.role == TRACE_ROLE_FAILURE || item->frame.role == TRACE_ROLE_NO_FAILURE;
}

static bool write_item(struct item *item)
{
    uint64_t lost_before = file.lost_events;
    bool written = is_incident(item) ? file_add_incident(&file, &item->frame)
                                     : file_add_batch(&file, &item->frame);
    lost_events += file.lost_events - lost_before;
    if (item->status.ended && (!written || lost_events != item->lost_when_queued))
        write_last_word(item);
    if (item->status.ended)
        trim_cancel(&file.trimming);
    publish_file();
    return written;
}

/* NULL if nothing is queued and the caller has other work. */
static struct item *take_item(bool may_wait, uint64_t *incidents_queued)
{
    HOLD(&lock);
    while (may_wait && !queue.incident && !queue.first)
        pthread_cond_wait(&changed, &lock.raw);
    *incidents_queued = queue.incidents_queued;
    struct item *item = queue.incident;
    queue.incident = NULL;
    if (!item && (item = queue.first)) {
        queue.first = item->next;
        queue.last = queue.first ? queue.last : &queue.first;
    }
    return item;
}

static void finish_item(struct item *item, bool written, uint64_t incidents_queued)
{
    HOLD(&lock);
    if (is_incident(item)) {
        queue.incidents_done = incidents_queued;
        queue.incident_failed = !written;
    } else {
        queue.batches_done++;
        queue.batch_failed = !written;
        queue.bytes -= item_size(item);
        queue.segment_starts -= item->frame.role == TRACE_ROLE_SEGMENT_START;
    }
    queue.file_needs_segment = file.needs_segment;
    item_free(item);
    pthread_cond_broadcast(&changed);
}

static bool open_file(void)
{
    bool opened = file_open(&file, settings.output, &process);
    if (opened)
        publish_file();
    HOLD(&lock);
    state = opened ? STATE_RUNNING : STATE_OFF;
    pthread_cond_broadcast(&changed);
    return opened;
}

static void run_disk_thread(void)
{
    pthread_detach(pthread_self());
    if (!open_file())
        return;
    for (;;) {
        uint64_t incidents_queued;
        struct item *item = take_item(!file_is_trimming(&file), &incidents_queued);
        if (item)
            finish_item(item, write_item(item), incidents_queued);
        else
            file_trim_step(&file);
    }
}

/* The caller holds the lock. False once the deadline has passed. */
static bool wait_for_change(uint64_t deadline_ns)
{
    struct timespec deadline = clock_deadline(CLOCK_MONOTONIC, deadline_ns);
    return pthread_cond_timedwait(&changed, &lock.raw, &deadline) != ETIMEDOUT;
}

void output_start(void)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    process_describe(&process, &process_arena);

    state = STATE_STARTING;
    pthread_t thread;
    if (!own_thread_start(&thread, "gtrace-disk", run_disk_thread)) {
        state = STATE_OFF;
        notice(GTRACE_NOTE_GENERAL, "cannot start a thread to write with; no trace is kept");
        return;
    }
    uint64_t deadline_ns = clock_now() + START_TIMEOUT_MS * NS_PER_MS;
    HOLD(&lock);
    while (state == STATE_STARTING && wait_for_change(deadline_ns))
        ;
}

const char *output_path(void)
{
    return state == STATE_OFF ? NULL : path;
}

/* Gives NULL, and frees the item, unless it was encoded. Frames wait with no room to spare. */
static struct item *keep_if_encoded(struct item *item, bool encoded)
{
    if (!encoded) {
        item_free(item);
        return NULL;
    }
    struct buffer *bytes = &item->frame.bytes;
    uint8_t *fitted = realloc(bytes->data, bytes->size);
    if (fitted)
        *bytes = (struct buffer){fitted, bytes->size, bytes->size, false};
    return item;
}

static struct item *encode_batch(const struct trace_batch *batch)
{
    static struct mutex writer_lock = MUTEX_INIT(RANK_ENCODER);
    static struct trace_writer writer;
    struct item *item = calloc(1, sizeof(*item));
    if (!item)
        return NULL;
    item->frame =
        (struct compressed_frame){.role = trace_batch_role(batch), .events = batch->events.count};
    item->status = batch->status;
    item->lost_when_queued = lost_events;
    HOLD(&writer_lock);
    return keep_if_encoded(item, trace_write_batch(&writer, batch, &item->frame.bytes));
}

/* The last batch is always let in. The rest of a segment that has lost a batch never is. */
static bool has_place(const struct trace_batch *batch)
{
    return batch->status.ended ||
           (queue.bytes < QUEUE_LIMIT && (batch->starts_segment || !queue.dropped_batch));
}

static bool enqueue_batch(struct item *item, const struct trace_batch *batch)
{
    HOLD(&lock);
    struct trace_trim before = queue.passed;
    queue.passed.events += batch->events.count;
    queue.passed.until_ns = batch->status.time_ns;
    queue.dropped_batch = !item || !has_place(batch);
    if (queue.dropped_batch)
        return false;
    item->frame.before = before;
    queue.passed.bytes += item->frame.bytes.size + GTRACE_INDEX_SIZE;
    queue.segment_bytes += item->frame.bytes.size + GTRACE_INDEX_SIZE;
    if (batch->starts_segment) {
        queue.segment_bytes = 0;
        queue.segment_starts++;
    }
    *queue.last = item;
    queue.last = &item->next;
    queue.bytes += item_size(item);
    queue.batches_queued++;
    pthread_cond_broadcast(&changed);
    return true;
}

static void report_slow_disk(void)
{
    notice(GTRACE_NOTE_GENERAL, "the disk is not keeping up with the trace; events may be lost");
}

bool output_add_batch(const struct trace_batch *batch)
{
    if (state != STATE_OFF) {
        struct item *item = encode_batch(batch);
        if (enqueue_batch(item, batch))
            return true;
        if (item)
            report_slow_disk();
        else
            notice(GTRACE_NOTE_GENERAL, "there was too much to encode; events are lost");
        item_free(item);
    }
    lost_events += batch->events.count;
    return false;
}

void output_add_incident(const struct trace_incident *incident)
{
    if (state == STATE_OFF)
        return;
    /* A writer of its own, so that it never waits for a batch to be compressed. */
    CLEANUP(trace_writer_deinit) struct trace_writer writer = {0};
    struct item *item = calloc(1, sizeof(*item));
    item =
        keep_if_encoded(item, item && trace_write_incident(&writer, incident, &item->frame.bytes));
    if (!item)
        notice(GTRACE_NOTE_GENERAL, "the failure was too large to encode, and is not in the trace");
    HOLD(&lock);
    if (!item) {
        queue.incident_failed = true;
        return;
    }
    item->frame.role = trace_incident_role(incident);
    item->frame.incident_kind = incident->kind;
    item->frame.before = queue.passed;
    queue.segment_bytes += item->frame.bytes.size;
    item_free(queue.incident);
    queue.incident = item;
    queue.incidents_queued++;
    pthread_cond_broadcast(&changed);
}

bool output_wants_segment(void)
{
    if (state == STATE_OFF)
        return false;
    HOLD(&lock);
    bool broken = queue.dropped_batch || (queue.file_needs_segment && !queue.segment_starts);
    bool long_enough = queue.segment_bytes > size_limit / SEGMENTS_IN_LIMIT;
    return queue.bytes < QUEUE_LIMIT && (broken || long_enough);
}

uint64_t output_size_limit(void)
{
    return size_limit;
}

uint64_t output_lost_events(void)
{
    return lost_events;
}

static bool wait_until_done(uint64_t deadline_ns, bool *failed)
{
    HOLD(&lock);
    uint64_t batches = queue.batches_queued, incidents = queue.incidents_queued;
    while (state != STATE_OFF &&
           (queue.batches_done < batches || queue.incidents_done < incidents)) {
        if (!wait_for_change(deadline_ns))
            return false;
    }
    *failed = queue.incident_failed || (!incidents && queue.batch_failed);
    return true;
}

bool output_wait(uint64_t deadline_ns)
{
    bool failed = true;
    if (state != STATE_OFF && !wait_until_done(deadline_ns, &failed))
        report_slow_disk();
    return !failed && state != STATE_OFF;
}

void output_abandon(void)
{
    state = STATE_OFF;
    file_abandon(&file);
}
