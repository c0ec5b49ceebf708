/*
 * A buffer that was born in the stretch starts blank, and an older one as the job has it now. Work
 * that needs a buffer which is neither is passed over, and its results are taken from the job.
 *
 * An older buffer that the stretch changes and does not leave as the job's "drifts": a counter,
 * say, that has now been raised twice. The next pass puts the job's back after its last change.
 */
#include "capsule/pass.h"

#include "analyze/values/element.h"

static bool is_new(const struct pass *pass, uint32_t buffer)
{
    const struct flow_buffer *own = pass_buffer(pass, buffer);
    return own->is_seen_from_birth && own->first_use >= pass->from;
}

static bool is_blank(const struct pass *pass, uint32_t buffer)
{
    const struct buffer_state *state = &pass->states[buffer];
    return state->content == CONTENT_BLANK ||
           (state->content == CONTENT_ABSENT && is_new(pass, buffer));
}

static bool can_take(const struct pass *pass, uint32_t buffer, uint32_t work)
{
    uint32_t copy = pass_buffer(pass, buffer)->last_opaque_copy;
    return replica_can_load(pass->replica, buffer) && (copy == FLOW_NONE || copy <= work);
}

static bool is_lost(const struct pass *pass, uint32_t buffer, uint32_t work)
{
    const struct buffer_state *state = &pass->states[buffer];
    return state->content == CONTENT_LOST ||
           (state->content == CONTENT_ABSENT && !is_new(pass, buffer) &&
            !can_take(pass, buffer, work));
}

/* `work` is the one that left it so, or FLOW_NONE. */
static void take_from_job(struct pass *pass, uint32_t buffer, uint32_t work)
{
    struct buffer_state *state = &pass->states[buffer];
    struct buffer_notes *notes = &pass->notes[buffer];
    bool is_unknown = notes->drifts_until > (work == FLOW_NONE ? 0 : work + 1);
    *state = (struct buffer_state){
        .content = CONTENT_JOBS, .writer = work, .checked = FLOW_NONE, .began_as_jobs = true};
    if (is_unknown && pass->mode == PASS_VARIED) {
        replica_fill(pass->replica, buffer, FILL_ZEROS);
        state->digest = replica_digest(pass->replica, buffer);
        notes->is_loaded = false;
        return;
    }
    if (!notes->is_loaded || work != FLOW_NONE) {
        replica_load(pass->replica, buffer);
        if (pass_buffer(pass, buffer)->element)
            notes->jobs = replica_digest(pass->replica, buffer);
    }
    /* A change to one of no known type would go unseen, and a new one shares its memory. */
    notes->is_loaded = pass_buffer(pass, buffer)->element && work == FLOW_NONE;
    state->digest = notes->jobs;
    if (state->digest.hits)
        state->trail = (struct trail){GTRACE_ORIGIN_HELD, work, buffer};
}

static void prepare(struct pass *pass, uint32_t buffer)
{
    struct buffer_state *state = &pass->states[buffer];
    if (state->content != CONTENT_ABSENT)
        return;
    if (!is_new(pass, buffer)) {
        take_from_job(pass, buffer, FLOW_NONE);
        return;
    }
    bool is_poisoned = pass->mode == PASS_POISONED && pass->notes[buffer].has_gaps;
    replica_fill(pass->replica, buffer, is_poisoned ? FILL_SOUGHT : FILL_BLANK);
    pass->notes[buffer].is_loaded = false;
    state->content = CONTENT_BLANK;
    if (pass_buffer(pass, buffer)->element)
        state->digest = replica_digest(pass->replica, buffer);
    if (is_poisoned)
        state->trail = (struct trail){GTRACE_ORIGIN_UNWRITTEN, FLOW_NONE, buffer};
}

static struct span written_by(const struct flow_work *transfer)
{
    return (struct span){transfer->work.values[0],
                         transfer->work.values[0] + transfer->work.values[1]};
}

