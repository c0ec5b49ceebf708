#include "record/progress/quiet.h"

#include "analyze/common/names.h"
#include "record/stack/lock.h"
#include "record/stack/python/threads.h"
#include "record/state/profile_window.h"
#include "record/state/thread.h"
#include "support/clock.h"
#include "trace/lookup.h"

#include <sys/param.h>

#define LOOK_EVERY_NS (10 * NS_PER_MS)
/* Shorter gaps lie between any two launches. Those just longer are many, so few get a look. */
#define SHORTEST_GAP_NS (250 * NS_PER_US)
#define SHORT_GAPS_EVERY_NS (100 * NS_PER_MS)

enum {
    BACK_OFF = 16 /* a look stands for at most this part of the quiet before it */
};

/* The innermost frames of a thread that waits for a request, a cell or a line of input. */
static const struct {
    const char *file;
    const char *function;
    const char *callers;
} idle_places[] = {
    {"/selectors.py", "select", "/asyncio/|/socketserver.py"},
    {"/asyncio/runners.py", "run", NULL},
    {"/socket.py", "accept", NULL},
    {"/concurrent/futures/thread.py", "_worker", NULL},
    {"/_pyrepl/", "", NULL},
};

/* Under history_lock. */
static uint32_t lead_tid;
static struct quiet last_seen;

static uint32_t python_thread_of(const struct signature *call)
{
    return call->site && call->site->lender.tid ? call->site->lender.tid : call->shape.tid;
}

static void find_lead(void)
{
    uint64_t latest_ns = 0;
    for (const struct thread *thread = thread_list(); thread; thread = thread->next) {
        const struct operation *call = thread->latest;
        const struct site *site = call ? call->signature->site : NULL;
        if (!site || !site->python_depth || call->entered_ns < latest_ns)
            continue;
        const struct trace_kind *kind = trace_kind(call->signature->shape.kind);
        if (kind->can_fault || kind->synchronizes || !lead_tid) {
            lead_tid = python_thread_of(call->signature);
            latest_ns = call->entered_ns;
        }
    }
}

struct quiet quiet_find(void)
{
    HOLD(&history_lock);
    find_lead();
    struct quiet quiet = {.lead_tid = lead_tid};
    for (const struct thread *thread = thread_list(); thread; thread = thread->next) {
        const struct operation *call = thread->latest;
        if (!call)
            continue;
        const struct operation_shape *shape = &call->signature->shape;
        bool leads = python_thread_of(call->signature) == lead_tid;
        bool in_flight = operation_state(call) == OPERATION_IN_FLIGHT;
        if (leads && in_flight && shape->kind != GTRACE_KIND_CALL && !call->novelty)
            return (struct quiet){.lead_tid = lead_tid};
        if (leads && in_flight)
            quiet.call = shape->call;
        /* A watchdog's polling is no sign of life. */
        uint64_t time_ns = in_flight ? call->entered_ns : call->returned_ns;
        if ((leads || !(shape->flags & GTRACE_FLAG_QUERY)) && time_ns > quiet.since_ns)
            quiet.since_ns = time_ns;
    }
    quiet.place = quiet.since_ns == last_seen.since_ns ? last_seen.place : 0;
    return quiet;
}

static struct site *site_of_thread(uint32_t tid)
{
    CLEANUP(python_threads_deinit)
    struct python_threads threads = {.interpreter = interpreter_get()};
    HOLD(&stack_lock);
    while (python_threads_next(&threads)) {
        if (python_threads_tid(&threads) == tid)
            return python_threads_site(&threads);
    }
    return NULL;
}

static bool is_idle(const struct site *site)
{
    const struct frame *frame = site->frames[0];
    const char *caller = site->depth > 1 ? site->frames[1]->path : NULL;
    for (size_t i = 0; i < COUNT_OF(idle_places); i++) {
        if (name_contains_any(frame->path, idle_places[i].file) &&
            name_starts_with(frame->name, idle_places[i].function) &&
            (!idle_places[i].callers || name_contains_any(caller, idle_places[i].callers)))
            return true;
    }
    return false;
}

static void remember(struct quiet quiet, const struct site *site)
{
    HOLD(&history_lock);
    last_seen = quiet;
    last_seen.place = site && !is_idle(site) ? site->key : 0;
}

uint64_t quiet_look(void (*visit)(const struct operation *look))
{
    static struct {
        uint64_t since_ns;
        uint64_t site_key;
        uint64_t due_ns;
    } gap;
    static uint64_t short_gap_ns;
    if (!tracing_is_active)
        return clock_now() + MAX(LOOK_EVERY_NS, clock_now() / BACK_OFF);
    if (!interpreter_get())
        return UINT64_MAX;

    struct quiet quiet = quiet_find();
    uint64_t now_ns = clock_now(), length_ns = quiet.since_ns ? now_ns - quiet.since_ns : 0;
    if (quiet.since_ns != gap.since_ns)
        gap = (__typeof__(gap)){.since_ns = quiet.since_ns};
    if (now_ns < gap.due_ns)
        return gap.due_ns;
    gap.due_ns = now_ns + MAX(LOOK_EVERY_NS, length_ns / BACK_OFF);
    bool is_short = length_ns < LOOK_EVERY_NS;
    if (length_ns < SHORTEST_GAP_NS || (is_short && now_ns - short_gap_ns < SHORT_GAPS_EVERY_NS))
        return gap.due_ns;
    short_gap_ns = is_short ? now_ns : short_gap_ns;

    struct site *site = site_of_thread(quiet.lead_tid);
    remember(quiet, site);
    /* A lead with no frames has left its line. After a call, the stack may be that call's. */
    uint64_t key = site ? site->key : 0;
    if (key != gap.site_key && window_is_open(now_ns) && quiet_find().since_ns == quiet.since_ns) {
        struct signature signature = {.site = site,
                                      .shape = {.kind = GTRACE_KIND_HOST, .call = quiet.call}};
        visit(&(struct operation){.signature = &signature, .entered_ns = now_ns});
        gap.site_key = key;
    }
    site_release(site);
    return gap.due_ns;
}
