#include "analyze/findings/neighbours.h"

#include "analyze/common/pools.h"
#include "analyze/incident/ordering.h"
#include "trace/lookup.h"

#include <inttypes.h>

enum {
    MAX_BUFFERS = 32,
    MAX_RACERS = 3,   /* lines named for one buffer */
    MAX_FINDINGS = 3, /* of each kind */
};

/* One of the suspect's addresses, and the others that were given it. */
struct buffer_use {
    struct argument argument;
    const struct trace_allocation *allocation;
    const struct trace_tensor *tensor; /* may be NULL */
    bool is_recycled;                  /* in a pool, with no way to tell its arrays apart */
    bool first_is_known;
    const struct trace_operation *before;
    const struct trace_operation *after;
    const struct trace_operation *first;              /* to be given the tensor */
    const struct trace_operation *late_copy;          /* into it, and unordered with the suspect */
    const struct trace_operation *racers[MAX_RACERS]; /* unordered with it; latest first */
    size_t racer_count;
};

struct neighbour_search {
    const struct work *suspect;
    uint64_t guilty;
    struct buffer_use buffers[MAX_BUFFERS];
    size_t count;
};

static struct buffer_use *buffer_at(struct neighbour_search *search, uint64_t address)
{
    for (size_t i = 0; i < search->count; i++) {
        if (search->buffers[i].argument.value == address)
            return &search->buffers[i];
    }
    return NULL;
}

static void gather_buffers(struct neighbour_search *search)
{
    const struct work *suspect = search->suspect;
    for (struct argument argument = {0};
         search->count < MAX_BUFFERS && work_next_argument(suspect, &argument);) {
        struct address_facts facts = work_address(suspect, &argument);
        if (facts.class != ADDRESS_LIVE || buffer_at(search, argument.value))
            continue;
        const struct trace_allocation *allocation = facts.allocation;
        const struct trace_tensor *tensor = work_tensor(suspect, argument.value);
        search->buffers[search->count++] = (struct buffer_use){
            .argument = argument,
            .allocation = allocation,
            .tensor = tensor,
            .is_recycled = !tensor && pool_of(suspect->index->dictionary, allocation->signature,
                                              allocation->size),
        };
    }
}

/* Whether the address stood for the same buffer at this call. */
static bool is_same_buffer(const struct buffer_use *buffer, const struct trace_operation *operation)
{
    return buffer->tensor ? tensor_was_live(buffer->tensor, operation->entered_ns)
                          : !buffer->is_recycled;
}

/*
 * Streams may share a tensor that neither writes, as they do weights. A copy's direction is known,
 * and the first to be given a tensor must write it.
 */
static bool may_conflict(const struct neighbour_search *search, struct buffer_use *buffer,
                         const struct work *other, const struct argument *argument)
{
    if (argument->only_read && buffer->argument.only_read)
        return false;
    if (!buffer->tensor || !is_same_buffer(buffer, other->operation) ||
        buffer->argument.value == search->guilty)
        return true;
    if ((argument->role && !argument->only_read) ||
        (buffer->argument.role && !buffer->argument.only_read))
        return true;
    if (!buffer->first_is_known)
        buffer->first = tensor_first_user(other->index, buffer->tensor);
    buffer->first_is_known = true;
    return buffer->first && (buffer->first->id == other->operation->id ||
                             buffer->first->id == search->suspect->operation->id);
}

static void add_racer(struct buffer_use *buffer, const struct work *racer)
{
    for (size_t i = 0; i < buffer->racer_count; i++) {
        uint32_t site =
            trace_signature(racer->index->dictionary, buffer->racers[i]->signature)->site;
        if (index_same_line(racer->index, site, racer->signature->site))
            return;
    }
    if (buffer->racer_count < MAX_RACERS)
        buffer->racers[buffer->racer_count++] = racer->operation;
}

static bool copy_fills(const struct work *copy, uint64_t address)
{
    uint64_t offset = address - copy->operation->memory.address;
    return offset ? offset < work_bytes_filled(copy) : copy->operation->memory.bytes > 0;
}

/* Unlike a racer, it matters most when it has yet to run. */
static void note_late_copy(struct neighbour_search *search, const struct work *copy)
{
    const struct trace_operation *operation = copy->operation;
    for (struct buffer_use *buffer = search->buffers; buffer < search->buffers + search->count;
         buffer++) {
        if (!buffer->late_copy && is_same_buffer(buffer, operation) &&
            operation->entered_ns >= buffer->allocation->time_ns &&
            (!buffer->argument.role || buffer->argument.only_read) &&
            copy_fills(copy, buffer->argument.value))
            buffer->late_copy = operation;
    }
}

