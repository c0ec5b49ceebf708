#include "capsule/save.h"

#include "support/clock.h"
#include "support/map.h"

#include <errno.h>
#include <sys/param.h>

#define FETCHING_NS (500 * NS_PER_MS)

enum {
    ENTRY_SIZE = 256,  /* the most that a gap or a cubin adds to the manifest */
    REWINDS_SHARE = 4, /* the limit is also for the capsules of other failures */
};

static void add_gaps(struct capsule *capsule, const struct plan *plan,
                     const struct memory_source *memory)
{
    CLEANUP(map_deinit) struct map noted = {0};
    array_for_each(step, &plan->steps) {
        array_for_each(need, &step->needs) {
            const struct trace_allocation *allocation = need->allocation;
            if (!allocation || source_extent(memory, need->pointer, 1) ||
                map_get(&noted, allocation->address) || !map_put(&noted, allocation->address, 1))
                continue;
            struct capsule_gap gap = {allocation->address,
                                      memory->why_not(memory->context, allocation)};
            (void)array_append(&capsule->arena, &capsule->gaps, gap);
        }
    }
}

static uint64_t packed_size(const struct capsule_code *code)
{
    return code->packed_size + ENTRY_SIZE * (1 + code->variables.count);
}

/* Beyond the first suspect's, code may take half of the room. Gives what it took. */
static uint64_t add_code(struct capsule *capsule, const struct capsule *whole, uint64_t room)
{
    uint64_t taken = 0;
    array_for_each(code, &whole->code) {
        uint64_t size = packed_size(code);
        if (taken + size <= (code == whole->code.items ? room : room / 2) &&
            array_append(&capsule->arena, &capsule->code, *code))
            taken += size;
    }
    return taken;
}

/* Adds a cubin and buffers of the work, each if it fits. Gives the room that is left. */
static uint64_t add_earlier_work(struct capsule *capsule, const struct rewind *rewind,
                                 const struct flow_work *work, span_set *chosen, uint64_t room)
{
    uint32_t number = work->work.kernel->code;
    if (rewind->fetch_code)
        rewind->fetch_code(number, rewind->context);
    const struct capsule_code *code = capsule_code(rewind->capsule, number);
    if (code && !capsule_code(capsule, number) && packed_size(code) <= room &&
        array_append(&capsule->arena, &capsule->code, *code))
        room -= packed_size(code);
    array_for_each(each, &work->buffers) {
        const struct flow_buffer *buffer = &rewind->flow.buffers.items[*each];
        uint64_t start = buffer->address / CAPSULE_PAGE * CAPSULE_PAGE;
        uint64_t end = roundup(buffer->address + buffer->size, CAPSULE_PAGE);
        uint64_t cost = end - start - spans_overlap(chosen, start, end);
        if (!buffer->survived || cost > room)
            continue;
        room -= cost;
        spans_for_each(part, spans_next, &rewind->memory->readable, start, end)
            spans_add(chosen, part.start, part.end, &capsule->arena);
    }
    return room;
}

/* With these, a bad value can be followed later too, as it must be if the GPU is full now. */
static void add_rewinds_inputs(struct capsule *capsule, const struct rewind *rewind,
                               span_set *chosen, uint64_t room)
{
    const struct dataflow *flow = &rewind->flow;
    uint64_t until_ns = clock_now() + FETCHING_NS;
    for (uint32_t i = rewind->goal != FLOW_NONE ? dataflow_failed(flow) : 0;
         i-- > flow->floor && room >= CAPSULE_PAGE && clock_now() < until_ns;) {
        if (flow->work.items[i].matters)
            room = add_earlier_work(capsule, rewind, &flow->work.items[i], chosen, room);
    }
}

static void add_runs(struct capsule *capsule, const struct memory_source *chosen)
{
    span_set pages = spans_rounded(&chosen->readable, CAPSULE_PAGE, &capsule->arena);
    array_for_each(span, &pages) {
        uint64_t size = span->end - span->start;
        uint8_t *bytes = arena_alloc(&capsule->arena, size, 1);
        if (bytes && source_read(chosen, span->start, bytes, size))
            (void)array_append(&capsule->arena, &capsule->runs,
                               (struct capsule_run){span->start, size, bytes});
    }
}

static void note_what_is_left_out(struct examination *examination, struct capsule *capsule)
{
    struct memory_source kept = capsule_memory(capsule, &capsule->arena);
    array_for_each(suspect, &examination->plan.suspects) {
        const struct plan_step *step = *suspect;
        bool lacks = !capsule_code(capsule, step->work.kernel->code);
        array_for_each(need, &step->needs)
            lacks |= !need_is_met(need, &kept);
        examination->reruns[step - examination->plan.steps.items]->exceeds_capsule = lacks;
    }
}

bool capsule_save(struct examination *examination, uint64_t limit, int file)
{
    const struct capsule *whole = examination->capsule;
    const struct plan *plan = &examination->plan;
    const struct memory_source *memory = &examination->memory;
    CLEANUP(capsule_deinit)
    struct capsule capsule = {.gtrace_version = whole->gtrace_version,
                              .saved_unix_ns = whole->saved_unix_ns,
                              .markers = whole->markers,
                              .architecture = whole->architecture,
                              .incident = whole->incident};
    capsule.incident.postmortem =
        (struct trace_postmortem){.policy = whole->incident.postmortem.policy};
    add_gaps(&capsule, plan, memory);
    /* What does not compress grows by up to this much, its entries included. */
    uint64_t overhead = capsule_overhead(&capsule) + limit / 128;
    uint64_t room = limit > overhead ? limit - overhead : 0;
    room -= add_code(&capsule, whole, room);
    struct memory_source chosen = plan_choose_memory(plan, memory, room, &capsule.arena);
    span_set pages = spans_rounded(&chosen.readable, CAPSULE_PAGE, &capsule.arena);
    room -= MIN(room, spans_overlap(&pages, 0, UINT64_MAX));
    add_rewinds_inputs(&capsule, &examination->rewind, &chosen.readable,
                       MIN(room, limit / REWINDS_SHARE));
    add_runs(&capsule, &chosen);
    note_what_is_left_out(examination, &capsule);
    errno = ENOMEM;
    return !capsule.arena.failed && capsule_write(&capsule, file);
}
