#include "load/trace.h"
#include "analyze/common/frames.h"
#include "analyze/diagnosis/diagnosis.h"
#include "analyze/usage/summarize.h"

void loaded_trace_deinit(struct loaded_trace *trace)
{
    profile_deinit(&trace->profile);
    steps_deinit(&trace->steps);
    launch_counts_deinit(&trace->launches);
    summary_deinit(&trace->summary);
    arena_deinit(&trace->arena);
    input_deinit(&trace->input);
}

static void add_reading(struct loaded_trace *trace, const struct trace_reading *reading,
                        bool counts_launches, bool finds_steps)
{
    const struct trace_dictionary *named =
        finds_steps ? input_named_dictionary(&trace->input, reading) : NULL;
    const struct trace_checkpoint *checkpoint = &reading->batch->checkpoint;
    if (reading->new_segment) {
        summary_start_segment(&trace->summary, reading->dictionary, checkpoint);
        profile_start_segment(&trace->profile, reading->dictionary, checkpoint);
        steps_start_segment(&trace->steps, named, checkpoint);
        if (counts_launches)
            launch_counts_start_segment(&trace->launches, reading->dictionary, checkpoint);
    }
    struct trace_events events = trace_events_of(reading->batch, reading->dictionary);
    while (trace_events_next(&events)) {
        summary_add_event(&trace->summary, &events.event);
        profile_add_event(&trace->profile, &events.event);
        steps_add_event(&trace->steps, events.signature, &events.event);
        if (counts_launches)
            launch_counts_add_event(&trace->launches, &events.event);
    }
    summary_end_batch(&trace->summary, reading->batch);
    steps_end_batch(&trace->steps, reading->batch);
}

static void read_events(struct loaded_trace *trace, struct symbols *symbols, enum depth depth,
                        struct trace_facts *facts)
{
    struct input *input = &trace->input;
    trace->profile.options = (struct profile_options){
        .totals_only = true,
        .partial = profile_was_partial(facts->process),
        .fault = facts->incident,
    };
    bool finds_steps = trace->wants_steps && !trace_reader_holds_failure(input->reader);
    if (finds_steps)
        steps_start(&trace->steps, facts->process, (struct profile_window){0});
    enum trace_start end = finds_steps ? TRACE_FROM_LAST_TWO_SEGMENTS : TRACE_FROM_LAST_SEGMENT;
    trace_reader_seek(input->reader, depth == DEPTH_WHOLE ? TRACE_FROM_START : end);
    input->shared_symbols = symbols;
    for (const struct trace_reading *reading; (reading = input_next(input));) {
        add_reading(trace, reading, facts->incident, finds_steps);
        facts->devices = reading->devices.items;
        facts->device_count = reading->devices.count;
        facts->notes = reading->notes.items;
        facts->note_count = reading->notes.count;
    }
    symbols_resolve(symbols, facts->process, &trace->summary.dictionary, frame_is_users,
                    &trace->arena);
    summary_finish(&trace->summary);
    profile_finish(&trace->profile);
    trace->arena.failed |= !steps_finish(&trace->steps);
    facts->summary = &trace->summary;
    facts->launches = &trace->launches;
}

void loaded_trace_read(struct loaded_trace *trace, struct symbols *symbols, enum depth depth)
{
    struct trace_reader *reader = trace->input.reader;
    struct trace_facts facts = {
        .process = trace_reader_process(reader),
        .status = *trace_reader_status(reader),
        .incident = trace_reader_incident(reader),
    };
    if (facts.incident) {
        trace->incident = *facts.incident;
        facts.incident = &trace->incident;
        symbols_resolve(symbols, facts.process, &trace->incident.dictionary, frame_is_users,
                        &trace->arena);
    }
    if (depth != DEPTH_INCIDENT)
        read_events(trace, symbols, depth, &facts);

    const struct trace_condition *condition = trace_reader_condition(reader);
    facts.running = condition->live;
    facts.cut_off = (condition->cut_off && !condition->live) || condition->damaged_places;
    trace->facts = facts;
}

void loaded_trace_diagnose(struct loaded_trace *trace)
{
    diagnose(&trace->diagnosis, &trace->facts, &trace->arena);
}

bool load_trace(struct loaded_trace *trace, struct symbols *symbols, enum depth depth)
{
    loaded_trace_read(trace, symbols, depth);
    loaded_trace_diagnose(trace);
    return !trace->arena.failed && !trace->summary.arena.failed;
}
