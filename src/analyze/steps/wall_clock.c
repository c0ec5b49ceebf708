/*
 * The run is cut at the moments when the GPU reaches each call, so the pieces add up to all of it,
 * and host work that the GPU hides costs nothing. Where the GPU was idle in a piece because the
 * host was away, the looks at the host say what for. The rest of the piece goes by its calls.
 */
#include "analyze/steps/wall_clock.h"

#include "analyze/steps/phase.h"

#include <sys/param.h>

#define SHORTEST_PAUSE_NS (10 * NS_PER_MS)

enum {
    KERNEL_REACH = 16, /* the calls between a compilation and its kernel's launch */
    MAX_LINES = 1 << 14,
};

/* The time from one call to the next. Either may be NULL, at the ends of the run. */
struct piece {
    struct wall_count *count;
    const struct stretch *stretch;
    const struct host_call *call, *next;
    uint64_t left_ns; /* to be counted */
};

const char *wall_kind_name(enum wall_kind kind)
{
    static const char *const names[] = {
        [WALL_START_UP] = "start-up", [WALL_COMPILING] = "compiling", [WALL_TUNING] = "autotuning",
        [WALL_PAUSES] = "pauses",     [WALL_STEPS] = "steps",         [WALL_EXIT] = "exit",
        [WALL_REST] = "rest",
    };
    return names[kind];
}

const struct wall_part *wall_part_of(const struct wall_clock *wall, enum wall_kind kind)
{
    const struct wall_part *part = wall->parts;
    while (part->kind != kind && part + 1 < wall->parts + WALL_KIND_COUNT)
        part++;
    return part;
}

static const char *next_triton_kernel(const struct piece *piece)
{
    const struct host_call *end = piece->stretch->calls + piece->stretch->call_count;
    for (const struct host_call *call = piece->next;
         call && call < end && call < piece->next + KERNEL_REACH; call++) {
        if (call->source->triton_kernel)
            return call->source->triton_kernel;
    }
    return NULL;
}

static struct wall_line *line_for(struct wall_count *count, enum wall_kind kind,
                                  struct wall_line name)
{
    if (!name.line && !name.before)
        return NULL;
    uint64_t key =
        hash_text(hash_mix(kind, (uintptr_t)(name.line ? name.line : name.before)), name.kernel);
    key = hash_mix(key, !name.line);
    struct wall_line *line = map_get_pointer(&count->lines, key);
    if (line || count->lines.count == MAX_LINES)
        return line;
    line = arena_copy(count->arena, &name, sizeof(name));
    return line && map_put_pointer(&count->lines, key, line) &&
                   array_append(count->arena, &count->wall->parts[kind].lines, line)
               ? line
               : NULL;
}

/* Time with the same episode, which is 0 for none, is one pause or one compilation. */
static void charge(struct piece *piece, enum wall_kind kind, struct wall_line name, uint64_t ns,
                   uint64_t episode)
{
    piece->left_ns -= ns;
    piece->count->wall->parts[kind].ns += ns;
    struct wall_line *line = ns ? line_for(piece->count, kind, name) : NULL;
    if (!line)
        return;
    line->ns += ns;
    if (!episode)
        return;
    line->compiler = name.compiler;
    line->count += episode != line->episode;
    line->episode_ns = ns + (episode == line->episode ? line->episode_ns : 0);
    line->episode = episode;
    line->longest_ns = MAX(line->longest_ns, line->episode_ns);
}

static void charge_compiler(struct piece *piece, const struct profile_row *line,
                            struct activity activity, uint64_t ns)
{
    struct wall_line name = {
        .line = line,
        .kernel = activity.compiler == COMPILER_TRITON ? next_triton_kernel(piece) : NULL,
        .compiler = activity.compiler,
    };
    charge(piece, activity.kind == ACTIVITY_TUNING ? WALL_TUNING : WALL_COMPILING, name, ns,
           activity.kind == ACTIVITY_LOADING_KERNELS ? 0 : piece->count->launches + 1);
}

