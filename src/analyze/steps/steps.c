#include "analyze/steps/steps.h"

#include "analyze/common/frames.h"
#include "analyze/common/names.h"
#include "analyze/common/operators.h"
#include "analyze/steps/causes.h"
#include "trace/events.h"
#include "trace/lookup.h"

/* An autotuner makes other calls between those that give it away. */
#define AUTOTUNING_REACH_NS (20 * NS_PER_MS)

enum {
    MAX_SOURCES = 1 << 16,
    MAX_PHASES = 16,
    TINY_BLOCKS = 16,
    SHARED_PERCENT = 10, /* a shorter visit by another process spoils little */
    /* Longer than any run. What a damaged trace holds beyond it could overflow a sum. */
    MAX_TIME_BITS = 60,
};

/* What is done with a signature's events, worked out once so that the inner loop is short. */
struct step_route {
    void (*add)(struct steps *steps, const struct step_route *route,
                const struct trace_signature *signature, const struct trace_event *event);
    struct call_source *source;
    const struct profile_row *line;
    struct activity activity; /* of a look, like the next */
    bool is_users;
    uint32_t stream;
    uint32_t tid;
    bool is_tiny;
    bool is_collective;
};

struct step_search {
    struct profile_window window;
    bool has_blocked_events; /* without them a copy or an allocation would look like host code */
    bool all_sampled;
    enum step_framework framework;

    const struct trace_dictionary *dictionary;
    struct buffer routes; /* by signature */
    struct profile_table lines;
    struct map sources;
    struct map launching_threads;
    uint64_t autotuning_until_ns;
    struct stretch stretch;
    struct phase *phases[MAX_PHASES];
    size_t phase_count;

    bool counts_wall; /* which needs the GPU's work throughout */
    bool has_segment;
    struct wall_count wall;
    uint64_t end_ns;
    uint64_t shared_ns;
};

void steps_deinit(struct steps *steps)
{
    struct step_search *search = steps->search;
    if (search) {
        buffer_deinit(&search->routes);
        profile_table_deinit(&search->lines);
        map_deinit(&search->sources);
        map_deinit(&search->launching_threads);
        map_deinit(&search->wall.lines);
        stretch_deinit(&search->stretch);
        for (size_t i = 0; i < search->phase_count; i++)
            map_deinit(&search->phases[i]->accounts);
    }
    copies_deinit(&steps->copies);
    arena_deinit(&steps->arena);
    *steps = (struct steps){0};
}

void steps_start(struct steps *steps, const struct trace_process *process,
                 struct profile_window window)
{
    struct step_search *search = steps->search = arena_alloc(&steps->arena, 1, sizeof(*search));
    if (!search)
        return;
    steps->arena.failed |= !stretch_init(&search->stretch);
    steps->copies.partial = profile_was_partial(process);
    search->window = window;
    search->has_blocked_events = process->blocked_from_ns;
    search->all_sampled = process->tier_asked == GTRACE_TIER_SAMPLED && !steps->copies.partial &&
                          process->markers != GTRACE_MARKERS_OFF;
    search->counts_wall = search->all_sampled ||
                          (process->tier_asked == GTRACE_TIER_TIMING && !steps->copies.partial);
    search->wall = (struct wall_count){
        .wall = &steps->wall, .arena = &steps->arena, .is_sampled = search->all_sampled};
    steps->wall.before_cuda_ns = process->age_ns;
}

static struct phase *phase_for(struct steps *steps, struct call_source *marker)
{
    struct step_search *search = steps->search;
    if (marker->phase || search->phase_count == MAX_PHASES)
        return marker->phase;
    marker->phase = arena_alloc(&steps->arena, 1, sizeof(*marker->phase));
    if (marker->phase) {
        marker->phase->marker = marker;
        search->phases[search->phase_count++] = marker->phase;
    }
    return marker->phase;
}

