#include "load/trace.h"

void examination_deinit(struct examination *examination)
{
    profile_deinit(&examination->profile);
    summary_deinit(&examination->summary);
    arena_deinit(&examination->arena);
    input_deinit(&examination->input);
}

static void add_reading(struct examination *examination, const struct trace_reading *reading)
{
    const struct trace_checkpoint *checkpoint = &reading->batch->checkpoint;
    if (reading->new_segment) {
        summary_start_segment(&examination->summary, reading->dictionary, checkpoint);
        profile_start_segment(&examination->profile, reading->dictionary, checkpoint);
    }
    struct trace_events events = trace_events_of(reading->batch, reading->dictionary);
    while (trace_events_next(&events)) {
        summary_add_event(&examination->summary, &events.event);
        profile_add_event(&examination->profile, &events.event);
    }
}

static void read_events(struct examination *examination, struct symbols *symbols, enum depth depth,
                        struct trace_facts *facts)
{
    struct input *input = &examination->input;
    examination->profile.options = (struct profile_options){
        .totals_only = true,
        .partial = profile_was_partial(facts->process),
    };
    trace_reader_seek(input->reader,
                      depth == DEPTH_WHOLE ? TRACE_FROM_START : TRACE_FROM_LAST_SEGMENT);
    for (const struct trace_reading *reading; (reading = input_next(input));) {
        add_reading(examination, reading);
        facts->devices = reading->devices.items;
        facts->device_count = reading->devices.count;
        facts->notes = reading->notes.items;
        facts->note_count = reading->notes.count;
    }
    symbols_resolve(symbols, facts->process, &examination->summary.dictionary, &examination->arena);
    summary_finish(&examination->summary);
    profile_finish(&examination->profile);
    facts->summary = &examination->summary;
}

void examine_read(struct examination *examination, struct symbols *symbols, enum depth depth)
{
    struct trace_reader *reader = examination->input.reader;
    struct trace_facts facts = {
        .process = trace_reader_process(reader),
        .status = *trace_reader_status(reader),
        .incident = trace_reader_incident(reader),
    };
    if (facts.incident) {
        examination->incident = *facts.incident;
        facts.incident = &examination->incident;
        symbols_resolve(symbols, facts.process, &examination->incident.dictionary,
                        &examination->arena);
    }
    if (depth != DEPTH_INCIDENT)
        read_events(examination, symbols, depth, &facts);

    const struct trace_condition *condition = trace_reader_condition(reader);
    facts.running = condition->live;
    facts.cut_off = (condition->cut_off && !condition->live) || condition->damaged_places;
    examination->facts = facts;
}

void examine_diagnose(struct examination *examination)
{
    diagnose(&examination->diagnosis, &examination->facts, &examination->arena);
}

bool examine(struct examination *examination, struct symbols *symbols, enum depth depth)
{
    examine_read(examination, symbols, depth);
    examine_diagnose(examination);
    return !examination->arena.failed && !examination->summary.arena.failed;
}
