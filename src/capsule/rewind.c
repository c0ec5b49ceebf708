/*
 * The stretch of work that is run again doubles until the bad value's trail ends inside it. Each
 * stretch's answer is sent at once, since the deadline may cut the next one short.
 *
 * An answer counts only if every tensor that was rebuilt and survives in the job came out the same,
 * bit for bit. That proves little where all is NaN. So the work that made the value must also be
 * given the same inputs when everything that had to be made up is made up differently.
 */
#include "capsule/rewind.h"

#include "analyze/blame/blame.h"
#include "analyze/blame/reruns.h"
#include "analyze/common/names.h"
#include "analyze/flow/refill.h"
#include "analyze/values/element.h"
#include "capsule/channel.h"
#include "capsule/pass.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/isolate.h"
#include "trace/errors.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    FIRST_STRETCH = 32,
    /* For a tensor that is older than the record, and so may have been bad for hours. */
    LONGEST_IDLE_STRETCH = 1024,
    MAX_DRIFT_PASSES = 3,
    MAX_LINKS = 4,
    MAX_FLAG_BYTES = 8,
};

struct search {
    const struct rewind *rewind;
    struct pass pass;
    struct trace_origin best;
    int socket;
};

static struct trace_link link_to(const struct dataflow *flow, uint32_t number)
{
    const struct work *work = &flow->work.items[number].work;
    return (struct trace_link){work->node ? work->node->signature : work->operation->signature,
                               dataflow_failed(flow) - number};
}

static struct trace_origin empty_origin(const struct rewind *rewind, enum gtrace_limit limit)
{
    return (struct trace_origin){.limit = limit,
                                 .operation = rewind->failed->work.operation->id,
                                 .node = rewind->failed->node};
}

/* An assert on a tensor's values is often given only a flag that earlier kernels computed. */
static uint32_t flag_of(const struct dataflow *flow)
{
    const struct work *failed = &flow->work.items[dataflow_failed(flow)].work;
    uint32_t flag = FLOW_NONE;
    for (struct argument argument = {0}; work_next_argument(failed, &argument);) {
        uint32_t number = argument_is_surely_pointer(&argument)
                              ? dataflow_argument(flow, argument.value)
                              : FLOW_NONE;
        if (number == FLOW_NONE)
            continue;
        const struct flow_buffer *buffer = &flow->buffers.items[number];
        if (!buffer->element || element_type(buffer->element)->size != 1 ||
            buffer->size > MAX_FLAG_BYTES)
            return FLOW_NONE;
        flag = number;
    }
    return flag;
}

static uint32_t choose_goal(struct rewind *rewind, const struct suspect *culprit)
{
    const struct dataflow *flow = &rewind->flow;
    const struct trace_incident *incident = rewind->plan->incident;
    const struct trace_values *guilty = suspect_guilty_values(culprit, incident);
    rewind->sought = (struct sought){0};
    if (!guilty)
        return suspect_error(culprit, incident) == ERROR_ASSERT ? flag_of(flow) : FLOW_NONE;
    bool is_float = element_type(guilty->element)->is_float;
    if (is_float ? !guilty->nans && !guilty->infinities : !guilty->outliers.count)
        return FLOW_NONE;
    if (!is_float)
        rewind->sought =
            (struct sought){true, (int64_t)guilty->outliers.items[0].value, guilty->element};
    uint32_t goal = dataflow_argument(flow, guilty->address);
    return goal != FLOW_NONE && sought_fits(&rewind->sought, flow->buffers.items[goal].element)
               ? goal
               : FLOW_NONE;
}

static void note_refill(struct rewind *rewind, struct arena *arena)
{
    uint32_t copy = refill_find(&rewind->flow, rewind->memory);
    if (copy == FLOW_NONE)
        return;
    struct trace_origin *origin = &rewind->capsule->incident.postmortem.origin;
    *origin = empty_origin(rewind, GTRACE_LIMIT_NONE);
    origin->kind = GTRACE_ORIGIN_REFILLED;
    (void)array_append(arena, &origin->links, link_to(&rewind->flow, copy));
}

