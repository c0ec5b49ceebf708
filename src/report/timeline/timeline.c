#include "report/timeline/timeline.h"

#include "analyze/common/frames.h"
#include "report/words/blame.h"
#include "report/words/names.h"
#include "report/words/verdict.h"
#include "support/demangle.h"
#include "support/units.h"
#include "support/words.h"
#include "trace/lookup.h"

#include <inttypes.h>

enum {
    DESCRIPTION_BYTES = 16 << 20,
    MAX_SUSPECTS = 32,
};

/* A trace has only the start of most calls, so they are drawn this long. */
#define CALL_NS NS_PER_US

void timeline_init(struct timeline *timeline, FILE *file, const struct trace_reader *reader,
                   struct profile_window window)
{
    uint64_t trimmed_ns = trace_reader_condition(reader)->trim.until_ns;
    *timeline = (struct timeline){
        .window = window,
        .first_call_ns = trimmed_ns > window.from_ns ? trimmed_ns : window.from_ns,
    };
    tracks_init(&timeline->tracks, file, trace_reader_process(reader));
}

static void forget_descriptions(struct timeline *timeline)
{
    map_deinit(&timeline->descriptions);
    arena_deinit(&timeline->arena);
}

void timeline_deinit(struct timeline *timeline)
{
    forget_descriptions(timeline);
    timeline_memory_deinit(&timeline->memory);
    tracks_deinit(&timeline->tracks);
}

static const char *slice_name(const struct trace_dictionary *dictionary,
                              const struct trace_signature *signature, struct arena *arena)
{
    const char *kernel = trace_kernel(dictionary, signature->kernel)->name;
    if (kernel)
        return name_short_kernel(arena, kernel);
    bool measurement = trace_kind(signature->kind)->measurement;
    return trace_kind(measurement ? signature->subject : signature->kind)->name;
}

static void append_member(struct buffer *out, const char *name, const char *text)
{
    if (!text)
        return;
    buffer_printf(out, ",\"%s\":", name);
    timeline_append_text(out, text);
}

/* Leaves "args" open after at least one member. */
static void describe(struct buffer *out, const char *category, const char *name,
                     const struct trace_dictionary *dictionary,
                     const struct trace_signature *signature, struct arena *arena)
{
    bool measurement = trace_kind(signature->kind)->measurement;
    bool is_work = signature->kind == GTRACE_KIND_SPAN || signature->kind == GTRACE_KIND_SAMPLE;
    buffer_printf(out, "\"cat\":\"%s\"", category);
    append_member(out, "name", name);
    buffer_printf(out, ",\"args\":{\"kind\":\"%s\"",
                  trace_kind(is_work ? signature->subject : signature->kind)->name);
    append_member(out, "line", site_location(dictionary, signature->site, arena));
    if (signature->kernel && !measurement)
        append_member(out, "kernel", slice_name(dictionary, signature, arena));
    if (signature->stream && !measurement)
        buffer_printf(out, ",\"stream\":%" PRIu32,
                      trace_stream(dictionary, signature->stream)->number);
    if (signature->grid[0]) {
        append_member(out, "grid", format_shape(signature->grid).text);
        append_member(out, "block", format_shape(signature->block).text);
    }
    if (signature->registers)
        buffer_printf(out, ",\"registers\":%" PRIu32 ",\"shared_bytes\":%" PRIu32,
                      signature->registers, signature->shared_bytes);
    if (is_work)
        append_member(out, "range", signature->label);
    if (signature->flags & GTRACE_FLAG_CAPTURED)
        buffer_printf(out, ",\"captured\":true");
    if (signature->flags & GTRACE_FLAG_GRAPH_NODE)
        buffer_printf(out, ",\"graph_node\":true");
}

static void describe_event(struct buffer *out, const struct trace_dictionary *dictionary,
                           const struct trace_signature *signature)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    const char *category = "call";
    const char *name = signature->call ? signature->call : trace_kind(signature->kind)->name;
    if (signature->kind == GTRACE_KIND_SPAN) {
        category = "gpu";
        name = slice_name(dictionary, signature, &arena);
    } else if (signature->kind == GTRACE_KIND_SAMPLE) {
        category = "estimate";
        name = words_format(&arena, "%s (estimate)", slice_name(dictionary, signature, &arena));
    } else if (signature->kind == GTRACE_KIND_RANGE) {
        category = "nvtx";
        name = signature->label ? signature->label : "range";
    } else if (signature->kind == GTRACE_KIND_ERROR) {
        category = "error";
        name = words_format(&arena, "%s failed", name);
    }
    describe(out, category, name, dictionary, signature, &arena);
}