/* The end is 0 unless this is the last stretch. */
static void take_steps(struct steps *steps, uint64_t end_ns)
{
    struct step_search *search = steps->search;
    struct stretch *stretch = &search->stretch;
    CLEANUP(arena_deinit) struct arena scratch = {0};
    stretch_settle(stretch);
    struct period period = period_find(stretch, search->sources.count, &scratch);
    struct phase *phase = period.marker ? phase_for(steps, period.marker) : NULL;
    size_t done = phase ? phase_add(phase, stretch, period, search->all_sampled, &steps->arena)
                        : stretch->settled_count;
    /* The last call stays, since the time after it is not counted yet. */
    done -= done && done == stretch->call_count;
    if (search->counts_wall)
        wall_count_stretch(&search->wall, stretch, done, end_ns);
    stretch_advance(stretch, done);
    steps->arena.failed |= scratch.failed;
}

static struct host_call *latest_call(struct steps *steps)
{
    struct stretch *stretch = &steps->search->stretch;
    return stretch->call_count ? &stretch->calls[stretch->call_count - 1] : NULL;
}

static struct host_call *append_call(struct steps *steps, const struct step_route *route,
                                     const struct trace_event *event)
{
    struct step_search *search = steps->search;
    struct stretch *stretch = &search->stretch;
    struct call_source *source = route->source;
    if (source->is_autotuning)
        search->autotuning_until_ns = event->time_ns + AUTOTUNING_REACH_NS;
    struct host_call *call = &stretch->calls[stretch->call_count++];
    *call = (struct host_call){
        .time_ns = event->time_ns,
        .source = source,
        .stream = route->stream,
        .is_novel = !source->was_called || event->time_ns < search->autotuning_until_ns,
        .is_tiny = route->is_tiny,
    };
    source->was_called = true;
    return call;
}

static uint32_t clamp_us(uint64_t us)
{
    return us < UINT32_MAX ? (uint32_t)us : UINT32_MAX;
}

static void add_nothing(struct steps *steps, const struct step_route *route,
                        const struct trace_signature *signature, const struct trace_event *event)
{
    (void)steps, (void)route, (void)signature, (void)event;
}

static void add_launch(struct steps *steps, const struct step_route *route,
                       const struct trace_signature *signature, const struct trace_event *event)
{
    (void)signature;
    append_call(steps, route, event);
}

static void add_copy(struct steps *steps, const struct step_route *route,
                     const struct trace_signature *signature, const struct trace_event *event)
{
    const struct copy_row *copy = copies_add_call(&steps->copies, signature, event, route->line);
    append_call(steps, route, event)->copy = copy;
    route->source->uploads |= copy && copy->direction == COPY_TO_DEVICE;
}

static void add_memory_call(struct steps *steps, const struct step_route *route,
                            const struct trace_signature *signature,
                            const struct trace_event *event)
{
    copies_follow_memory(&steps->copies, signature, event);
    if (profile_window_holds(steps->search->window, event->time_ns))
        append_call(steps, route, event);
}

/* A thread that launches nothing holds nothing up by waiting. */
static void add_wait(struct steps *steps, const struct step_route *route,
                     const struct trace_signature *signature, const struct trace_event *event)
{
    (void)signature;
    if (!map_get(&steps->search->launching_threads, route->tid))
        return;
    struct host_call *before = latest_call(steps), *call = append_call(steps, route, event);
    call->blocked_us = clamp_us(event->sync.blocked_us);
    /* A framework's blocking copy is these two calls, and the first may be too short to be timed.
     */
    if (before && before->source->kind == GTRACE_KIND_COPY && before->source->line == route->line &&
        before->time_ns <= call->time_ns) {
        uint64_t apart_ns = call->time_ns - before->time_ns;
        call->copy = before->copy;
        if (apart_ns < TRACE_BLOCKED_NS)
            before->blocked_us = clamp_us(apart_ns / NS_PER_US);
    }
}

static void add_blocked(struct steps *steps, const struct step_route *route,
                        const struct trace_signature *signature, const struct trace_event *event)
{
    (void)route;
    struct host_call *call = latest_call(steps);
    if (call && call->time_ns == event->time_ns && call->source->kind == signature->subject)
        call->blocked_us = clamp_us(event->blocked_us);
}

