/*
 * Each tensor of each launch takes a position in a ring. The check kernel writes the result for it
 * into host memory, and the launching threads take finished work off the ring now and then. Nothing
 * ever waits: if the GPU falls a whole ring behind, the oldest checks are dropped.
 *
 * Reading every input would cost as much as the work itself. So a launch that has a new tensor is
 * taken to write only its new ones, and the others are looked at only if those hold a NaN.
 *
 * Under capture the checks become nodes of the graph. Their positions count from a number in GPU
 * memory, which is set before each replay.
 */
#include "record/nan/watch.h"

#include "analyze/common/names.h"
#include "analyze/common/operators.h"
#include "record/cuda/driver.h"
#include "record/host/notice.h"
#include "record/nan/check_code.h"
#include "record/nan/trails.h"
#include "record/state/graph/version.h"
#include "record/state/nans.h"
#include "record/state/tensors.h"
#include "record/state/watched.h"
#include "support/text.h"
#include "support/words.h"
#include "trace/errors.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

enum {
    MAX_GIVEN = 256,
    MAX_CAPTURES = 1 << 14,
    MAX_CAPTURED = 1 << 20,
    MAX_BLOCKS = 1024,
    TAKE_EVERY = 256,
    /* A buffer of no type that has had more uses is a library's workspace, and no tensor. */
    FEW_USES = 8,
    DEVICE_BYTES = (CHECK_POSITIONS + MAX_CAPTURES) * sizeof(uint32_t),
};

/* The sightings of one capture, among those of all. */
struct captured_run {
    uint64_t began_ns;
    size_t first;
    size_t count;
};

/* Never freed. Its results are gtrace's own memory, so they outlast the context. */
struct nan_watch {
    CUfunction kernel;
    uint8_t *results;
    CUdeviceptr results_for_gpu;
    CUdeviceptr tickets; /* and behind them, each capture's base */

    /* Under the lock. Positions wrap. */
    struct tensor_sighting *ring;
    uint32_t oldest;
    uint32_t next;
    uint32_t taken_at;
    bool has_dropped;
    struct arena arena;
    ARRAY(struct tensor_sighting) captured;
    ARRAY(struct captured_run) captures;
};

static struct mutex lock = MUTEX_INIT(RANK_NAN_WATCH);
static atomic_bool has_stopped;
static _Atomic uint32_t unchecked_work; /* counts what may write tensors that it does not name */

