/*
 * A buffer that was born in the stretch starts blank, and an older one as the job has it now. Work
 * that needs a buffer which is neither is passed over, and its results are taken from the job.
 *
 * What a kernel wrote shows in its buffers' digests. When it writes the bad value and was given it
 * too, an experiment tells whether it only passed it on: it is run with a stand-in for that input.
 *
 * An older buffer that the stretch changes and does not leave as the job's "drifts": a counter,
 * say, that has now been raised twice. The next pass puts the job's back after its last change.
 */
#include "capsule/pass.h"

#include "analyze/values/element.h"

#include <string.h>

enum {
    MAX_TRAILS_TRIED = 4
};

/* One kernel, with its buffers' states as they were before it. */
struct turn {
    struct pass *pass;
    uint32_t number;
    const struct flow_work *work;
    struct buffer_state *before; /* by position in the work's buffers */
    bool has_experimented;
};

static const struct flow_buffer *buffer_at(const struct pass *pass, uint32_t buffer)
{
    return &pass->replica->flow->buffers.items[buffer];
}

static bool is_new(const struct pass *pass, uint32_t buffer)
{
    const struct flow_buffer *own = buffer_at(pass, buffer);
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
    uint32_t copy = buffer_at(pass, buffer)->last_opaque_copy;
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
        if (buffer_at(pass, buffer)->element)
            notes->jobs = replica_digest(pass->replica, buffer);
    }
    /* A change to one of no known type would go unseen, and a new one shares its memory. */
    notes->is_loaded = buffer_at(pass, buffer)->element && work == FLOW_NONE;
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
    if (buffer_at(pass, buffer)->element)
        state->digest = replica_digest(pass->replica, buffer);
    if (is_poisoned)
        state->trail = (struct trail){GTRACE_ORIGIN_UNWRITTEN, FLOW_NONE, buffer};
}

/* A trail that has an end goes before one that was lost, and an early one before a late one. */
static bool is_better(struct trail trail, struct trail other)
{
    if (!trail.kind || !other.kind)
        return trail.kind;
    if ((trail.kind == GTRACE_ORIGIN_HELD) != (other.kind == GTRACE_ORIGIN_HELD))
        return other.kind == GTRACE_ORIGIN_HELD;
    return trail.work + 1 != other.work + 1 ? trail.work + 1 < other.work + 1
                                            : trail.buffer < other.buffer;
}

