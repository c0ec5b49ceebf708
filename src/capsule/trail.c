/*
 * What a kernel wrote shows in its buffers' digests. When it writes the bad value and was given it
 * too, an experiment tells whether it only passed it on: it is run with a stand-in for that input.
 */
#include "capsule/trail.h"

#include "analyze/values/element.h"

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

bool trail_is_better(struct trail trail, struct trail other)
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

void trail_note_change(struct pass *pass, uint32_t buffer, uint32_t work, struct digest digest)
{
    struct buffer_state *state = &pass->states[buffer];
    state->content = CONTENT_REBUILT;
    state->digest = digest;
    state->possible_trail = (struct trail){0};
    state->writer = work;
    pass->notes[buffer].is_loaded = false;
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
            replica_replace(turn->pass->replica, buffer, stand_in);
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
            if (turn->before[i].digest.hits && trail_is_better(trail, next) &&
                (!count || trail_is_better(trails[count - 1], trail)))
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

/* The trail of a bad value that an experiment has shown a buffer of unknown type to hold. */
static struct trail trail_through(const struct turn *turn, size_t position, uint32_t result)
{
    const struct pass *pass = turn->pass;
    const struct dataflow *flow = pass->replica->flow;
    uint32_t untyped = turn->work->buffers.items[position];
    uint32_t earlier = dataflow_user_before(flow, untyped, turn->number);
    if (turn->before[position].possible_trail.kind)
        return turn->before[position].possible_trail;
    /* One operator's kernels hand each other partial results in an old workspace. */
    if (earlier == FLOW_NONE || earlier < pass->from || earlier + 1 != turn->number ||
        !pass->works[earlier].ran || pass->replica->sought.is_integer ||
        !flow_is_kernel(&flow->work.items[earlier]) ||
        !index_same_line(turn->work->work.index, flow->work.items[earlier].work.signature->site,
                         turn->work->work.signature->site))
        return (struct trail){GTRACE_ORIGIN_HELD, earlier, untyped};
    struct trail given = pass->works[earlier].given;
    return given.kind ? given : (struct trail){GTRACE_ORIGIN_MADE, turn->number, result};
}

/* Whether the input has no known type and had something like the bad value before the kernel. */
static bool may_have_held(struct turn *turn, size_t position)
{
    uint32_t buffer = turn->work->buffers.items[position];
    const struct flow_buffer *own = pass_buffer(turn->pass, buffer);
    if (own->element || turn->before[position].content == CONTENT_BLANK)
        return false;
    begin_experiment(turn);
    return replica_hits(turn->pass->replica, buffer, (struct span){own->address, UINT64_MAX});
}

/* An input of unknown type is not taken to be clean until that has been tried. */
static struct trail trail_from_untyped(struct turn *turn, uint32_t result)
{
    struct replica *replica = turn->pass->replica;
    const trace_ids *buffers = &turn->work->buffers;
    bool any_may_have = false;
    for (size_t i = 0; i < buffers->count; i++) {
        if (!may_have_held(turn, i))
            continue;
        if (replica_holds_pointers(replica, buffers->items[i]))
            return (struct trail){GTRACE_ORIGIN_HELD, turn->number, result};
        any_may_have = true;
        replica_replace(replica, buffers->items[i], 0);
        if (shows_passing_on(turn, result, end_experiment(turn, result)))
            return trail_through(turn, i, result);
    }
    if (!any_may_have)
        return (struct trail){0};
    /* Several inputs may bring it to the same places, so that none is missed by itself. */
    begin_experiment(turn);
    for (size_t i = 0; i < buffers->count; i++) {
        if (turn->before[i].digest.hits || !pass_buffer(turn->pass, buffers->items[i])->element)
            replica_replace(replica, buffers->items[i], 0);
    }
    struct trail trails[MAX_TRAILS_TRIED];
    if (!shows_passing_on(turn, result, end_experiment(turn, result)))
        return (struct trail){0};
    return given_trails(turn, trails) ? trails[0]
                                      : (struct trail){GTRACE_ORIGIN_HELD, turn->number, result};
}

/* Such a result's bits may only look like the bad value, so this is kept until one proves it. */
static void find_possible_trail(struct turn *turn, uint32_t result)
{
    struct pass *pass = turn->pass;
    struct buffer_state *state = &pass->states[result];
    if (turn->has_experimented)
        replica_restore(pass->replica, turn->work, AFTER_WORK);
    state->digest = replica_digest(pass->replica, result);
    struct trail trail = state->digest.hits ? trail_passed_on(turn, result) : (struct trail){0};
    bool is_sure = true;
    for (size_t i = 0; state->digest.hits && !trail.kind && i < turn->work->buffers.count; i++)
        is_sure &= !may_have_held(turn, i);
    state->possible_trail = trail.kind
                                ? trail
                                : (struct trail){is_sure ? GTRACE_ORIGIN_MADE : GTRACE_ORIGIN_HELD,
                                                 turn->number, result};
    state->digest = (struct digest){0};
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
            trail_is_better(turn->before[i].trail, of_flags))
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
    const struct flow_buffer *own = pass_buffer(pass, result);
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
            state->checked = sums_up(pass_buffer(pass, input)) ? turn->before[i].checked : input;
    }
}

/* A kernel that changed nothing has written what was there, so its result is among the job's. */
static void find_silent_results(struct turn *turn)
{
    struct pass *pass = turn->pass;
    for (size_t i = 0; i < turn->work->buffers.count; i++) {
        uint32_t buffer = turn->work->buffers.items[i];
        struct buffer_state *state = &pass->states[buffer];
        state->possible_trail = (struct trail){0};
        if (!state->digest.hits)
            continue;
        begin_experiment(turn);
        replica_replace(pass->replica, buffer, 0);
        if (end_experiment(turn, buffer).hits)
            trail_note_change(pass, buffer, turn->number, state->digest);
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
        bool is_typed = pass_buffer(pass, *buffer)->element;
        struct digest digest = is_typed ? replica_digest(pass->replica, *buffer) : state->digest;
        if (is_typed ? digest.hash == state->digest.hash : state->content != CONTENT_BLANK)
            continue;
        trail_note_change(pass, *buffer, turn->number, digest);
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
            if (pass_buffer(pass, buffer)->element && turn->before[i].content != CONTENT_BLANK &&
                (in_place || pass->states[buffer].writer != turn->number))
                (void)array_append(
                    pass->arena, &pass->description.inputs,
                    replica_values(pass->replica, buffer, false, false, pass->arena));
        }
    }
}

bool trail_run_kernel(struct pass *pass, uint32_t number)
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
        if (state->writer == number && pass_buffer(pass, *buffer)->element)
            find_trail(&turn, *buffer);
        else if (state->writer == number)
            find_possible_trail(&turn, *buffer);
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
