#include "record/profile/ranges.h"

#include "record/state/profile_window.h"
#include "record/writer/collector.h"
#include "support/buffer.h"
#include "support/clock.h"
#include "support/map.h"

#include "record/host/locks.h"
#include "record/state/history.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MAX_DEPTH = 128,
    MAX_UNENDED = 16 * 1024,
    MAX_UNCOLLECTED = 128 * 1024,
};

struct label {
    atomic_uint references;
    char text[];
};

struct range {
    const void *domain;
    struct label *label;
    uint64_t began_ns; /* on CLOCK_MONOTONIC, since the trace's clock may not have started */
    uint64_t duration_ns;
    bool began_in_window;
    uint32_t tid;
    char thread_name[THREAD_NAME_SIZE];
};

struct thread_ranges {
    size_t depth;
    size_t too_deep; /* pushes that did not fit */
    uint32_t tid;
    char name[THREAD_NAME_SIZE];
    struct range stack[MAX_DEPTH];
};

static __thread struct thread_ranges *own_ranges;
static pthread_key_t thread_key;
static atomic_bool recording;

static struct {
    struct mutex lock;
    struct map unended;   /* by id */
    struct map innermost; /* by thread id: a label that its stack holds */
    uint64_t last_id;
    struct buffer ended; /* of struct range */
    uint64_t lost;
} shared = {.lock = MUTEX_INIT(RANK_LEAF)};

static struct label *label_create(const char *name)
{
    size_t length = strnlen(name, LABEL_SIZE - 1);
    struct label *label = malloc(sizeof(*label) + length + 1);
    if (!label)
        return NULL;
    atomic_init(&label->references, 1);
    memcpy(label->text, name, length);
    label->text[length] = '\0';
    return label;
}

void label_retain(struct label *label)
{
    if (label)
        label->references++;
}

void label_release(struct label *label)
{
    if (label && --label->references == 0)
        free(label);
}

const char *label_text(const struct label *label)
{
    return label ? label->text : NULL;
}

static void lock(void)
{
    pthread_mutex_lock(&shared.lock.raw);
}

static void unlock(void)
{
    pthread_mutex_unlock(&shared.lock.raw);
}

static void after_fork_in_child(void)
{
    recording = false;
    shared.innermost = (struct map){0};
    if (own_ranges)
        own_ranges->tid = (uint32_t)syscall(SYS_gettid);
    unlock();
}

/* Before the label that was innermost is released. */
static void publish_innermost(const struct thread_ranges *thread, size_t depth)
{
    struct label *label = depth ? thread->stack[depth - 1].label : NULL;
    lock();
    if (!label || !map_put_pointer(&shared.innermost, thread->tid, label))
        map_remove(&shared.innermost, thread->tid);
    unlock();
}

static void forget_thread(void *argument)
{
    struct thread_ranges *thread = argument;
    publish_innermost(thread, 0);
    for (size_t i = 0; i < thread->depth; i++)
        label_release(thread->stack[i].label);
    free(thread);
    own_ranges = NULL;
}

static bool have_thread_key;

static void prepare_once(void)
{
    have_thread_key = pthread_key_create(&thread_key, forget_thread) == 0;
    pthread_atfork(lock, unlock, after_fork_in_child);
}

void ranges_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_once);
}

static struct thread_ranges *thread_ranges(void)
{
    if (own_ranges || !have_thread_key)
        return own_ranges;
    own_ranges = calloc(1, sizeof(*own_ranges));
    if (own_ranges) {
        own_ranges->tid = (uint32_t)syscall(SYS_gettid);
        prctl(PR_GET_NAME, own_ranges->name);
        pthread_setspecific(thread_key, own_ranges);
    }
    return own_ranges;
}

static bool is_profiled_now(void)
{
    return recording && window_is_open(clock_now());
}

static struct range start_range(const struct thread_ranges *thread, const void *domain,
                                const char *name)
{
    struct range range = {.domain = domain,
                          .label = label_create(name ? name : ""),
                          .began_ns = clock_read(CLOCK_MONOTONIC),
                          .began_in_window = is_profiled_now(),
                          .tid = thread->tid};
    memcpy(range.thread_name, thread->name, sizeof(range.thread_name));
    return range;
}

