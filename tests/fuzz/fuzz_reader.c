/* Reads the input in every way that the reader offers, and checks what reader.h promises. */
#include "input.h"

#include "trace/lookup.h"
#include "trace/reader.h"
#include "trace/writer.h"

#include <assert.h>
#include <string.h>

/* Encoding a record reads every string and list in it. */
static struct trace_writer writer;
static struct buffer frame;

static void check_incident(const struct trace_incident *incident)
{
    trace_write_incident(&writer, incident, &frame);
    assert(incident->kind <= GTRACE_INCIDENT_EXCEPTION);
    array_for_each(progress, &incident->streams) {
        assert(progress->frontier <= progress->pending.count);
        array_for_each(operation, &progress->pending)
            assert(operation->graph <= incident->graphs.count);
    }
    array_for_each(graph, &incident->graphs) {
        array_for_each(node, &graph->nodes) {
            array_for_each(earlier, &node->after)
                assert(*earlier < (size_t)(node - graph->nodes.items));
        }
    }
}

static void check_events(const struct trace_reading *reading)
{
    struct trace_events events = trace_events_of(reading->batch, reading->dictionary);
    while (trace_events_next(&events)) {
        assert(events.signature->kind < TRACE_KIND_COUNT);
        assert(events.signature->value_count <= GTRACE_MAX_VALUES);
        const char *name = trace_kernel(reading->dictionary, events.signature->kernel)->name;
        assert(!name || strlen(name) < GTRACE_MAX_BLOCK_SIZE);
    }
}

static void check_readings(struct trace_reader *reader, enum trace_start start)
{
    trace_reader_seek(reader, start);
    for (const struct trace_reading *reading; (reading = trace_reader_next(reader));) {
        assert(trace_reader_progress(reader) >= 0 && trace_reader_progress(reader) <= 1);
        check_events(reading);
        if (start == TRACE_FROM_START)
            trace_write_batch(&writer, reading->batch, &frame);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct trace_refusal refusal = {0};
    CLEANUP(trace_reader_cleanup)
    struct trace_reader *reader = trace_reader_open(input_save(data, size), &refusal);
    if (!reader) {
        assert(*refusal.text);
        return 0;
    }
    buffer_clear(&frame);
    trace_write_process(&writer, trace_reader_process(reader), &frame);
    assert(trace_reader_status(reader)->tier <= GTRACE_TIER_COUNTERS);
    if (trace_reader_incident(reader))
        check_incident(trace_reader_incident(reader));
    check_readings(reader, TRACE_FROM_LAST_SEGMENT);
    trace_reader_check(reader);
    check_readings(reader, TRACE_FROM_START);
    const struct trace_condition *condition = trace_reader_condition(reader);
    assert(condition->checked && !condition->damaged_places == !*condition->first_damage);
    return 0;
}
