/*
 * make_training_trace OUTPUT EVENTS [fault]: builds the trace of a training loop, for tests and
 * benchmarks. With "fault", its last launch fails. The same arguments give the same file.
 */
#include "../unit/support/build.h"
#include "../unit/support/image.h"

#include "support/map.h"
#include "support/words.h"
#include "trace/batch.h"
#include "trace/lookup.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    KERNELS = 60,
    LAYERS = 12,
    LAUNCHES_A_LAYER = 90,
    NATIVE_DEPTH = 20,
    EVENTS_A_SEGMENT = 1000000,
    STEPS_AN_ALLOCATION = 500,
    ALLOCATION_SIZE = 2 << 20,
    BATCH_BYTES = 4096,
    ILLEGAL_ADDRESS = 700,
};

#define FIRST_ADDRESS 0x7f0000000000ULL

struct run {
    struct arena arena;
    struct image image;
    struct trace_dictionary dictionary;
    uint32_t launches[LAUNCHES_A_LAYER], copy, sample, sync, alloc;
    struct trace_batch batch;
    struct trace_checkpoint checkpoint;
    struct trace_status status;
    struct trace_event last_launch;
    uint64_t wanted_events;
    uint64_t random;
};

static const struct trace_device device = {
    .name = "Test GPU", .uuid = "GPU-00000000-0000", .total_bytes = 80ULL << 30};

static uint64_t random_below(struct run *run, uint64_t limit)
{
    run->random = hash_mix(run->random, 1);
    return run->random % limit;
}

static uint32_t define(struct run *run, uint32_t line, struct trace_signature signature)
{
    struct trace_dictionary *dictionary = &run->dictionary;
    signature.site = build_site(&run->arena, dictionary, "model.py", line, "forward");
    build_python_frame(&run->arena, dictionary, signature.site, "train.py", 31, "main");
    for (uint64_t i = 0; i < NATIVE_DEPTH; i++) {
        struct trace_frame frame = {.module = 1, .address = 0x1000 + random_below(run, 1 << 28)};
        (void)array_append(&run->arena, &dictionary->frames, frame);
        (void)array_append(&run->arena, &dictionary->sites.items[signature.site - 1].native,
                           (uint32_t)dictionary->frames.count);
    }
    signature.thread = signature.stream = signature.context = 1;
    return build_signature(&run->arena, dictionary, signature);
}

static void define_model(struct run *run)
{
    struct trace_dictionary *dictionary = &run->dictionary;
    (void)array_append(&run->arena, &dictionary->modules, (struct trace_module){.path = "libm.so"});
    build_thread(&run->arena, dictionary, 4121, "python");
    build_stream(&run->arena, dictionary, 7, GTRACE_STREAM_LEGACY);
    for (int i = 0; i < KERNELS; i++)
        build_kernel(&run->arena, dictionary, words_format(&run->arena, "_Z9kernel_%02dPfi", i));
    struct trace_signature launch = {GTRACE_KIND_LAUNCH, .call = "cuLaunchKernel",
                                     .grid = {1, 1, 1}, .block = {128, 1, 1}};
    for (uint32_t i = 0; i < LAUNCHES_A_LAYER; i++) {
        launch.kernel = 1 + i % KERNELS;
        launch.grid[0] = 8 * (i + 1);
        run->launches[i] = define(run, 100 + i / 3, launch);
    }
    struct trace_signature sample = *trace_signature(dictionary, run->launches[0]);
    sample.kind = GTRACE_KIND_SAMPLE;
    sample.subject = GTRACE_KIND_LAUNCH;
    run->sample = build_signature(&run->arena, dictionary, sample);
    run->copy =
        define(run, 20, (struct trace_signature){GTRACE_KIND_COPY, .call = "cuMemcpyAsync"});
    run->sync = define(
        run, 40, (struct trace_signature){GTRACE_KIND_SYNC_STREAM, .call = "cuStreamSynchronize"});
    run->alloc = define(run, 50,
                        (struct trace_signature){GTRACE_KIND_ALLOC, .call = "cuMemAlloc",
                                                 .memory = GTRACE_MEMORY_DEVICE});
}

static void begin_batch(struct run *run, bool starts_segment)
{
    struct trace_batch *batch = &run->batch;
    const struct trace_dictionary *all = &run->dictionary;
    trace_columns_clear(&batch->events);
    *batch = (struct trace_batch){batch->segment + starts_segment, starts_segment,
                                  .events = batch->events};
    if (!starts_segment) {
        batch->defined_before = (struct trace_table_sizes){
            all->modules.count, all->frames.count,  all->sites.count,     all->kernels.count,
            all->threads.count, all->streams.count, all->signatures.count};
        return;
    }
    run->checkpoint.events_before = run->status.counts.events;
    batch->checkpoint = run->checkpoint;
    batch->definitions = *all;
    (void)array_append(&run->arena, &batch->devices, device);
}