/* A trial is of the autotuner whose own call comes next. */
static void charge_trial(struct piece *piece, const struct host_call *call, uint64_t ns)
{
    const struct host_call *own = call, *end = piece->stretch->calls + piece->stretch->call_count;
    while (own->source->activity.kind != ACTIVITY_TUNING && own + 1 < end &&
           own + 1 < call + KERNEL_REACH)
        own++;
    charge_compiler(
        piece, call->line,
        (struct activity){.kind = ACTIVITY_TUNING, .compiler = own->source->activity.compiler}, ns);
}

static bool is_in_step(const struct host_call *call)
{
    return call && call->phase && call->phase->steps >= STEP_MIN_COUNT;
}

static bool is_start_up(const struct piece *piece)
{
    const struct wall_count *count = piece->count;
    return !count->has_started || count->now_ns < count->started_ns;
}

static void charge_absence(struct piece *piece, const struct host_look *look, uint64_t ns,
                           bool is_long)
{
    struct wall_line name = {.line = look ? look->line : NULL,
                             .before = piece->next ? piece->next->line : NULL};
    if (look && look->activity.kind >= ACTIVITY_LOADING_KERNELS)
        charge_compiler(piece, look->line, look->activity, ns);
    else if (look && piece->next && piece->next->is_trial && look->line == piece->next->line)
        charge_trial(piece, piece->next, ns);
    else if (piece->count->last_launch_ns && piece->count->now_ns >= piece->count->last_launch_ns &&
             (look ? !look->is_users : !piece->next))
        charge(piece, WALL_EXIT, (struct wall_line){0}, ns, 0);
    else if (is_in_step(piece->call) || (piece->call && piece->call->is_trial))
        return;
    else if (is_start_up(piece))
        charge(piece, WALL_START_UP, name, ns, 0);
    else if (is_long && (look || piece->next))
        charge(piece, WALL_PAUSES, name, ns, piece->count->now_ns + 1);
}

/* The GPU runs dry towards the end of an absence. The first look stands for the time before it. */
static void share_absence(struct piece *piece, uint64_t left_ns, uint64_t back_ns, uint64_t idle_ns)
{
    const struct host_look *look = stretch_look_from(piece->stretch, left_ns);
    const struct host_look *end = stretch_look_from(piece->stretch, back_ns);
    bool is_long = idle_ns >= SHORTEST_PAUSE_NS;
    if (look >= end)
        charge_absence(piece, NULL, idle_ns, is_long);
    for (uint64_t from_ns = back_ns - idle_ns; look < end; look++) {
        uint64_t until_ns = look + 1 < end ? look[1].time_ns : back_ns;
        if (until_ns > from_ns)
            charge_absence(piece, look, until_ns - from_ns, is_long);
        from_ns = MAX(from_ns, until_ns);
    }
}

static uint64_t idle_time(const struct stretch *stretch, size_t first, uint64_t from_ns,
                          uint64_t until_ns)
{
    uint64_t idle_ns = 0;
    for (const struct gpu_gap *gap = stretch->gaps + first;
         gap < stretch->gaps + stretch->gap_count && gap->start_ns < until_ns; gap++) {
        uint64_t start_ns = MAX(gap->start_ns, from_ns), end_ns = MIN(gap->end_ns, until_ns);
        idle_ns += !gap->collective && end_ns > start_ns ? end_ns - start_ns : 0;
    }
    return idle_ns;
}

static void charge_calls(struct piece *piece)
{
    const struct host_call *call = piece->call;
    if (call && call->is_trial) {
        charge_trial(piece, call, piece->left_ns);
    } else if (is_in_step(call)) {
        call->phase->wall_ns += piece->left_ns;
        charge(piece, WALL_REST, (struct wall_line){0}, piece->left_ns, 0);
    } else {
        bool sets_up = is_start_up(piece) && (!call || !source_launches(call->source));
        charge(piece, sets_up ? WALL_START_UP : WALL_REST, (struct wall_line){0}, piece->left_ns,
               0);
    }
}