static bool wrote_sought(struct pass *pass, const struct flow_work *transfer)
{
    uint32_t buffer = transfer->buffers.items[0];
    return pass->states[buffer].digest.hits &&
           replica_hits(pass->replica, buffer, written_by(transfer));
}

/* A kernel that has a blank buffer is taken to have only read the others, as is the failed one. */
static void pass_over(struct pass *pass, uint32_t number)
{
    const struct flow_work *work = &pass->replica->flow->work.items[number];
    struct trail given = pass->works[number].given;
    bool reads_others = dataflow_repeats_failed(pass->replica->flow, number);
    array_for_each(buffer, &work->buffers)
        reads_others |= is_blank(pass, *buffer);
    array_for_each(buffer, &work->buffers) {
        struct buffer_state *state = &pass->states[*buffer];
        bool is_result = !flow_is_kernel(work) ? buffer == work->buffers.items
                         : reads_others        ? is_blank(pass, *buffer)
                                               : state->content == CONTENT_REBUILT;
        if (!reads_others && flow_is_kernel(work) && state->trail.kind == GTRACE_ORIGIN_UPLOADED)
            state->trail = (struct trail){GTRACE_ORIGIN_HELD, number, *buffer};
        if (is_result && !can_take(pass, *buffer, number))
            *state = (struct buffer_state){.content = CONTENT_LOST, .writer = number};
        if (!is_result || !can_take(pass, *buffer, number))
            continue;
        take_from_job(pass, *buffer, number);
        if (!state->trail.kind || pass->notes[*buffer].drifts_until > number + 1)
            continue;
        if (work->is_upload && wrote_sought(pass, work))
            state->trail.kind = GTRACE_ORIGIN_UPLOADED;
        else if (given.kind == GTRACE_ORIGIN_MADE && !pass->replica->sought.is_integer)
            state->trail = given;
    }
}

static bool run_transfer(struct pass *pass, uint32_t number)
{
    const struct flow_work *work = &pass->replica->flow->work.items[number];
    uint32_t buffer = work->buffers.items[0], source = work->buffers.items[work->buffers.count - 1];
    struct buffer_state *state = &pass->states[buffer];
    if (!replica_run(pass->replica, work))
        return false;
    trail_note_change(pass, buffer, number,
                      pass_buffer(pass, buffer)->element ? replica_digest(pass->replica, buffer)
                                                         : (struct digest){0});
    if (!state->digest.hits)
        state->trail = (struct trail){0};
    if (!wrote_sought(pass, work))
        return true;
    if (work->work.signature->kind == GTRACE_KIND_MEMSET || work->is_upload)
        state->trail = (struct trail){work->is_upload ? GTRACE_ORIGIN_UPLOADED : GTRACE_ORIGIN_MADE,
                                      number, buffer};
    else if (pass->states[source].trail.kind)
        state->trail = pass->states[source].trail;
    else
        state->trail = (struct trail){GTRACE_ORIGIN_HELD, number, buffer};
    return true;
}

static void note_inputs(struct pass *pass, uint32_t number)
{
    const struct flow_work *work = &pass->replica->flow->work.items[number];
    struct work_notes *notes = &pass->works[number];
    *notes = (struct work_notes){.feeder = FLOW_NONE};
    for (size_t i = !flow_is_kernel(work); i < work->buffers.count; i++) {
        const struct buffer_state *state = &pass->states[work->buffers.items[i]];
        if (state->writer + 1 > notes->feeder + 1)
            notes->feeder = state->writer;
        if (state->content != CONTENT_BLANK && trail_is_better(state->trail, notes->given))
            notes->given = state->trail;
    }
}

static bool try_to_run(struct pass *pass, uint32_t number)
{
    const struct dataflow *flow = pass->replica->flow;
    const struct flow_work *work = &flow->work.items[number];
    bool can_run = !work->is_opaque;
    array_for_each(buffer, &work->buffers)
        can_run &= !is_lost(pass, *buffer, number);
    can_run = can_run && (!flow_is_kernel(work) || pass->has_code(&work->work, pass->context));
    for (size_t i = 0; can_run && i < work->buffers.count; i++)
        prepare(pass, work->buffers.items[i]);
    note_inputs(pass, number);
    /* An earlier turn of the failed kernel would fail too, if it found the bad value there. */
    if (!can_run || (pass->works[number].given.kind && dataflow_repeats_failed(flow, number)))
        return false;
    return flow_is_kernel(work) ? trail_run_kernel(pass, number) : run_transfer(pass, number);
}