static bool set_up(struct nan_watch *watch)
{
    CUmodule module;
    CLEANUP(arena_deinit) struct arena arena = {0};
    const void *zeros = arena_alloc(&arena, DEVICE_BYTES, 1);
    watch->ring = calloc(CHECK_POSITIONS, sizeof(*watch->ring));
    watch->results =
        mmap(NULL, CHECK_POSITIONS, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return zeros && watch->ring && watch->results != MAP_FAILED &&
           madvise(watch->results, CHECK_POSITIONS, MADV_DONTFORK) == 0 &&
           !DRIVER(cuModuleLoadData, &module, check_code) &&
           !DRIVER(cuModuleGetFunction, &watch->kernel, module, CHECK_KERNEL) &&
           !DRIVER(cuMemHostRegister_v2, watch->results, CHECK_POSITIONS,
                   CU_MEMHOSTREGISTER_DEVICEMAP) &&
           !DRIVER(cuMemHostGetDevicePointer_v2, &watch->results_for_gpu, watch->results, 0) &&
           !DRIVER(cuMemAlloc_v2, &watch->tickets, DEVICE_BYTES) &&
           !DRIVER(cuMemcpyHtoD_v2, watch->tickets, zeros, DEVICE_BYTES);
}

void watch_prepare(struct context *context)
{
    if (!mode_watches_nans() || !context || context->tried_nan_watch ||
        watched_unfinished(context) || atomic_exchange(&context->tried_nan_watch, true))
        return;
    USE_CONTEXT(context->handle);
    struct nan_watch *watch = calloc(1, sizeof(*watch));
    if (watch && set_up(watch)) {
        context->nan_watch = watch;
        return;
    }
    if (watch)
        free(watch->ring);
    free(watch);
    notice(GTRACE_NOTE_GENERAL, "GTRACE_NAN: the checks could not be set up on cuda:%u",
           context->device);
}

static void report(struct nan_trail trail, enum gtrace_harm harm)
{
    if (!trail.call || atomic_exchange(&has_stopped, true))
        return;
    NO_CANCELLATION();
    trail.facts.harm = harm;
    nans_set_origin(trail.call, trail.facts);
    CLEANUP(exporter_deinit) struct exporter exporter = {0};
    struct arena *arena = &exporter.arena;
    uint32_t site = export_site(&exporter, trail.call->site);
    const char *line = site_source_location(&exporter.dictionary, site, arena);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_printf(&text, "gtrace: a NaN was first seen");
    if (line) {
        buffer_printf(&text, " %s ",
                      site_source(&exporter.dictionary, site) == site ? "at"
                                                                      : "in the backward pass of");
        text_append_printable(&text, line);
    }
    if (trail.facts.step)
        buffer_printf(&text, ", in step %s", words_count(arena, trail.facts.step));
    buffer_printf(&text, ". gtrace show has the report\n");
    notice_print(buffer_text(&text));
}

static uint8_t result_at(const struct nan_watch *watch, uint32_t position)
{
    uint8_t result = __atomic_load_n(&watch->results[position % CHECK_POSITIONS], __ATOMIC_ACQUIRE);
    uint8_t lap = (uint8_t)(position >> CHECK_POSITION_BITS << CHECK_LAP_SHIFT);
    return (result ^ lap) >> CHECK_LAP_SHIFT ? 0 : result & (CHECK_DONE | CHECK_FOUND);
}

/* Copies the oldest work's sightings, with their results. False if it has not finished. */
static bool read_oldest(const struct nan_watch *watch, struct tensor_sighting *sightings)
{
    uint32_t count = watch->ring[watch->oldest % CHECK_POSITIONS].count;
    bool has_finished = true;
    for (uint32_t i = 0; i < count; i++) {
        sightings[i] = watch->ring[(watch->oldest + i) % CHECK_POSITIONS];
        sightings[i].is_doubtful |= watch->has_dropped && !sightings[i].is_new;
        if (sightings[i].kind == SIGHTING_CHECKED)
            has_finished &= (sightings[i].result = result_at(watch, watch->oldest + i)) != 0;
    }
    for (uint32_t i = 0; i < count; i++) {
        if (sightings[i].kind == SIGHTING_READ)
            sightings[i].result = result_at(watch, watch->oldest + i);
    }
    return has_finished;
}

/* Unfinished work is dropped while more than `most` positions are in use. */
static struct nan_trail take_results(struct nan_watch *watch, uint32_t most)
{
    struct tensor_sighting sightings[MAX_GIVEN];
    struct nan_trail taken_on = {0};
    watch->taken_at = watch->next;
    while (watch->oldest != watch->next && !taken_on.call) {
        if (read_oldest(watch, sightings)) {
            taken_on = trails_follow(sightings);
        } else {
            trails_await(sightings);
            if (watch->next - watch->oldest <= most)
                break;
            watch->has_dropped = true;
        }
        watch->oldest += watch->ring[watch->oldest % CHECK_POSITIONS].count;
    }
    return taken_on;
}

/* Gives the first one's position. There must be fewer than half a ring of them. */
static uint32_t add_to_ring(struct nan_watch *watch, const struct tensor_sighting *sightings,
                            size_t count, struct nan_trail *taken_on)
{
    if (watch->next - watch->taken_at >= TAKE_EVERY ||
        watch->next - watch->oldest + count > CHECK_POSITIONS)
        *taken_on = take_results(watch, CHECK_POSITIONS - (uint32_t)count);
    uint32_t first = watch->next;
    for (size_t i = 0; i < count; i++, watch->next++) {
        watch->ring[watch->next % CHECK_POSITIONS] = sightings[i];
        __atomic_store_n(&watch->results[watch->next % CHECK_POSITIONS], 0, __ATOMIC_RELAXED);
    }
    return first;
}

static CUdeviceptr base_of(const struct nan_watch *watch, size_t capture)
{
    return watch->tickets + (CHECK_POSITIONS + capture) * sizeof(uint32_t);
}

/* Sets the first one's position, and where its base is. False if there is no room. */
static bool add_to_capture(struct nan_watch *watch, const struct tensor_sighting *sightings,
                           uint32_t *first, uint64_t *base_at)
{
    uint64_t began_ns = tensors_capture_began_ns();
    size_t count = watch->captures.count;
    if ((!count || watch->captures.items[count - 1].began_ns != began_ns) &&
        (count == MAX_CAPTURES ||
         !array_append(&watch->arena, &watch->captures,
                       (struct captured_run){began_ns, watch->captured.count, 0})))
        return false;
    struct captured_run *run = &watch->captures.items[watch->captures.count - 1];
    if (run->count + sightings->count >= CHECK_POSITIONS / 2 ||
        watch->captured.count >= MAX_CAPTURED)
        return false;
    for (size_t i = 0; i < sightings->count; i++)
        (void)array_append(&watch->arena, &watch->captured, sightings[i]);
    *first = (uint32_t)run->count;
    *base_at = base_of(watch, watch->captures.count - 1);
    run->count += watch->arena.failed ? 0 : sightings->count;
    return !watch->arena.failed;
}

static uint64_t exponents_of(const struct given_tensor *tensor)
{
    static const uint64_t exponents[] = {
        [GTRACE_ELEMENT_FLOAT16] = 0x7c007c007c007c00,
        [GTRACE_ELEMENT_BFLOAT16] = 0x7f807f807f807f80,
        [GTRACE_ELEMENT_FLOAT32] = 0x7f8000007f800000,
        [GTRACE_ELEMENT_FLOAT64] = 0x7ff0000000000000,
    };
    return tensor->type && tensor->bytes && tensor->address % CHECK_LOAD_BYTES == 0
               ? exponents[tensor->type->element]
               : 0;
}

static bool is_inductors(const struct kernel *kernel)
{
    return kernel && name_starts_with(kernel->name, "triton_");
}

/* Leaves out the old tensors of integers. Gives how many remain. */
static size_t plan_sightings(const struct call_frame *frame, struct given_tensor *given,
                             size_t count, struct tensor_sighting *sightings)
{
    const struct kernel *kernel = frame->record->signature->kernel;
    size_t kept = 0, floats = 0;
    bool has_new = false;
    for (size_t i = 0; i < count; i++) {
        has_new |= given[i].type && !given[i].uses;
        floats += exponents_of(&given[i]) != 0;
    }
    /* Inductor writes into buffers that it has used before. */
    bool checks_all = !has_new || floats > CHECK_TENSORS || is_inductors(kernel);
    for (size_t i = 0; i < count; i++) {
        const struct given_tensor *tensor = &given[i];
        struct tensor_sighting sighting = {.address = tensor->address,
                                           .kind = SIGHTING_UNTYPED,
                                           .is_new = !tensor->uses,
                                           .is_doubtful = tensor->uses && tensor->uses < FEW_USES};
        if (exponents_of(tensor)) {
            sighting.kind = checks_all || sighting.is_new ? SIGHTING_CHECKED : SIGHTING_READ;
            sighting.is_doubtful = tensor->uses && tensor->stamp != unchecked_work;
        } else if (tensor->type && tensor->type->element) {
            if (tensor->type->size > 1 && !sighting.is_new)
                continue;
            sighting.kind = tensor->type->size > 1 ? SIGHTING_INTEGERS : SIGHTING_FLAG;
        }
        sightings[kept] = sighting;
        given[kept++] = *tensor;
    }
    return kept;
}

static void launch_check(const struct nan_watch *watch, struct nan_check *check, CUstream stream)
{
    uint64_t largest = 0;
    for (size_t i = 0; i < check->always; i++)
        largest = MAX(largest, check->tensors[i].bytes);
    uint64_t blocks = howmany(largest, CHECK_BLOCK_BYTES);
    CUresult result =
        check->always
            ? DRIVER(cuLaunchKernel, watch->kernel, (unsigned)MIN(blocks, MAX_BLOCKS),
                     check->always, 1, CHECK_THREADS, 1, 1, 0, stream, (void *[]){check}, NULL)
            : CUDA_SUCCESS;
    if (result != CUDA_SUCCESS && !error_info(result)->sticky &&
        !atomic_exchange(&has_stopped, true))
        notice(GTRACE_NOTE_GENERAL,
               "GTRACE_NAN: the checks have stopped, since the driver refused one: %s",
               error_info(result)->words);
    check->always = check->count = 0;
}

static void launch_checks(const struct nan_watch *watch, const struct tensor_sighting *sightings,
                          const struct given_tensor *given, struct nan_check *check, uint32_t first,
                          CUstream stream)
{
    for (int kind = SIGHTING_CHECKED; kind <= SIGHTING_READ; kind++) {
        for (uint32_t i = 0; i < sightings->count; i++) {
            if (sightings[i].kind != kind)
                continue;
            if (check->count == CHECK_TENSORS)
                launch_check(watch, check, stream);
            check->tensors[check->count++] =
                (struct checked_tensor){given[i].address, given[i].bytes, exponents_of(&given[i]),
                                        first + i, given[i].is_gradient ? 0 : -1};
            check->always += kind == SIGHTING_CHECKED;
        }
    }
    launch_check(watch, check, stream);
}

static size_t find_given(const struct call_frame *frame, struct given_tensor *given)
{
    const struct operation *work = frame->record;
    const struct kernel *kernel = work->signature->kernel;
    bool is_linear = frame->shape.flags & GTRACE_FLAG_LINEAR;
    if (kernel ? kernel->collective : !is_linear)
        unchecked_work++;
    /* Masks are full of negative infinity, and a compiled backward pass makes them again. */
    const struct site *site = work->signature->site;
    struct tensor_use use = {unchecked_work, site && site->forward && !is_inductors(kernel)};
    if (kernel)
        return tensors_note_use(operation_arguments(work), work->argument_bytes / sizeof(uint64_t),
                                use, given, MAX_GIVEN);
    size_t count = tensors_note_use(&frame->memory.address, 1, use, given, 1);
    if (count && frame->shape.kind == GTRACE_KIND_COPY &&
        frame->memory.source - given->address >= given->bytes)
        count += tensors_note_use(&frame->memory.source, 1, use, given + 1, 1);
    return count && frame->shape.kind == GTRACE_KIND_MEMSET && !given->type ? 0 : count;
}

static struct nan_watch *watch_of(const struct call_frame *frame)
{
    return frame->context && !has_stopped ? frame->context->nan_watch : NULL;
}

void watch_after(const struct call_frame *frame)
{
    struct nan_watch *watch = watch_of(frame);
    uint8_t kind = frame->shape.kind;
    if (!watch ||
        (kind != GTRACE_KIND_LAUNCH && kind != GTRACE_KIND_COPY && kind != GTRACE_KIND_MEMSET))
        return;
    NO_CANCELLATION();
    struct given_tensor given[MAX_GIVEN];
    struct tensor_sighting sightings[MAX_GIVEN];
    size_t count = plan_sightings(frame, given, find_given(frame, given), sightings);
    if (!count)
        return;
    struct nan_check check = {.results = watch->results_for_gpu, .tickets = watch->tickets};
    struct nan_trail taken_on = {0};
    uint32_t first = 0;
    mutex_lock(&lock);
    struct watched_line *line = trails_line_of(frame->record->signature);
    for (size_t i = 0; i < count; i++) {
        sightings[i].line = line;
        sightings[i].count = (uint16_t)count;
    }
    bool is_added = line;
    if (is_added && frame->shape.flags & GTRACE_FLAG_CAPTURED)
        is_added = add_to_capture(watch, sightings, &first, &check.base_at);
    else if (is_added)
        first = add_to_ring(watch, sightings, count, &taken_on);
    watch->has_dropped |= !is_added;
    mutex_unlock(&lock);
    if (is_added)
        launch_checks(watch, sightings, given, &check, first, frame->stream_handle);
    report(taken_on, GTRACE_HARM_OPTIMIZER);
}

/* The number of the capture that this node is a check of, or SIZE_MAX. */
static size_t capture_of(const struct nan_watch *watch, const struct graph_work *node)
{
    struct nan_check check;
    if (!node || node->operation.signature->shape.kind != GTRACE_KIND_ORDERING ||
        node->operation.argument_bytes != sizeof(check))
        return SIZE_MAX;
    memcpy(&check, operation_arguments(&node->operation), offsetof(struct nan_check, tensors));
    return check.tickets == watch->tickets ? (check.base_at - base_of(watch, 0)) / sizeof(uint32_t)
                                           : SIZE_MAX;
}

void watch_before(const struct call_frame *frame)
{
    struct nan_watch *watch = watch_of(frame);
    if (!watch || frame->shape.kind != GTRACE_KIND_GRAPH_LAUNCH ||
        frame->shape.flags & GTRACE_FLAG_CAPTURED)
        return;
    NO_CANCELLATION();
    size_t latest = SIZE_MAX;
    for (size_t i = 0; frame->graph && i < frame->graph->layout->links.count; i++) {
        size_t capture = capture_of(watch, frame->graph->work[i]);
        if (capture >= MAX_CAPTURES || capture == latest)
            continue;
        latest = capture;
        struct nan_trail taken_on = {0};
        mutex_lock(&lock);
        struct captured_run run = watch->captures.items[capture];
        uint32_t base = add_to_ring(watch, watch->captured.items + run.first, run.count, &taken_on);
        mutex_unlock(&lock);
        DRIVER(cuStreamWriteValue32_v2, frame->stream_handle, base_of(watch, capture), base, 0);
        report(taken_on, GTRACE_HARM_OPTIMIZER);
    }
    unchecked_work += latest == SIZE_MAX;
}

static void settle(struct context *context, uint32_t most)
{
    struct nan_watch *watch = context->nan_watch;
    if (!watch || has_stopped)
        return;
    mutex_lock(&lock);
    struct nan_trail taken_on = take_results(watch, most);
    mutex_unlock(&lock);
    report(taken_on, GTRACE_HARM_OPTIMIZER);
}

static void report_among(const void *words, size_t count, enum gtrace_harm harm)
{
    mutex_lock(&lock);
    struct nan_trail trail = trails_find(words, count);
    mutex_unlock(&lock);
    report(trail, harm);
}

/* Another stream's unfinished work must not hide the results that lie behind it in the ring. */
void watch_note_read(struct context *context, uint64_t address, bool matters)
{
    settle(context, matters ? 0 : CHECK_POSITIONS);
    if (matters)
        report_among(&address, 1, GTRACE_HARM_READ);
}

void watch_settle(void)
{
    for (struct context *context = context_list(); context; context = context->next)
        settle(context, CHECK_POSITIONS);
}

void watch_note_assert(const trace_bytes *arguments)
{
    watch_settle();
    report_among(arguments->items, arguments->count / sizeof(uint64_t), GTRACE_HARM_ASSERT);
}