/* Leaves "args" open. */
static void begin_slice(struct timeline *timeline, struct track_id track, struct slice slice,
                        const struct trace_events *events)
{
    tracks_begin_slice(&timeline->tracks, track, slice);
    const char *known = map_get_pointer(&timeline->descriptions, events->event.signature);
    if (known) {
        fputs(known, timeline->tracks.file);
        return;
    }
    CLEANUP(buffer_deinit) struct buffer description = {0};
    describe_event(&description, timeline->dictionary, events->signature);
    fputs(buffer_text(&description), timeline->tracks.file);
    if (timeline->arena.size > DESCRIPTION_BYTES)
        forget_descriptions(timeline);
    char *copy = arena_strdup(&timeline->arena, buffer_text(&description));
    if (copy)
        map_put_pointer(&timeline->descriptions, events->event.signature, copy);
}

static struct track_id thread_track(struct timeline *timeline,
                                    const struct trace_signature *signature)
{
    return tracks_thread(&timeline->tracks, trace_thread(timeline->dictionary, signature->thread));
}

static struct track_id place_work(struct timeline *timeline,
                                  const struct trace_signature *signature, struct slice slice)
{
    uint32_t stream = trace_stream(timeline->dictionary, signature->stream)->number;
    return tracks_place_work(&timeline->tracks, signature->device, stream, slice);
}

static void write_arrow(struct timeline *timeline, const struct trace_signature *launch,
                        uint64_t launched_ns, struct track_id track, struct slice slice)
{
    uint64_t call_ns = launched_ns - launched_ns % NS_PER_US;
    /* A span can be stored before its launch, so the arrow starts strictly inside the call. */
    if (launch->thread && call_ns >= timeline->first_call_ns && call_ns < slice.start_ns)
        tracks_write_arrow(&timeline->tracks, thread_track(timeline, launch), call_ns + 1, track,
                           slice.start_ns);
}

static void write_call(struct timeline *timeline, const struct trace_events *events)
{
    const struct trace_event *event = &events->event;
    const struct trace_kind *kind = trace_kind(events->signature->kind);
    bool blocked = kind->synchronizes && event->sync.blocked_us;
    struct slice slice = {
        event->time_ns, event->time_ns + (blocked ? event->sync.blocked_us * NS_PER_US : CALL_NS)};
    begin_slice(timeline, thread_track(timeline, events->signature), slice, events);
    for (size_t i = 0; i < kind->value_count; i++) {
        const char *name = kind->value_names[i];
        fprintf(timeline->tracks.file,
                value_is_address(name) ? ",\"%s\":\"0x%" PRIx64 "\"" : ",\"%s\":%" PRIu64, name,
                event->values[i]);
    }
    fputs("}}", timeline->tracks.file);
}

static void write_span(struct timeline *timeline, const struct trace_events *events)
{
    const struct trace_event *event = &events->event;
    uint64_t start_ns = event->time_ns + event->span.start_offset_ns;
    struct slice slice = {start_ns, start_ns + event->span.ns};
    struct track_id track = place_work(timeline, events->signature, slice);
    begin_slice(timeline, track, slice, events);
    if (event->span.launch)
        fprintf(timeline->tracks.file, ",\"launch\":%" PRIu64, event->span.launch);
    fputs("}}", timeline->tracks.file);
    if (event->span.delay_ns)
        write_arrow(timeline, events->signature, start_ns - event->span.delay_ns, track, slice);
}

static void write_sample(struct timeline *timeline, const struct trace_events *events)
{
    const struct trace_event *event = &events->event;
    struct slice slice = {event->time_ns, event->time_ns + event->sample.held_us * NS_PER_US};
    uint32_t stream = trace_stream(timeline->dictionary, events->signature->stream)->number;
    struct track_id track =
        tracks_place_estimate(&timeline->tracks, events->signature->device, stream, &slice);
    begin_slice(timeline, track, slice, events);
    fputs("}}", timeline->tracks.file);
}

static void write_range(struct timeline *timeline, const struct trace_events *events)
{
    const struct trace_event *event = &events->event;
    struct slice slice = {event->time_ns, event->time_ns + event->range_ns};
    struct track_id track = tracks_place_range(
        &timeline->tracks, trace_thread(timeline->dictionary, events->signature->thread), &slice);
    begin_slice(timeline, track, slice, events);
    fputs("}}", timeline->tracks.file);
}

static void write_use(struct timeline *timeline, const struct trace_events *events)
{
    const struct trace_event *event = &events->event;
    struct tracks *tracks = &timeline->tracks;
    tracks_begin_event(tracks, 'C', tracks_device(tracks, events->signature->device),
                       event->time_ns);
    fprintf(tracks->file,
            "\"name\":\"use in %%\",\"args\":{\"SM\":%.2f,\"tensor\":%.2f,\"DRAM\":%.2f}}",
            (double)event->utilization.sm / 100, (double)event->utilization.tensor / 100,
            (double)event->utilization.dram / 100);
}

