#include "capsule/save.h"

#include "support/map.h"

#include <errno.h>

enum {
    ENTRY_SIZE = 256 /* the most that a gap or a cubin adds to the manifest */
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

/* Beyond the first suspect's, code may take half of the room. Gives what it took. */
static uint64_t add_code(struct capsule *capsule, const struct capsule *whole, uint64_t room)
{
    uint64_t taken = 0;
    array_for_each(code, &whole->code) {
        uint64_t size = code->packed_size + ENTRY_SIZE * (1 + code->variables.count);
        if (taken + size <= (code == whole->code.items ? room : room / 2) &&
            array_append(&capsule->arena, &capsule->code, *code))
            taken += size;
    }
    return taken;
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
    add_runs(&capsule, &chosen);
    note_what_is_left_out(examination, &capsule);
    errno = ENOMEM;
    return !capsule.arena.failed && capsule_write(&capsule, file);
}