static bool is_same(struct trail trail, struct trail other)
{
    return trail.kind == other.kind && trail.work == other.work && trail.buffer == other.buffer;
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
           replica_hits(pass->replica, buffer, written_by(transfer),
                        buffer_at(pass, buffer)->element);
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

static void note_change(struct pass *pass, uint32_t buffer, uint32_t work, struct digest digest)
{
    struct buffer_state *state = &pass->states[buffer];
    state->content = CONTENT_REBUILT;
    state->digest = digest;
    state->writer = work;
    pass->notes[buffer].is_loaded = false;
}

static bool run_transfer(struct pass *pass, uint32_t number)
{
    const struct flow_work *work = &pass->replica->flow->work.items[number];
    uint32_t buffer = work->buffers.items[0], source = work->buffers.items[work->buffers.count - 1];
    struct buffer_state *state = &pass->states[buffer];
    if (!replica_run(pass->replica, work))
        return false;
    note_change(pass, buffer, number,
                buffer_at(pass, buffer)->element ? replica_digest(pass->replica, buffer)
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

static void begin_experiment(struct turn *turn)
{
    struct replica *replica = turn->pass->replica;
    if (!turn->has_experimented)
        replica_save(replica, turn->work, AFTER_WORK);
    turn->has_experimented = true;
    replica_restore(replica, turn->work, BEFORE_WORK);
}

static struct digest end_experiment(struct turn *turn, uint32_t result)
{
    replica_run(turn->pass->replica, turn->work);
    return replica_digest(turn->pass->replica, result);
}

/* The result if the inputs with this trail had stand-ins; or all of them, for an empty trail. */
static struct digest result_without(struct turn *turn, struct trail trail, unsigned stand_in,
                                    uint32_t result)
{
    begin_experiment(turn);
    for (size_t i = 0; i < turn->work->buffers.count; i++) {
        uint32_t buffer = turn->work->buffers.items[i];
        if (turn->before[i].digest.hits && (!trail.kind || is_same(turn->before[i].trail, trail)))
            replica_replace(turn->pass->replica, buffer, buffer_at(turn->pass, buffer)->element,
                            stand_in);
    }
    return end_experiment(turn, result);
}

/* Work that only moves an integer moves its stand-in to the same places. */
static bool shows_passing_on(const struct turn *turn, uint32_t result, struct digest without)
{
    const struct digest *with = &turn->pass->states[result].digest;
    return turn->pass->replica->sought.is_integer ? without.hash == with->replaced_hash
                                                  : without.hits < with->hits;
}

static size_t given_trails(const struct turn *turn, struct trail trails[MAX_TRAILS_TRIED])
{
    size_t count = 0;
    for (; count < MAX_TRAILS_TRIED; count++) {
        struct trail next = {0};
        for (size_t i = 0; i < turn->work->buffers.count; i++) {
            struct trail trail = turn->before[i].trail;
            if (turn->before[i].digest.hits && is_better(trail, next) &&
                (!count || is_better(trails[count - 1], trail)))
                next = trail;
        }
        if (!next.kind)
            break;
        trails[count] = next;
    }
    return count;
}

static struct trail trail_passed_on(struct turn *turn, uint32_t result)
{
    struct trail trails[MAX_TRAILS_TRIED];
    size_t count = given_trails(turn, trails);
    for (unsigned stand_in = 0; count && stand_in < sought_stand_ins(&turn->pass->replica->sought);
         stand_in++) {
        for (size_t i = 0; count > 1 && i < count; i++) {
            if (shows_passing_on(turn, result, result_without(turn, trails[i], stand_in, result)))
                return trails[i];
        }
        if (shows_passing_on(turn, result,
                             result_without(turn, (struct trail){0}, stand_in, result)))
            return trails[0];
    }
    return (struct trail){0};
}

/* One operator's kernels hand each other partial results in a workspace, which has no type. */
static struct trail trail_through(const struct turn *turn, uint32_t untyped, uint32_t result)
{
    const struct pass *pass = turn->pass;
    const struct dataflow *flow = pass->replica->flow;
    uint32_t earlier = dataflow_user_before(flow, untyped, turn->number);
    if (earlier == FLOW_NONE || earlier < pass->from || earlier + 1 != turn->number ||
        !pass->works[earlier].ran || pass->replica->sought.is_integer ||
        !flow_is_kernel(&flow->work.items[earlier]) ||
        !index_same_line(turn->work->work.index, flow->work.items[earlier].work.signature->site,
                         turn->work->work.signature->site))
        return (struct trail){GTRACE_ORIGIN_HELD, earlier, untyped};
    struct trail given = pass->works[earlier].given;
    return given.kind ? given : (struct trail){GTRACE_ORIGIN_MADE, turn->number, result};
}

/* An input of unknown type is not taken to be clean until that has been tried. */
static struct trail trail_from_untyped(struct turn *turn, uint32_t result)
{
    struct replica *replica = turn->pass->replica;
    uint32_t element = sought_element(&replica->sought, buffer_at(turn->pass, result)->element);
    for (size_t i = 0; i < turn->work->buffers.count; i++) {
        uint32_t buffer = turn->work->buffers.items[i];
        const struct flow_buffer *own = buffer_at(turn->pass, buffer);
        if (own->element || turn->before[i].content == CONTENT_BLANK)
            continue;
        begin_experiment(turn);
        if (!replica_hits(replica, buffer, (struct span){own->address, UINT64_MAX}, element))
            continue;
        if (replica_holds_pointers(replica, buffer))
            return (struct trail){GTRACE_ORIGIN_HELD, turn->number, result};
        replica_replace(replica, buffer, element, 0);
        if (shows_passing_on(turn, result, end_experiment(turn, result)))
            return trail_through(turn, buffer, result);
    }
    return (struct trail){0};
}

static bool sums_up(const struct flow_buffer *buffer)
{
    uint32_t size = element_type(buffer->element)->size;
    return buffer->element && (size == 1 || buffer->size == size);
}

/* A flag has no bad value itself, but may be false because of one. */
static struct trail trail_of_flag(struct turn *turn, uint32_t flag)
{
    struct trail of_flags = {0}, trails[MAX_TRAILS_TRIED];
    for (size_t i = 0; i < turn->work->buffers.count; i++) {
        if (!turn->before[i].digest.hits && turn->work->buffers.items[i] != flag &&
            is_better(turn->before[i].trail, of_flags))
            of_flags = turn->before[i].trail;
    }
    if (of_flags.kind || !given_trails(turn, trails))
        return of_flags;
    bool is_cause = result_without(turn, (struct trail){0}, 0, flag).hash !=
                    turn->pass->states[flag].digest.hash;
    return is_cause ? trails[0] : (struct trail){0};
}

static void find_trail(struct turn *turn, uint32_t result)
{
    struct pass *pass = turn->pass;
    const struct flow_buffer *own = buffer_at(pass, result);
    struct buffer_state *state = &pass->states[result];
    struct trail trail = {0};
    if (state->digest.hits) {
        trail = trail_passed_on(turn, result);
        trail = trail.kind ? trail : trail_from_untyped(turn, result);
        trail = trail.kind ? trail : (struct trail){GTRACE_ORIGIN_MADE, turn->number, result};
    } else if (element_type(own->element)->size == 1 && !pass->replica->sought.is_integer) {
        trail = trail_of_flag(turn, result);
    }
    state->trail = trail;
    state->checked = FLOW_NONE;
    for (size_t i = 0; trail.kind && sums_up(own) && i < turn->work->buffers.count; i++) {
        uint32_t input = turn->work->buffers.items[i];
        if (input != result && is_same(turn->before[i].trail, trail))
            state->checked = sums_up(buffer_at(pass, input)) ? turn->before[i].checked : input;
    }
}

/* A kernel that changed nothing has written what was there, so its result is among the job's. */
static void find_silent_results(struct turn *turn)
{
    struct pass *pass = turn->pass;
    for (size_t i = 0; i < turn->work->buffers.count; i++) {
        uint32_t buffer = turn->work->buffers.items[i];
        struct buffer_state *state = &pass->states[buffer];
        if (!state->digest.hits)
            continue;
        begin_experiment(turn);
        replica_replace(pass->replica, buffer, buffer_at(pass, buffer)->element, 0);
        if (end_experiment(turn, buffer).hits)
            note_change(pass, buffer, turn->number, state->digest);
        else if (state->content == CONTENT_JOBS && state->trail.kind == GTRACE_ORIGIN_UPLOADED)
            state->trail = (struct trail){GTRACE_ORIGIN_HELD, turn->number, buffer};
    }
}

static bool find_results(struct turn *turn)
{
    struct pass *pass = turn->pass;
    bool has_result = false;
    array_for_each(buffer, &turn->work->buffers) {
        struct buffer_state *state = &pass->states[*buffer];
        bool is_typed = buffer_at(pass, *buffer)->element;
        struct digest digest = is_typed ? replica_digest(pass->replica, *buffer) : state->digest;
        if (is_typed ? digest.hash == state->digest.hash : state->content != CONTENT_BLANK)
            continue;
        note_change(pass, *buffer, turn->number, digest);
        has_result = true;
    }
    return has_result;
}

static void describe_inputs(struct turn *turn)
{
    struct pass *pass = turn->pass;
    begin_experiment(turn);
    for (int in_place = false; in_place <= true && !pass->description.inputs.count; in_place++) {
        for (size_t i = 0; i < turn->work->buffers.count; i++) {
            uint32_t buffer = turn->work->buffers.items[i];
            if (buffer_at(pass, buffer)->element && turn->before[i].content != CONTENT_BLANK &&
                (in_place || pass->states[buffer].writer != turn->number))
                (void)array_append(
                    pass->arena, &pass->description.inputs,
                    replica_values(pass->replica, buffer, false, false, pass->arena));
        }
    }
}

static bool run_kernel(struct pass *pass, uint32_t number)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    const struct flow_work *work = &pass->replica->flow->work.items[number];
    struct turn turn = {.pass = pass,
                        .number = number,
                        .work = work,
                        .before = arena_alloc(&arena, work->buffers.count, sizeof(*turn.before))};
    for (size_t i = 0; turn.before && i < work->buffers.count; i++)
        turn.before[i] = pass->states[work->buffers.items[i]];
    replica_save(pass->replica, work, BEFORE_WORK);
    if (!turn.before || !replica_run(pass->replica, work))
        return false;
    if (!find_results(&turn))
        find_silent_results(&turn);
    array_for_each(buffer, &work->buffers) {
        const struct buffer_state *state = &pass->states[*buffer];
        if (state->writer == number && buffer_at(pass, *buffer)->element)
            find_trail(&turn, *buffer);
        else if (state->content != CONTENT_BLANK && !pass->notes[*buffer].has_gaps)
            pass->works[number].input_hash =
                hash_mix(pass->works[number].input_hash, state->digest.hash);
    }
    if (number == pass->described)
        describe_inputs(&turn);
    if (turn.has_experimented)
        replica_restore(pass->replica, work, AFTER_WORK);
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
        if (state->content != CONTENT_BLANK && is_better(state->trail, notes->given))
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
    return flow_is_kernel(work) ? run_kernel(pass, number) : run_transfer(pass, number);
}

static void note_gaps(struct pass *pass, uint32_t buffer)
{
    if (pass->mode == PASS_PLAIN &&
        sought_fits(&pass->replica->sought, buffer_at(pass, buffer)->element))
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
        const struct flow_buffer *own = buffer_at(pass, *buffer);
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
        const struct flow_buffer *own = buffer_at(pass, i);
        if (pass->states[i].content == CONTENT_REBUILT && own->element && !own->is_left_behind &&
            replica_can_load(pass->replica, i))
            compare_survivor(pass, i);
    }
    return pass->states[pass->goal].trail;
}
