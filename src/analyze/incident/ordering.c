#include "analyze/incident/ordering.h"

#include "support/map.h"
#include "trace/lookup.h"

/* What a chain of ordering can pass through. */
enum link {
    LINK_STREAM,
    LINK_EVENT,
    LINK_CONTEXT,          /* all of its streams */
    LINK_SOME_STREAM,      /* of a context */
    LINK_LEGACY_STREAM,    /* of a context */
    LINK_BLOCKING_STREAMS, /* of a context */
};

/* A walk away from one operation, gathering the links that are chained to it. */
struct order_walk {
    const struct trace_dictionary *dictionary;
    struct map links;
    bool everything;
    bool failed;
};

static void walk_deinit(struct order_walk *walk)
{
    map_deinit(&walk->links);
}

static uint64_t key_of(enum link link, uint64_t id)
{
    return hash_mix(hash_mix(0, link), id);
}

static void chain(struct order_walk *walk, enum link link, uint64_t id)
{
    walk->failed |= !map_put(&walk->links, key_of(link, id), 1);
}

static bool is_chained(const struct order_walk *walk, enum link link, uint64_t id)
{
    return map_get(&walk->links, key_of(link, id)) != 0;
}

static bool unchain(struct order_walk *walk, enum link link, uint64_t id)
{
    return map_remove(&walk->links, key_of(link, id)) != NULL;
}

/* An event can be recorded or awaited by all of a context's streams at once. */
static bool is_context_wide(const struct trace_signature *call)
{
    return !call->stream &&
           (call->kind == GTRACE_KIND_RECORD_EVENT || call->kind == GTRACE_KIND_WAIT_EVENT);
}

static void chain_stream(struct order_walk *walk, const struct trace_signature *call)
{
    if (is_context_wide(call))
        chain(walk, LINK_CONTEXT, call->context);
    if (!call->stream)
        return;
    chain(walk, LINK_SOME_STREAM, call->context);
    uint32_t flags = trace_stream(walk->dictionary, call->stream)->flags;
    chain(walk, LINK_STREAM, call->stream);
    if (flags & GTRACE_STREAM_LEGACY)
        chain(walk, LINK_BLOCKING_STREAMS, call->context);
    else if (flags & GTRACE_STREAM_BLOCKING)
        chain(walk, LINK_LEGACY_STREAM, call->context);
}

static bool stream_is_chained(const struct order_walk *walk, const struct trace_signature *call)
{
    uint32_t flags = trace_stream(walk->dictionary, call->stream)->flags;
    return is_chained(walk, LINK_STREAM, call->stream) ||
           is_chained(walk, LINK_CONTEXT, call->context) ||
           (is_context_wide(call) && is_chained(walk, LINK_SOME_STREAM, call->context)) ||
           ((flags & GTRACE_STREAM_LEGACY) &&
            is_chained(walk, LINK_LEGACY_STREAM, call->context)) ||
           ((flags & GTRACE_STREAM_BLOCKING) &&
            is_chained(walk, LINK_BLOCKING_STREAMS, call->context));
}

/* Freeing memory that is not stream-ordered waits for the whole device. */
static bool waits_for_context(const struct trace_signature *call)
{
    return call->kind == GTRACE_KIND_SYNC_CONTEXT ||
           (call->kind == GTRACE_KIND_FREE &&
            (call->memory == GTRACE_MEMORY_DEVICE || call->memory == GTRACE_MEMORY_MANAGED ||
             call->memory == GTRACE_MEMORY_PINNED));
}

/* A host function can tell any thread that its stream has come so far. XLA relies on that. */
static bool waits_for_stream(const struct trace_signature *call)
{
    return call->kind == GTRACE_KIND_SYNC_STREAM || call->kind == GTRACE_KIND_HOST_FUNCTION ||
           (call->flags & GTRACE_FLAG_BLOCKING);
}