void rewind_prepare(struct rewind *rewind, struct arena *arena)
{
    CLEANUP(arena_deinit) struct arena scratch = {0};
    const struct trace_incident *incident = rewind->plan->incident;
    struct blame blame;
    blame_incident(&blame, incident, rewind->capsule->markers, &scratch);
    const struct suspect *first = blame.suspects.items;
    rewind->goal = FLOW_NONE;
    rewind->capsule->incident.postmortem.origin = (struct trace_origin){0};
    /* What a race or an overrun left in memory does not come out of the work before it. */
    if (blame.confidence < CONFIDENCE_LIKELY || !first->rerun || suspect_accusation(first) ||
        first->signature->kind != GTRACE_KIND_LAUNCH)
        return;
    rewind->failed = plan_find(rewind->plan, first);
    if (!rewind->failed || !dataflow_build(&rewind->flow, &rewind->failed->work, arena))
        return;
    rewind->goal = choose_goal(rewind, first);
    dataflow_slice(&rewind->flow, rewind->goal, arena);
    note_refill(rewind, arena);
}

static bool has_code(const struct work *work, void *context)
{
    const struct rewind *rewind = context;
    if (rewind->fetch_code)
        rewind->fetch_code(work->kernel->code, rewind->context);
    return capsule_code(rewind->capsule, work->kernel->code);
}

static void send_best(struct search *search, enum gtrace_limit limit)
{
    search->best.limit = limit;
    CLEANUP(descriptor_close) int file = record_to_file(&origin_schema, &search->best);
    channel_send(search->socket, &(struct message){.kind = TELL_PROGRESS}, file);
}

static bool only_moves(const struct flow_work *work)
{
    return flow_is_kernel(work) ? name_contains_any(work->work.kernel->name, "copy|Copy")
                                : !work->is_upload;
}

static void add_links(struct search *search, uint32_t number)
{
    const struct dataflow *flow = &search->rewind->flow;
    struct trace_origin *origin = &search->best;
    size_t most =
        search->rewind->sought.is_integer && origin->kind == GTRACE_ORIGIN_MADE ? MAX_LINKS : 1;
    while (number != FLOW_NONE && origin->links.count < most) {
        if ((!origin->links.count || !only_moves(&flow->work.items[number])) &&
            !array_append(search->pass.arena, &origin->links, link_to(flow, number)))
            return;
        number = number >= search->pass.from ? search->pass.works[number].feeder : FLOW_NONE;
    }
}

static uint64_t turns_since(const struct dataflow *flow, uint32_t number)
{
    uint32_t failed = dataflow_failed(flow);
    uint64_t turns = 0;
    for (uint32_t i = number; i < failed; i++)
        turns += dataflow_repeats_failed(flow, i);
    return turns;
}

static void keep(struct search *search, struct trail trail)
{
    struct pass *pass = &search->pass;
    const struct flow_buffer *buffer = &search->rewind->flow.buffers.items[trail.buffer];
    uint32_t checked = pass->states[pass->goal].checked;
    struct trace_origin *origin = &search->best;
    *origin = empty_origin(search->rewind, GTRACE_LIMIT_NONE);
    origin->kind = trail.kind;
    origin->inputs = pass->description.inputs;
    origin->result = pass->description.result;
    origin->site = buffer->site;
    origin->time_ns = buffer->time_ns;
    origin->is_optimizers = buffer->is_optimizers;
    origin->is_inferred = trail.kind == GTRACE_ORIGIN_UPLOADED &&
                          search->rewind->flow.work.items[trail.work].is_opaque;
    origin->matched = pass->matched;
    origin->turns = turns_since(&search->rewind->flow,
                                trail.work == FLOW_NONE ? buffer->first_use : trail.work);
    if (trail.kind == GTRACE_ORIGIN_HELD && replica_can_load(pass->replica, trail.buffer))
        origin->result = replica_values(pass->replica, trail.buffer, true, true, pass->arena);
    else if (buffer->tensor)
        origin->result.layout = buffer->tensor->layout;
    if (checked != FLOW_NONE && !pass->states[pass->goal].digest.hits &&
        replica_can_load(pass->replica, checked))
        origin->checked = replica_values(pass->replica, checked, true, true, pass->arena);
    add_links(search, trail.work);
}