static void note_gaps(struct pass *pass, uint32_t buffer)
{
    if (pass->mode == PASS_PLAIN &&
        sought_fits(&pass->replica->sought, pass_buffer(pass, buffer)->element))
        pass->notes[buffer].has_gaps =
            pass->states[buffer].content != CONTENT_JOBS && replica_has_gaps(pass->replica, buffer);
}

static void take_turn(struct pass *pass, uint32_t number)
{
    const struct flow_work *work = &pass->replica->flow->work.items[number];
    bool ran = try_to_run(pass, number);
    pass->works[number].ran = ran;
    if (!ran)
        pass_over(pass, number);
    array_for_each(buffer, &work->buffers) {
        const struct flow_buffer *own = pass_buffer(pass, *buffer);
        const struct buffer_state *state = &pass->states[*buffer];
        if (ran && own->first_use == number && is_new(pass, *buffer))
            note_gaps(pass, *buffer);
        if (ran && pass->mode == PASS_POISONED && !element_type(own->element)->is_float)
            pass->saw_pointers |= replica_holds_pointers(pass->replica, *buffer);
        if (number == pass->described && state->trail.buffer == *buffer &&
            state->trail.work == number)
            pass->description.result =
                replica_values(pass->replica, *buffer, true, false, pass->arena);
        if (pass->notes[*buffer].drifts_until == number + 1)
            take_from_job(pass, *buffer, number);
    }
}

static void compare_survivor(struct pass *pass, uint32_t buffer)
{
    const struct buffer_state *state = &pass->states[buffer];
    unsigned leniency = PASS_OVER_BLANKS | (pass->mode == PASS_POISONED ? PASS_OVER_SOUGHT : 0) |
                        (buffer == pass->goal ? INSIST_ON_SOUGHT : 0);
    if (replica_matches_job(pass->replica, buffer, leniency)) {
        pass->matched++;
    } else if (state->began_as_jobs && pass->mode == PASS_PLAIN) {
        pass->notes[buffer].drifts_until = state->writer + 1;
        pass->found_drift = true;
    } else if (state->writer < pass->mismatch) {
        pass->mismatch = state->writer;
    }
}

struct trail pass_run(struct pass *pass)
{
    const struct dataflow *flow = pass->replica->flow;
    uint32_t failed = dataflow_failed(flow);
    pass->replica->uses_other_filler = pass->mode == PASS_VARIED;
    pass->description = (struct trace_origin){0};
    pass->matched = 0;
    pass->mismatch = FLOW_NONE;
    pass->found_drift = pass->saw_pointers = false;
    session_reset(pass->replica->session);
    for (size_t i = 0; i < flow->buffers.count; i++)
        pass->states[i] = (struct buffer_state){.writer = FLOW_NONE, .checked = FLOW_NONE};
    for (uint32_t i = pass->from; i < failed && !pass->replica->failure; i++) {
        pass->works[i] = (struct work_notes){.feeder = FLOW_NONE};
        if (flow->work.items[i].matters)
            take_turn(pass, i);
    }
    if (!is_lost(pass, pass->goal, failed))
        prepare(pass, pass->goal);
    if (pass->states[pass->goal].content == CONTENT_BLANK)
        note_gaps(pass, pass->goal);
    for (uint32_t i = 0; i < flow->buffers.count; i++) {
        const struct flow_buffer *own = pass_buffer(pass, i);
        if (pass->states[i].content == CONTENT_REBUILT && own->element && !own->is_left_behind &&
            replica_can_load(pass->replica, i))
            compare_survivor(pass, i);
    }
    return pass->states[pass->goal].trail;
}
