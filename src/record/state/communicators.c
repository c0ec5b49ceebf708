#include "record/state/communicators.h"

#include "analyze/incident/collectives.h"
#include "record/host/locks.h"
#include "support/clock.h"

#include <stdlib.h>

enum {
    /* More than a host can launch while the GPU waits in the first. */
    CALLS_KEPT = 2048,
    MAX_COMMUNICATORS = 4096,
};

struct kept_call {
    uint64_t communicator;
    struct trace_collective call;
    struct site *site; /* held */
};

struct communicator {
    struct trace_membership membership;
    struct map latest; /* of struct kept_call, by channel */
    size_t exported;   /* during an export: its place there */
};

/* The calls that a graph makes each time that it is replayed. */
struct call_list {
    size_t count;
    struct kept_call calls[];
};

static struct mutex lock = MUTEX_INIT(RANK_LEAF);
static struct map communicators; /* by id */
static struct map inside;        /* by group: since when its thread has been in NCCL */
static struct trace_membership world;
static struct kept_call history[CALLS_KEPT];
static uint64_t call_count;
static uint64_t revision;
static struct map lists; /* by what holds them: a thread's group, a context's capture, or a graph */
static atomic_bool has_lists;

static void *find_or_add(struct map *map, uint64_t key, size_t size)
{
    void *item = map_get_pointer(map, key);
    if (item)
        return item;
    item = calloc(1, size);
    if (item && map_put_pointer(map, key, item))
        return item;
    free(item);
    return NULL;
}

/* None is forgotten, since a rank that has left one is still missed there. */
static struct communicator *communicator_of(uint64_t id)
{
    if (communicators.count == MAX_COMMUNICATORS && !map_get(&communicators, id))
        return NULL;
    struct communicator *communicator = find_or_add(&communicators, id, sizeof(*communicator));
    if (communicator)
        communicator->membership.communicator = id;
    revision++;
    return communicator;
}

void communicators_join(const struct trace_membership *membership)
{
    HOLD(&lock);
    struct communicator *communicator = communicator_of(membership->communicator);
    if (communicator)
        communicator->membership = *membership;
    if (membership->size > world.size)
        world = *membership;
}

static void replace(struct kept_call *kept, const struct kept_call *call)
{
    site_release(kept->site);
    *kept = *call;
    site_retain(kept->site);
}

static void count_call(struct kept_call kept, uint64_t group, uint64_t time_ns)
{
    struct communicator *communicator = communicator_of(kept.communicator);
    struct kept_call *latest =
        communicator
            ? find_or_add(&communicator->latest, collective_channel(&kept.call), sizeof(*latest))
            : NULL;
    if (!latest)
        return;
    kept.call.sequence = latest->call.sequence + 1;
    kept.call.time_ns = time_ns;
    kept.call.group = group;
    replace(latest, &kept);
    replace(&history[call_count++ % CALLS_KEPT], &kept);
}

void communicators_add_call(uint64_t id, const struct trace_collective *call, struct site *site,
                            struct collective_group *group)
{
    HOLD(&lock);
    uint64_t now_ns = clock_now();
    group->number = group->number ? group->number : call_count + 1;
    group->is_inside = map_put(&inside, group->number, now_ns);
    count_call((struct kept_call){id, *call, site}, group->number, now_ns);
}

static void append_calls(const void *holder, const struct kept_call *calls, size_t count)
{
    struct call_list *list = map_remove(&lists, (uintptr_t)holder);
    size_t had = list ? list->count : 0;
    struct call_list *grown = realloc(list, sizeof(*list) + (had + count) * sizeof(*calls));
    if (!grown || !map_put_pointer(&lists, (uintptr_t)holder, grown)) {
        free(grown ? grown : list);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        grown->calls[had + i] = calls[i];
        site_retain(calls[i].site);
    }
    grown->count = had + count;
    has_lists = true;
}

void communicators_put_off(const void *holder, uint64_t id, const struct trace_collective *call,
                           struct site *site)
{
    HOLD(&lock);
    append_calls(holder, &(struct kept_call){id, *call, site}, 1);
}