static void count_piece(struct piece *piece, size_t gap, uint64_t until_ns)
{
    struct wall_count *count = piece->count;
    const struct host_call *call = piece->call;
    piece->left_ns = until_ns - count->now_ns;
    if (!is_start_up(piece) && (!count->last_launch_ns || count->now_ns < count->last_launch_ns)) {
        uint64_t idle_ns = idle_time(piece->stretch, gap, count->now_ns, until_ns);
        bool is_unseen = count->is_sampled && call && source_launches(call->source);
        count->wall->working_ns += piece->left_ns;
        count->wall->idle_ns += idle_ns - (is_unseen ? unseen_time(call, idle_ns) : 0);
    }
    uint64_t left_ns = call ? call->time_ns + call->blocked_us * NS_PER_US : 0;
    uint64_t back_ns = piece->next ? piece->next->time_ns : until_ns;
    if (back_ns > left_ns + TRACE_TICK_NS)
        share_absence(piece, call ? call->time_ns : count->now_ns, back_ns,
                      idle_time(piece->stretch, gap, MAX(left_ns, count->now_ns), back_ns));
    charge_calls(piece);
    count->now_ns = until_ns;
}

/* Start-up ends at the first steady step. Without one, at the first launch that repeats. */
static void find_start(struct wall_count *count, const struct stretch *stretch)
{
    const struct host_call *end = stretch->calls + stretch->call_count;
    for (const struct host_call *call = stretch->calls; call < end; call++) {
        bool is_steady = is_in_step(call);
        if (is_steady ||
            (!count->has_started && !call->is_novel && source_launches(call->source))) {
            count->has_started = true;
            count->started_ns = call->reached_ns;
        }
        if (is_steady)
            return;
    }
    for (const struct host_call *call = end; !count->has_started && call-- > stretch->calls;) {
        count->has_started = source_launches(call->source);
        count->started_ns = call->reached_ns;
    }
}

void wall_count_stretch(struct wall_count *count, const struct stretch *stretch, size_t calls,
                        uint64_t end_ns)
{
    if (!count->has_started)
        find_start(count, stretch);
    for (size_t i = 0; end_ns && count->has_ended && i < stretch->call_count; i++) {
        if (source_launches(stretch->calls[i].source))
            count->last_launch_ns = stretch->calls[i].reached_ns;
    }
    size_t last = end_ns ? stretch->call_count + 1 : MIN(calls + 1, stretch->call_count), gap = 0;
    for (size_t i = 0; i < last; i++) {
        struct piece piece = {count, stretch, i ? &stretch->calls[i - 1] : NULL,
                              i < stretch->call_count ? &stretch->calls[i] : NULL, 0};
        uint64_t until_ns = piece.next ? piece.next->reached_ns : end_ns;
        const struct host_call *call = piece.call;
        count->launches += call && source_launches(call->source) && !call->is_trial &&
                           call->source->activity.kind < ACTIVITY_COMPILING;
        while (gap < stretch->gap_count && stretch->gaps[gap].end_ns <= count->now_ns)
            gap++;
        if (until_ns > count->now_ns)
            count_piece(&piece, gap, until_ns);
    }
}

static int compare_lines(const void *left, const void *right)
{
    const struct wall_line *a = *(struct wall_line *const *)left;
    const struct wall_line *b = *(struct wall_line *const *)right;
    return (a->ns < b->ns) - (a->ns > b->ns);
}

static int compare_parts(const void *left, const void *right)
{
    const struct wall_part *a = left, *b = right;
    return a->ns != b->ns ? (a->ns < b->ns) - (a->ns > b->ns) : (int)a->kind - (int)b->kind;
}

void wall_count_finish(struct wall_count *count, const struct phase *phase)
{
    struct wall_clock *wall = count->wall;
    wall->total_ns = count->now_ns - wall->from_ns;
    wall->parts[WALL_STEPS].ns = phase ? phase->wall_ns : 0;
    wall->parts[WALL_REST].ns -= wall->parts[WALL_STEPS].ns;
    for (enum wall_kind kind = 0; kind < WALL_KIND_COUNT; kind++) {
        struct wall_part *part = &wall->parts[kind];
        part->kind = kind;
        sort_unless_sorted(part->lines.items, part->lines.count, sizeof(*part->lines.items),
                           compare_lines);
    }
    qsort(wall->parts, WALL_KIND_COUNT, sizeof(*wall->parts), compare_parts);
}