static void add_look(struct steps *steps, const struct step_route *route,
                     const struct trace_signature *signature, const struct trace_event *event)
{
    (void)signature;
    struct stretch *stretch = &steps->search->stretch;
    if (!stretch->look_count || stretch->looks[stretch->look_count - 1].time_ns <= event->time_ns)
        stretch->looks[stretch->look_count++] =
            (struct host_look){event->time_ns, route->line, route->activity, route->is_users};
}

static void add_shared(struct steps *steps, const struct step_route *route,
                       const struct trace_signature *signature, const struct trace_event *event)
{
    (void)route, (void)signature;
    steps->search->shared_ns += clamp_us(event->shared_us) * NS_PER_US;
}

static void append_work(struct steps *steps, const struct step_route *route,
                        const struct trace_signature *signature, struct gpu_work work)
{
    if (signature->subject == GTRACE_KIND_COPY &&
        copy_is_slow(copies_add_time(&steps->copies, signature, work.end_ns - work.start_ns)))
        return;
    struct stretch *stretch = &steps->search->stretch;
    work.stream = route->stream;
    work.collective = route->is_collective ? route->line : NULL;
    stretch->work[stretch->work_count++] = work;
}

static void add_sample(struct steps *steps, const struct step_route *route,
                       const struct trace_signature *signature, const struct trace_event *event)
{
    uint64_t queued_ns = clamp_us(event->sample.queued_us) * NS_PER_US;
    uint64_t ticks = clamp_us(event->sample.held_us) * NS_PER_US / TRACE_TICK_NS;
    uint64_t start_ns = event->time_ns / TRACE_TICK_NS * TRACE_TICK_NS;
    if (ticks == 1 && queued_ns < LAUNCH_LATENCY_NS && signature->subject != GTRACE_KIND_COPY)
        ticks = 0;
    append_work(steps, route, signature,
                (struct gpu_work){
                    .enqueued_ns = queued_ns < event->time_ns ? event->time_ns - queued_ns : 0,
                    .start_ns = start_ns,
                    .end_ns = start_ns + ticks * TRACE_TICK_NS,
                });
}

static void add_span(struct steps *steps, const struct step_route *route,
                     const struct trace_signature *signature, const struct trace_event *event)
{
    uint64_t start_ns = event->time_ns + event->span.start_offset_ns % NS_PER_US;
    if (event->span.ns >> MAX_TIME_BITS)
        return;
    append_work(
        steps, route, signature,
        (struct gpu_work){
            .enqueued_ns = event->span.delay_ns < start_ns ? start_ns - event->span.delay_ns : 0,
            .start_ns = start_ns,
            .end_ns = start_ns + event->span.ns,
            .measured = true,
        });
}

static uint64_t hash_frames(uint64_t hash, const struct trace_dictionary *dictionary,
                            const trace_ids *ids)
{
    array_for_each(id, ids) {
        const struct trace_frame *frame = trace_frame(dictionary, *id);
        hash = frame->module ? hash_mix(hash, frame->address)
                             : hash_text(hash_mix(hash, frame->line), frame->file);
    }
    return hash;
}