static void write_event(struct timeline *timeline, const struct trace_events *events)
{
    static void (*const measurements[TRACE_KIND_COUNT])(struct timeline *,
                                                        const struct trace_events *) = {
        [GTRACE_KIND_SAMPLE] = write_sample,
        [GTRACE_KIND_SPAN] = write_span,
        [GTRACE_KIND_RANGE] = write_range,
        [GTRACE_KIND_UTILIZATION] = write_use,
    };
    uint32_t kind = events->signature->kind;
    if (!trace_kind(kind)->measurement)
        write_call(timeline, events);
    else if (measurements[kind])
        measurements[kind](timeline, events);
}

static void write_mark(struct timeline *timeline, const char *category, uint64_t time_ns,
                       const char *name, const char *detail)
{
    struct tracks *tracks = &timeline->tracks;
    if (!profile_window_holds(timeline->window, time_ns))
        return;
    tracks_begin_event(tracks, 'i', tracks_marks(tracks), time_ns);
    fprintf(tracks->file, "\"s\":\"t\",\"cat\":\"%s\",\"name\":", category);
    tracks_write_text(tracks, name);
    fputs(",\"args\":{\"detail\":", tracks->file);
    tracks_write_text(tracks, detail);
    fputs("}}", tracks->file);
}

void timeline_read(struct timeline *timeline, const struct trace_reading *reading,
                   const struct trace_dictionary *dictionary)
{
    timeline->dictionary = dictionary;
    if (reading->new_segment)
        forget_descriptions(timeline);
    if (reading->batch->starts_segment)
        timeline_memory_start_segment(&timeline->memory, dictionary, &reading->batch->checkpoint);

    struct trace_events events = trace_events_of(reading->batch, dictionary);
    while (trace_events_next(&events)) {
        timeline_memory_add(&timeline->memory, events.signature, &events.event);
        if (!profile_window_holds(timeline->window, events.event.time_ns))
            continue;
        write_event(timeline, &events);
        if (!trace_kind(events.signature->kind)->measurement)
            timeline_memory_write(&timeline->memory, &timeline->tracks, events.event.time_ns);
    }
    for (; timeline->notes_written < reading->notes.count; timeline->notes_written++) {
        const struct trace_note *note = &reading->notes.items[timeline->notes_written];
        write_mark(timeline, "note", note->time_ns, note->text, note->remedy);
    }
}

/* It has no measured time, so it is drawn from when it was first seen at its stream's front. */
static void write_suspect(struct timeline *timeline, const struct diagnosis *diagnosis,
                          const struct suspect *suspect)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    CLEANUP(buffer_deinit) struct buffer description = {0};
    const struct trace_operation *operation = suspect->operation;
    const struct trace_signature *call =
        trace_signature(timeline->dictionary, operation->signature);
    struct slice slice = {operation->entered_ns + CALL_NS, diagnosis->incident->time_ns};
    uint64_t seen_ns = suspect->stream->stalled_since_ns;
    if (seen_ns > slice.start_ns && seen_ns < slice.end_ns)
        slice.start_ns = seen_ns;
    if (slice.end_ns <= slice.start_ns)
        slice.end_ns = slice.start_ns + CALL_NS;

    const char *confidence = confidence_name(diagnosis->blame.confidence);
    const char *name = words_format(&arena, "suspect (%s): %s", confidence,
                                    slice_name(timeline->dictionary, suspect->signature, &arena));
    describe(&description, "suspect", name, timeline->dictionary, suspect->signature, &arena);
    struct track_id track = place_work(timeline, call, slice);
    tracks_begin_slice(&timeline->tracks, track, slice);
    fprintf(timeline->tracks.file, "%s,\"launch\":%" PRIu64 "}}", buffer_text(&description),
            suspect->launch);
    if (operation->returned_ns)
        write_arrow(timeline, call, operation->entered_ns, track, slice);
}

void timeline_finish(struct timeline *timeline, const struct diagnosis *diagnosis)
{
    const struct trace_incident *incident = diagnosis->incident;
    if (incident && profile_window_holds(timeline->window, incident->time_ns)) {
        timeline->dictionary = &incident->dictionary;
        for (size_t i = 0; i < diagnosis->blame.suspects.count && i < MAX_SUSPECTS; i++)
            write_suspect(timeline, diagnosis, &diagnosis->blame.suspects.items[i]);
        CLEANUP(arena_deinit) struct arena arena = {0};
        write_mark(timeline, verdict_name(diagnosis->verdict), incident->time_ns,
                   diagnosis_headline(diagnosis, &arena),
                   blame_words(&diagnosis->blame, incident, &arena));
    }
    tracks_finish(&timeline->tracks);
}