static void finish_range(struct range range)
{
    bool kept = false;
    if (recording && (range.began_in_window || is_profiled_now())) {
        range.duration_ns = clock_read(CLOCK_MONOTONIC) - range.began_ns;
        lock();
        if (shared.ended.size < MAX_UNCOLLECTED * sizeof(range)) {
            buffer_append(&shared.ended, &range, sizeof(range));
            kept = !shared.ended.failed;
        }
        shared.lost += !kept;
        unlock();
    }
    if (!kept)
        label_release(range.label);
}

static int depth_in_domain(const struct thread_ranges *thread, const void *domain)
{
    int depth = 0;
    for (size_t i = 0; i < thread->depth; i++)
        depth += thread->stack[i].domain == domain;
    return depth + (int)thread->too_deep;
}

int ranges_push(const void *domain, const char *name)
{
    struct thread_ranges *thread = thread_ranges();
    if (!thread)
        return -1;
    int depth = depth_in_domain(thread, domain);
    if (thread->depth == MAX_DEPTH || thread->too_deep)
        thread->too_deep++;
    else
        thread->stack[thread->depth++] = start_range(thread, domain, name);
    publish_innermost(thread, thread->depth);
    return depth;
}

int ranges_pop(const void *domain)
{
    struct thread_ranges *thread = own_ranges;
    if (!thread)
        return -1;
    if (thread->too_deep) {
        thread->too_deep--;
        return depth_in_domain(thread, domain);
    }
    for (size_t i = thread->depth; i-- > 0;) {
        struct range *range = &thread->stack[i];
        if (range->domain != domain)
            continue;
        struct range ended = *range;
        memmove(range, range + 1, (--thread->depth - i) * sizeof(*range));
        publish_innermost(thread, thread->depth);
        finish_range(ended);
        return depth_in_domain(thread, domain);
    }
    return -1;
}

static void discard(struct range *range)
{
    if (range)
        label_release(range->label);
    free(range);
}

uint64_t ranges_begin(const char *name)
{
    struct thread_ranges *thread = thread_ranges();
    struct range *range = thread ? malloc(sizeof(*range)) : NULL;
    if (!range)
        return 0;
    *range = start_range(thread, NULL, name);

    lock();
    uint64_t id = ++shared.last_id;
    bool kept = shared.unended.count < MAX_UNENDED && map_put_pointer(&shared.unended, id, range);
    shared.lost += !kept && range->began_in_window;
    unlock();
    if (!kept)
        discard(range);
    return id;
}

void ranges_end(uint64_t id)
{
    lock();
    struct range *range = map_remove(&shared.unended, id);
    unlock();
    if (range)
        finish_range(*range);
    free(range);
}

struct label *ranges_innermost(const struct site *site)
{
    const struct thread_ranges *thread = own_ranges;
    struct label *label = thread && thread->depth ? thread->stack[thread->depth - 1].label : NULL;
    label_retain(label);
    if (label || !site || site->lender.count != 1)
        return label;
    lock();
    label = map_get_pointer(&shared.innermost, site->lender.tid);
    label_retain(label);
    unlock();
    return label;
}

void ranges_record(bool on)
{
    ranges_prepare();
    recording = on;
}

/* A range that began before the trace did is cut to the trace. */
static void add_event(const struct range *range)
{
    uint64_t trace_start_ns = timespec_to_ns(clock_deadline(CLOCK_MONOTONIC, 0));
    uint64_t ended_ns = range->began_ns + range->duration_ns;
    uint64_t began_ns = range->began_ns > trace_start_ns ? range->began_ns : trace_start_ns + 1;
    struct signature signature = {.shape = {.kind = GTRACE_KIND_RANGE, .tid = range->tid}};
    memcpy(signature.shape.thread_name, range->thread_name, THREAD_NAME_SIZE);
    struct operation event = {.signature = &signature,
                              .entered_ns = began_ns - trace_start_ns,
                              .range_ns = ended_ns - began_ns};
    collector_add(&event, label_text(range->label));
}

void ranges_collect(void)
{
    lock();
    CLEANUP(buffer_deinit) struct buffer ended = shared.ended;
    shared.ended = (struct buffer){0};
    uint64_t lost = shared.lost;
    shared.lost = 0;
    unlock();

    for (size_t at = 0; at < ended.size; at += sizeof(struct range)) {
        const struct range *range = (const struct range *)(ended.data + at);
        add_event(range);
        label_release(range->label);
    }
    if (lost)
        history_count_lost(lost);
}