/* NULL when memory runs out. */
static struct call_source *source_for(struct steps *steps, const struct trace_signature *call,
                                      const struct profile_row *line)
{
    struct step_search *search = steps->search;
    const struct trace_dictionary *dictionary = search->dictionary;
    const struct trace_site *site = trace_site(dictionary, call->site);
    /* A compiler gives many kernels one name, but each has its own cubin. */
    const struct trace_kernel *kernel = trace_kernel(dictionary, call->kernel);
    uint64_t key = hash_text(hash_mix(call->kind, (uint64_t)kernel->code << 8), kernel->name);
    key = hash_frames(hash_frames(key, dictionary, &site->python), dictionary, &site->native);
    struct call_source *source = map_get_pointer(&search->sources, key);
    bool fits = search->sources.count < MAX_SOURCES;
    if (!source && !fits) {
        key = hash_mix(line->number, call->kind);
        source = map_get_pointer(&search->sources, key);
    }
    if (source)
        return source;
    source = arena_alloc(&steps->arena, 1, sizeof(*source));
    if (!source || !map_put_pointer(&search->sources, key, source))
        return NULL;
    struct activity activity = fits ? activity_of(dictionary, call) : (struct activity){0};
    bool is_tritons = fits && kernel->name && !name_starts_with(kernel->name, "_Z") &&
                      site_has_file(dictionary, call->site, "/triton/");
    *source = (struct call_source){
        .line = line,
        .triton_kernel = is_tritons ? arena_strdup(&steps->arena, kernel->name) : NULL,
        .activity = activity,
        .number = fits ? (uint32_t)search->sources.count : 0,
        .kind = (uint8_t)call->kind,
        .is_autotuning = activity.kind == ACTIVITY_TUNING ||
                         (fits && site_is_autotuning(dictionary, call->site)),
        .is_compiled = site_has_file(dictionary, call->site, "/torch/_inductor/"),
        .has_forward_line = site_counted_at(dictionary, call->site) != call->site,
    };
    if (!search->framework && site_passes_through(dictionary, call->site, "libtorch"))
        search->framework = STEP_PYTORCH;
    else if (!search->framework && site_has_file(dictionary, call->site, "/jax/"))
        search->framework = STEP_JAX;
    return source;
}

static __typeof__(add_nothing) *handler_for(const struct trace_signature *signature)
{
    uint32_t kind = signature->kind;
    if (signature->flags & (GTRACE_FLAG_CAPTURED | GTRACE_FLAG_QUERY))
        return add_nothing;
    if (kind == GTRACE_KIND_SAMPLE || kind == GTRACE_KIND_SPAN) {
        if (!profile_is_work(signature->subject))
            return add_nothing;
        return kind == GTRACE_KIND_SPAN ? add_span : add_sample;
    }
    if (kind == GTRACE_KIND_BLOCKED)
        return add_blocked;
    if (kind == GTRACE_KIND_HOST || kind == GTRACE_KIND_SHARED)
        return kind == GTRACE_KIND_HOST ? add_look : add_shared;
    if (kind == GTRACE_KIND_ALLOC || kind == GTRACE_KIND_FREE)
        return add_memory_call;
    if (trace_kind(kind)->synchronizes)
        return add_wait;
    if (kind == GTRACE_KIND_COPY)
        return add_copy;
    return profile_is_work(kind) ? add_launch : add_nothing;
}

/* A product or a reduction takes a few microseconds even with one block. */
static bool is_tiny(const struct trace_dictionary *dictionary, const struct trace_signature *call)
{
    return (double)call->grid[0] * call->grid[1] * call->grid[2] <= TINY_BLOCKS &&
           !name_contains_any(trace_kernel(dictionary, call->kernel)->name,
                              "gemm|gemv|nvjet|cutlass|cudnn|reduce|norm|softmax");
}

static void make_route(struct steps *steps, struct step_route *route,
                       const struct trace_signature *signature)
{
    struct step_search *search = steps->search;
    const struct trace_dictionary *dictionary = search->dictionary;
    *route = (struct step_route){.add = handler_for(signature)};
    if (route->add == add_nothing || route->add == add_blocked)
        return;
    route->line =
        profile_table_row(&search->lines, PROFILE_BY_LINE, dictionary, signature, signature->kind);
    route->stream = trace_stream(dictionary, signature->stream)->number;
    route->tid = trace_thread(dictionary, signature->thread)->tid;
    route->is_tiny = is_tiny(dictionary, signature);
    route->is_collective = name_is_collective(trace_kernel(dictionary, signature->kernel)->name);
    if (route->add == add_look) {
        const struct trace_frame *frame = site_user_frame(dictionary, signature->site);
        route->activity = activity_of(dictionary, signature);
        route->is_users = frame && !python_is_framework(frame);
    }
    if (trace_kind(signature->kind)->measurement)
        return;
    route->source = source_for(steps, signature, route->line);
    if (!route->source ||
        (route->add == add_launch && !map_put(&search->launching_threads, route->tid, 1))) {
        route->add = add_nothing;
        steps->arena.failed = true;
    }
}