static void end_batch(struct run *run)
{
    run->batch.status = run->status;
    image_add_batch(&run->image, &run->batch);
    begin_batch(run, run->status.counts.events - run->checkpoint.events_before >= EVENTS_A_SEGMENT);
}

/* Times the event and counts it in `*counter` too. False once there are enough events. */
static bool add_event(struct run *run, struct trace_event *event, uint64_t *counter)
{
    struct trace_status *status = &run->status;
    if (status->counts.events == run->wanted_events)
        return false;
    uint64_t gap_ns = 8 * NS_PER_US + random_below(run, 24 * NS_PER_US);
    if ((status->time_ns + gap_ns) / NS_PER_SECOND != status->time_ns / NS_PER_SECOND)
        end_batch(run);
    event->time_ns = status->time_ns += gap_ns;
    build_event(&run->batch, &run->dictionary, *event);
    status->counts.events++;
    if (counter)
        ++*counter;
    return true;
}

static void add_allocation(struct run *run)
{
    struct trace_status *status = &run->status;
    uint64_t address = FIRST_ADDRESS + status->peak_device_bytes;
    struct trace_event event = {.signature = run->alloc, .values = {address, ALLOCATION_SIZE}};
    if (!add_event(run, &event, &status->counts.allocations))
        return;
    status->peak_device_bytes += ALLOCATION_SIZE;
    status->peak_ns = event.time_ns;
    struct trace_allocation live = {address, ALLOCATION_SIZE, run->alloc, .time_ns = event.time_ns};
    (void)array_append(&run->arena, &run->checkpoint.allocations, live);
}

static void add_step(struct run *run)
{
    struct trace_counts *counts = &run->status.counts;
    struct trace_event copy = {0, run->copy, .values = {FIRST_ADDRESS, BATCH_BYTES, 0x55000000, 1}};
    add_event(run, &copy, &counts->copies);
    for (int i = 0; i < LAYERS * LAUNCHES_A_LAYER; i++) {
        struct trace_event launch = {0, run->launches[i % LAUNCHES_A_LAYER],
                                     .values = {counts->launches + 1}};
        if (add_event(run, &launch, &counts->launches))
            run->last_launch = launch;
        if (i % LAUNCHES_A_LAYER == 0)
            add_event(
                run,
                &(struct trace_event){0, run->sample, .values = {1000 + random_below(run, 99)}},
                NULL);
    }
    add_event(run, &(struct trace_event){0, run->sync, .values = {random_below(run, 900)}},
              &counts->syncs);
}

static void add_fault(struct run *run)
{
    uint64_t now_ns = run->status.time_ns;
    struct trace_incident incident = {
        .kind = GTRACE_INCIDENT_FAULT,
        .time_ns = now_ns + 5 * NS_PER_MS,
        .dictionary = run->dictionary,
        .counts = run->status.counts,
        .error = ILLEGAL_ADDRESS,
        .context = 1,
        .recovery_ns = now_ns + 4 * NS_PER_MS,
    };
    (void)array_append(&run->arena, &incident.devices, device);
    struct trace_operation launch = {.id = 1,
                                     .signature = run->last_launch.signature,
                                     .values = {run->last_launch.values[0]},
                                     .entered_ns = run->last_launch.time_ns,
                                     .returned_ns = run->last_launch.time_ns + NS_PER_US};
    build_pending(&run->arena, &incident, launch)->seen_pending_ns = now_ns + 3 * NS_PER_MS;
    image_add_incident(&run->image, &incident);
}

int main(int argc, char **argv)
{
    static struct run run;
    bool fault = argc == 4 && strcmp(argv[3], "fault") == 0;
    if (argc != 3 && !fault) {
        fputs("usage: make_training_trace OUTPUT EVENTS [fault]\n", stderr);
        return EXIT_FAILURE;
    }
    run.wanted_events = strtoull(argv[2], NULL, 10);
    const char *command[] = {"python", "train.py"};
    struct trace_process process = {.pid = 4121,
                                    .host = "node1",
                                    .job = "training",
                                    .blocked_from_ns = TRACE_BLOCKED_NS,
                                    .command = {command, COUNT_OF(command), 0},
                                    .started_unix_ns = 1700000000 * NS_PER_SECOND};
    image_add_process(&run.image, &process);
    define_model(&run);
    begin_batch(&run, true);
    for (uint64_t step = 0; run.status.counts.events < run.wanted_events; step++) {
        if (step % STEPS_AN_ALLOCATION == 0)
            add_allocation(&run);
        add_step(&run);
    }
    if (fault)
        add_fault(&run);
    run.status.ended = !fault;
    end_batch(&run);
    image_save(&run.image, argv[1]);
    return EXIT_SUCCESS;
}