static struct trail run(struct search *search, enum pass_mode mode, uint32_t described)
{
    search->pass.mode = mode;
    search->pass.described = described;
    return pass_run(&search->pass);
}

static bool is_sound(const struct pass *pass)
{
    return !pass->replica->failure && pass->mismatch == FLOW_NONE && !pass->found_drift;
}

static struct trail run_stretch(struct search *search, uint32_t from)
{
    struct pass *pass = &search->pass;
    pass->from = from;
    memset(pass->notes, 0, search->rewind->flow.buffers.count * sizeof(*pass->notes));
    replica_map(pass->replica, from);
    struct trail trail = run(search, PASS_PLAIN, FLOW_NONE);
    for (int i = 1; i < MAX_DRIFT_PASSES && pass->found_drift; i++)
        trail = run(search, PASS_PLAIN, FLOW_NONE);
    return trail;
}

static bool confirm(struct search *search, struct trail trail)
{
    struct pass *pass = &search->pass;
    uint64_t inputs = pass->works[trail.work].input_hash;
    struct trail again = run(search, PASS_VARIED, trail.work);
    if (!is_sound(pass) || again.kind != trail.kind || again.work != trail.work ||
        pass->works[trail.work].input_hash != inputs ||
        (trail.kind == GTRACE_ORIGIN_MADE && !pass->matched))
        return false;
    keep(search, again);
    return true;
}

/* A kernel may have written the gaps by way of a table, or a pointer in another form. */
static bool blame_gaps(struct search *search)
{
    struct pass *pass = &search->pass;
    bool has_gaps = false;
    for (size_t i = 0; i < search->rewind->flow.buffers.count; i++)
        has_gaps |= pass->notes[i].has_gaps;
    struct trail trail = has_gaps ? run(search, PASS_POISONED, FLOW_NONE) : (struct trail){0};
    if (trail.kind != GTRACE_ORIGIN_UNWRITTEN || !is_sound(pass) || pass->saw_pointers ||
        dataflow_may_miss_writer(&search->rewind->flow, trail.buffer))
        return false;
    keep(search, trail);
    return true;
}

static uint32_t start_of(const struct dataflow *flow, uint32_t floor, size_t length)
{
    uint32_t from = dataflow_failed(flow);
    while (from > floor && length)
        length -= flow->work.items[--from].matters;
    return from;
}

/* Why a longer stretch cannot help with this trail, or 0. */
static enum gtrace_limit dead_end(const struct search *search, struct trail trail, size_t length)
{
    const struct dataflow *flow = &search->rewind->flow;
    const struct flow_buffer *buffer = &flow->buffers.items[trail.buffer];
    if (buffer->is_optimizers)
        return GTRACE_LIMIT_OPTIMIZER;
    bool was_run = trail.work != FLOW_NONE && trail.work >= search->pass.from &&
                   search->pass.works[trail.work].ran;
    if (!buffer->element && was_run)
        return GTRACE_LIMIT_UNKNOWN_WORK;
    if (trail.work != FLOW_NONE)
        return flow->work.items[trail.work].is_opaque || search->pass.from == flow->floor
                   ? GTRACE_LIMIT_INPUTS
                   : GTRACE_LIMIT_NONE;
    return !buffer->is_seen_from_birth && length >= LONGEST_IDLE_STRETCH ? GTRACE_LIMIT_HISTORY
                                                                         : GTRACE_LIMIT_NONE;
}