void steps_add_event(struct steps *steps, const struct trace_signature *signature,
                     const struct trace_event *event)
{
    struct step_search *search = steps->search;
    if (!search || steps->arena.failed || event->time_ns >> MAX_TIME_BITS)
        return;
    struct step_route *route = buffer_item(&search->routes, event->signature - 1, sizeof(*route));
    if (!route) {
        steps->arena.failed = true;
        return;
    }
    if (search->wall.has_started && !search->wall.now_ns)
        search->wall.now_ns = steps->wall.from_ns = event->time_ns;
    if (!route->add)
        make_route(steps, route, signature);
    if (route->add == add_memory_call || profile_window_holds(search->window, event->time_ns))
        route->add(steps, route, signature, event);
    if (stretch_is_full(&search->stretch))
        take_steps(steps, 0);
}

void steps_start_segment(struct steps *steps, const struct trace_dictionary *dictionary,
                         const struct trace_checkpoint *checkpoint)
{
    struct step_search *search = steps->search;
    if (!search)
        return;
    search->dictionary = dictionary;
    search->wall.has_started |= !search->has_segment && checkpoint->events_before;
    search->has_segment = true;
    buffer_clear(&search->routes);
    profile_table_start_segment(&search->lines);
    copies_start_segment(&steps->copies, dictionary, checkpoint);
}

void steps_end_batch(struct steps *steps, const struct trace_batch *batch)
{
    struct step_search *search = steps->search;
    if (!search)
        return;
    if (!(batch->status.time_ns >> MAX_TIME_BITS))
        search->end_ns = batch->status.time_ns;
    search->wall.has_ended = batch->status.ended;
    /* A tier that has fallen may leave a time with neither spans nor samples. */
    search->counts_wall &= search->all_sampled || batch->status.tier == GTRACE_TIER_TIMING;
}

void steps_read(struct steps *steps, const struct trace_reading *reading,
                const struct trace_dictionary *dictionary)
{
    if (reading->new_segment)
        steps_start_segment(steps, dictionary, &reading->batch->checkpoint);
    struct trace_events events = trace_events_of(reading->batch, dictionary);
    while (trace_events_next(&events))
        steps_add_event(steps, events.signature, &events.event);
    steps_end_batch(steps, reading->batch);
}

bool steps_finish(struct steps *steps)
{
    struct step_search *search = steps->search;
    if (!search || steps->arena.failed)
        return !steps->arena.failed;
    take_steps(steps, search->end_ns);
    stretch_deinit(&search->stretch);
    copies_finish(&steps->copies);

    struct phase *longest = NULL;
    for (size_t i = 0; i < search->phase_count; i++) {
        if (!longest || search->phases[i]->total_ns > longest->total_ns)
            longest = search->phases[i];
    }
    if (search->has_blocked_events && search->launching_threads.count + steps->copies.rows.count)
        causes_conclude(&steps->step, longest, &steps->copies, search->framework, &steps->arena);
    /* All the sharing may have fallen in the steps, however small a part of the run they are. */
    uint64_t length_ns = steps->step.count ? steps->step.count * steps->step.mean_ns
                                           : search->end_ns - steps->wall.from_ns;
    steps->step.is_shared = search->shared_ns > length_ns / 100 * SHARED_PERCENT;
    if (steps->step.was_sought && search->counts_wall) {
        wall_count_finish(&search->wall, steps->step.count ? longest : NULL);
        steps->wall.is_shared = steps->step.is_shared;
        steps->step.share_of_run =
            wall_share(&steps->wall, wall_part_of(&steps->wall, WALL_STEPS)->ns);
    } else {
        steps->wall = (struct wall_clock){0};
    }
    return !steps->arena.failed && !steps->copies.arena.failed;
}