void communicators_drop(const void *holder)
{
    if (!has_lists)
        return;
    HOLD(&lock);
    struct call_list *list = map_remove(&lists, (uintptr_t)holder);
    for (size_t i = 0; list && i < list->count; i++)
        site_release(list->calls[i].site);
    free(list);
}

void communicators_copy(const void *from, const void *to)
{
    if (!has_lists)
        return;
    HOLD(&lock);
    const struct call_list *list = map_get_pointer(&lists, (uintptr_t)from);
    if (list && to && to != from)
        append_calls(to, list->calls, list->count);
}

void communicators_count(const void *holder, uint32_t tid, uint64_t time_ns)
{
    if (!has_lists)
        return;
    HOLD(&lock);
    const struct call_list *list = map_get_pointer(&lists, (uintptr_t)holder);
    uint64_t group = call_count + 1;
    for (size_t i = 0; list && i < list->count; i++) {
        struct kept_call kept = list->calls[i];
        kept.call.tid = tid;
        count_call(kept, group, time_ns);
    }
}

void communicators_enter(struct collective_group *group)
{
    if (!group->number)
        return;
    HOLD(&lock);
    group->is_inside = map_put(&inside, group->number, clock_now());
}

void communicators_leave(struct collective_group *group)
{
    if (!group->is_inside)
        return;
    HOLD(&lock);
    map_remove(&inside, group->number);
    group->is_inside = false;
    revision++;
}

struct trace_membership communicators_world(void)
{
    HOLD(&lock);
    return world;
}

uint64_t communicators_revision(void)
{
    HOLD(&lock);
    uint64_t held = 0, now_ns = clock_now();
    map_for_each(entry, &inside)
        held += now_ns - entry->value >= COLLECTIVE_LONG_WAIT_NS;
    return revision << 16 | held;
}

static void export_call(struct exporter *exporter, struct trace_communicator *exported,
                        const struct kept_call *kept, struct arena *arena)
{
    struct trace_collective call = kept->call;
    uint64_t since_ns = map_get(&inside, call.group);
    call.held_ns = since_ns ? clock_now() - since_ns : 0;
    call.site = export_site(exporter, kept->site);
    (void)array_append(arena, &exported->calls, call);
}

/* Less the latest of each sequence, which are exported anyway. */
static void export_history(struct exporter *exporter, trace_communicators *exported,
                           struct arena *arena)
{
    for (uint64_t i = call_count > CALLS_KEPT ? call_count - CALLS_KEPT : 0; i < call_count; i++) {
        const struct kept_call *kept = &history[i % CALLS_KEPT];
        const struct communicator *communicator =
            map_get_pointer(&communicators, kept->communicator);
        const struct kept_call *latest =
            communicator ? map_get_pointer(&communicator->latest, collective_channel(&kept->call))
                         : NULL;
        if (latest && latest->call.sequence > kept->call.sequence &&
            communicator->exported < exported->count)
            export_call(exporter, &exported->items[communicator->exported], kept, arena);
    }
}

static size_t export_latest(struct exporter *exporter, trace_communicators *exported,
                            struct arena *arena)
{
    size_t count = 0;
    *exported = (trace_communicators){0};
    map_for_each(entry, &communicators) {
        struct communicator *communicator = entry->pointer;
        communicator->exported = exported->count;
        struct trace_communicator *copy = array_push(arena, exported);
        if (!copy)
            return count;
        copy->membership = communicator->membership;
        map_for_each(channel, &communicator->latest)
            export_call(exporter, copy, channel->pointer, arena);
        count += copy->calls.count;
    }
    return count;
}

size_t communicators_export_latest(struct exporter *exporter, trace_communicators *exported,
                                   struct arena *arena)
{
    HOLD(&lock);
    return export_latest(exporter, exported, arena);
}

void communicators_export(struct exporter *exporter, struct trace_incident *incident)
{
    HOLD(&lock);
    export_latest(exporter, &incident->communicators, &exporter->arena);
    if (incident->communicators.count == communicators.count)
        export_history(exporter, &incident->communicators, &exporter->arena);
    if (call_count > CALLS_KEPT)
        incident->collectives_since_ns = history[call_count % CALLS_KEPT].call.time_ns;
}