/* Gives why it got no further. */
static enum gtrace_limit follow(struct search *search)
{
    const struct dataflow *flow = &search->rewind->flow;
    struct pass *pass = &search->pass;
    uint32_t floor = flow->floor, reached = FLOW_NONE;
    enum gtrace_limit limit = flow->limit;
    for (size_t length = FIRST_STRETCH;;) {
        uint32_t from = start_of(flow, floor, length);
        if (from >= reached)
            return limit;
        struct trail trail = run_stretch(search, from);
        uint32_t mismatch = pass->mismatch;
        bool is_right = is_sound(pass);
        if ((!is_right || !trail.kind) && blame_gaps(search))
            return GTRACE_LIMIT_NONE;
        if (is_right && trail.kind && trail.kind != GTRACE_ORIGIN_HELD && confirm(search, trail))
            return GTRACE_LIMIT_NONE;
        if (pass->replica->failure)
            return pass->replica->failure;
        if (is_right && !trail.kind)
            return search->best.kind ? GTRACE_LIMIT_DIFFERS : GTRACE_LIMIT_NONE;
        if (mismatch == FLOW_NONE && (!is_right || trail.kind != GTRACE_ORIGIN_HELD))
            return GTRACE_LIMIT_DIFFERS;
        if (!is_right) {
            floor = mismatch + 1;
            limit = GTRACE_LIMIT_DIFFERS;
            continue;
        }
        keep(search, trail);
        send_best(search, GTRACE_LIMIT_TIME);
        enum gtrace_limit end = dead_end(search, trail, length);
        if (end)
            return end;
        reached = from;
        length *= 2;
    }
}

static void search_here(const struct rewind *rewind, int socket)
{
    const struct dataflow *flow = &rewind->flow;
    CLEANUP(arena_deinit) struct arena arena = {0};
    char trouble[TROUBLE_SIZE];
    CLEANUP(session_deinit)
    struct session session = {
        .capsule = rewind->capsule, .gpu.trouble = trouble, .space.memory = rewind->memory};
    CLEANUP(replica_deinit)
    struct replica replica = {.session = &session, .flow = flow, .sought = rewind->sought};
    struct search search = {
        .rewind = rewind,
        .pass = {.replica = &replica,
                 .goal = rewind->goal,
                 .states = arena_alloc(&arena, flow->buffers.count, sizeof(struct buffer_state)),
                 .notes = arena_alloc(&arena, flow->buffers.count, sizeof(struct buffer_notes)),
                 .works = arena_alloc(&arena, flow->work.count, sizeof(struct work_notes)),
                 .has_code = has_code,
                 .context = (void *)rewind,
                 .arena = &arena},
        .best = empty_origin(rewind, GTRACE_LIMIT_NONE),
        .socket = socket,
    };
    span_set reach = {0};
    array_for_each(buffer, &flow->buffers)
        spans_add(&reach, buffer->address, buffer->address + buffer->size, &arena);
    if (!arena.failed && session_open(&session, rewind->plan, rewind->driver, &reach))
        send_best(&search, follow(&search));
    else
        send_best(&search, session.gpu.lacked_room ? GTRACE_LIMIT_ROOM : GTRACE_LIMIT_FAILURE);
}

void rewind_run(const struct rewind *rewind, struct arena *arena)
{
    struct trace_origin *origin = &rewind->capsule->incident.postmortem.origin;
    int ends[2];
    if (rewind->goal == FLOW_NONE || origin->kind ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) != 0)
        return;
    uint64_t now_ns = clock_now(),
             deadline_ns = rewind->deadline_ns ? rewind->deadline_ns : UINT64_MAX;
    pid_t child = now_ns < deadline_ns ? isolate_fork() : -1;
    if (child == 0) {
        setenv("CUDA_ENABLE_COREDUMP_ON_EXCEPTION", "0", true);
        search_here(rewind, ends[1]);
        _exit(EXIT_SUCCESS);
    }
    char ending[ENDING_SIZE] = "";
    if (child > 0)
        isolate_await(child, deadline_ns - now_ns, ending);
    *origin = empty_origin(rewind, GTRACE_LIMIT_TIME);
    struct message message;
    for (int file; channel_receive(ends[0], &message, &file); descriptor_close(&file)) {
        struct trace_origin later = {0};
        if (record_from_file(&origin_schema, &later, file, arena))
            *origin = later;
    }
    if (origin->limit == GTRACE_LIMIT_TIME && clock_now() < deadline_ns)
        origin->limit = GTRACE_LIMIT_FAILURE;
    close(ends[0]);
    close(ends[1]);
}