static bool waits_for_the_unseen(const struct trace_signature *call,
                                 const struct trace_operation *operation)
{
    return call->kind == GTRACE_KIND_WAIT_VALUE ||
           (call->kind == GTRACE_KIND_WAIT_EVENT && !operation->event_handle);
}

/* Whether a later call follows the start of the walk, which was in this context. */
static bool step_forward(struct order_walk *walk, const struct trace_operation *operation,
                         uint32_t context)
{
    const struct trace_signature *call = trace_signature(walk->dictionary, operation->signature);
    bool follows = stream_is_chained(walk, call) || waits_for_the_unseen(call, operation) ||
                   (call->kind == GTRACE_KIND_WAIT_EVENT &&
                    is_chained(walk, LINK_EVENT, operation->event_handle));
    if (call->kind == GTRACE_KIND_SYNC_EVENT)
        walk->everything = is_chained(walk, LINK_EVENT, operation->sync.event_handle);
    else
        walk->everything = (waits_for_context(call) && call->context == context) ||
                           (waits_for_stream(call) && follows);
    if (follows)
        chain_stream(walk, call);
    if (call->kind == GTRACE_KIND_RECORD_EVENT && follows)
        chain(walk, LINK_EVENT, operation->event_handle);
    else if (call->kind == GTRACE_KIND_RECORD_EVENT)
        unchain(walk, LINK_EVENT, operation->event_handle);
    return follows;
}

/* Whether an earlier call precedes the start of the walk. All that the host learned does. */
static bool step_back(struct order_walk *walk, const struct trace_operation *operation)
{
    const struct trace_signature *call = trace_signature(walk->dictionary, operation->signature);
    if (call->kind == GTRACE_KIND_SYNC_EVENT) {
        chain(walk, LINK_EVENT, operation->sync.event_handle);
        return true;
    }
    if (waits_for_context(call))
        chain(walk, LINK_CONTEXT, call->context);
    bool awaited = call->kind == GTRACE_KIND_RECORD_EVENT &&
                   unchain(walk, LINK_EVENT, operation->event_handle);
    if (!awaited && !waits_for_stream(call) && !stream_is_chained(walk, call))
        return false;
    chain_stream(walk, call);
    if (waits_for_the_unseen(call, operation))
        walk->everything = true;
    else if (call->kind == GTRACE_KIND_WAIT_EVENT)
        chain(walk, LINK_EVENT, operation->event_handle);
    return true;
}

static bool was_captured(const struct trace_dictionary *dictionary,
                         const struct trace_operation *operation)
{
    return trace_signature(dictionary, operation->signature)->flags & GTRACE_FLAG_CAPTURED;
}

const bool *ordering_around(const struct incident_index *index,
                            const struct trace_operation *operation, struct arena *arena)
{
    const struct trace_dictionary *dictionary = index->dictionary;
    const struct trace_operation *recent = index->incident->recent.items;
    size_t count = index->incident->recent.count;
    size_t position = index_position(index, operation);
    if (position == count && operation->returned_ns)
        return NULL;
    bool *ordered = arena_alloc(arena, count + 1, sizeof(*ordered));
    if (!ordered)
        return NULL;
    ordered[position] = true;

    const struct trace_signature *start = trace_signature(dictionary, operation->signature);
    CLEANUP(walk_deinit) struct order_walk later = {.dictionary = dictionary};
    chain_stream(&later, start);
    for (size_t i = position + 1; i < count; i++)
        ordered[i] = later.everything || was_captured(dictionary, &recent[i]) ||
                     step_forward(&later, &recent[i], start->context);

    CLEANUP(walk_deinit) struct order_walk earlier = {.dictionary = dictionary};
    chain_stream(&earlier, start);
    for (size_t i = position; i-- > 0;)
        ordered[i] = earlier.everything || was_captured(dictionary, &recent[i]) ||
                     step_back(&earlier, &recent[i]);
    return later.failed || earlier.failed ? NULL : ordered;
}