/* Calls are visited latest first. Other turns of the suspect's own loop are no news. */
static void visit(struct neighbour_search *search, const struct work *other, bool unordered)
{
    bool later = other->operation->entered_ns > search->suspect->operation->entered_ns;
    if (unordered && !later && other->signature->kind == GTRACE_KIND_COPY)
        note_late_copy(search, other);
    for (struct argument argument = {0}; work_next_argument(other, &argument);) {
        struct buffer_use *buffer = buffer_at(search, argument.value);
        if (!buffer || other->operation->entered_ns < buffer->allocation->time_ns)
            continue;
        bool is_news =
            is_same_buffer(buffer, other->operation) && !work_repeats(other, search->suspect);
        if (is_news && later)
            buffer->after = other->operation;
        else if (is_news && !buffer->before)
            buffer->before = other->operation;
        if (unordered && may_conflict(search, buffer, other, &argument) &&
            index_had_its_turn(other->index, other->operation))
            add_racer(buffer, other);
    }
}

static void add_call(struct finding *finding, enum finding_role role,
                     const struct trace_operation *operation, struct arena *arena)
{
    if (operation)
        finding_add_work(finding, role, work_of(finding->work.index, operation, NULL), arena);
}

static void report_late_copy(const struct work *suspect, const struct buffer_use *buffer,
                             finding_list *findings, struct arena *arena)
{
    struct finding finding = {FINDING_LATE_COPY, true, *suspect, .argument = buffer->argument};
    add_call(&finding, ROLE_UNORDERED, buffer->late_copy, arena);
    (void)array_append(arena, findings, finding);
}

static void report_race(const struct work *suspect, const struct buffer_use *buffer,
                        finding_list *findings, struct arena *arena)
{
    struct finding finding = {FINDING_STREAM_RACE, true, *suspect, .argument = buffer->argument};
    const struct trace_tensor *tensor = buffer->tensor;
    for (size_t i = 0; i < buffer->racer_count; i++)
        add_call(&finding, ROLE_UNORDERED, buffer->racers[i], arena);
    if (tensor && tensor->freed_ns && buffer->racers[0]->entered_ns > tensor->freed_ns)
        finding_add_site(&finding, ROLE_FREED, tensor->freed_site, tensor->freed_ns, arena);
    (void)array_append(arena, findings, finding);
}

static void report_sharing(const struct work *suspect, const struct buffer_use *buffer,
                           finding_list *findings, struct arena *arena)
{
    struct finding finding = {FINDING_SHARED_BUFFER, true, *suspect, .argument = buffer->argument};
    add_call(&finding, ROLE_BEFORE, buffer->before, arena);
    add_call(&finding, ROLE_AFTER, buffer->after, arena);
    (void)array_append(arena, findings, finding);
}

static void report_races(const struct neighbour_search *search, finding_list *findings,
                         struct arena *arena)
{
    const struct buffer_use *end = search->buffers + search->count;
    size_t limit = findings->count + MAX_FINDINGS;
    for (const struct buffer_use *buffer = search->buffers; buffer < end; buffer++) {
        if (buffer->late_copy && findings->count < limit)
            report_late_copy(search->suspect, buffer, findings, arena);
        else if (buffer->racer_count && findings->count < limit)
            report_race(search->suspect, buffer, findings, arena);
    }
}

/* The guilty buffer's other users are part of its origin. */
static void report_users(const struct neighbour_search *search, finding_list *findings,
                         struct arena *arena)
{
    const struct buffer_use *end = search->buffers + search->count;
    size_t limit = findings->count + MAX_FINDINGS;
    for (const struct buffer_use *buffer = search->buffers; buffer < end; buffer++) {
        if (!buffer->racer_count && !buffer->late_copy &&
            buffer->argument.value != search->guilty && (buffer->before || buffer->after) &&
            findings->count < limit)
            report_sharing(search->suspect, buffer, findings, arena);
    }
}

static void find(struct neighbour_search *search, bool only_races, finding_list *findings,
                 struct arena *arena)
{
    const struct work *work = search->suspect;
    struct incident_index *index = work->index;
    index_start_check(index);
    gather_buffers(search);
    if (!search->count)
        return;
    CLEANUP(arena_deinit) struct arena scratch = {0};
    const bool *ordered = ordering_around(index, work->operation, &scratch);
    for (size_t i = index->incident->recent.count; i-- > 0;) {
        struct work other = work_of(index, &index->incident->recent.items[i], NULL);
        bool unordered = ordered && !ordered[i];
        if (other.operation->id != work->operation->id && (unordered || !only_races) &&
            !(other.signature->flags & GTRACE_FLAG_CAPTURED))
            visit(search, &other, unordered);
    }
    report_races(search, findings, arena);
    if (!only_races)
        report_users(search, findings, arena);
}

void neighbours_find(const struct work *work, uint64_t guilty, finding_list *findings,
                     struct arena *arena)
{
    find(&(struct neighbour_search){.suspect = work, .guilty = guilty}, false, findings, arena);
}

void neighbours_find_races(const struct work *work, finding_list *findings, struct arena *arena)
{
    find(&(struct neighbour_search){.suspect = work}, true, findings, arena);
}
