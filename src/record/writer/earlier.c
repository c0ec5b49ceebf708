#include "record/writer/earlier.h"

#include "analyze/diagnosis/ending.h"
#include "analyze/diagnosis/rejection.h"
#include "analyze/usage/summarize.h"
#include "record/writer/trim.h"
#include "trace/errors.h"
#include "trace/reader.h"
#include "trace/writer.h"

/*
 * A lone process has printed its exception, and a typing error must not push a fault's trace out.
 * A rank's exception explains the traces of its peers.
 */
static bool ends_badly(struct trace_reader *reader)
{
    const struct trace_status *status = trace_reader_status(reader);
    const struct trace_incident *incident = trace_reader_incident(reader);
    struct ending ending = ending_find(status, incident);
    if (ending_is_stuck(&ending) || (ending.exception && ending_is_failure(&ending) &&
                                     (trace_reader_process(reader)->ranked || status->world.size)))
        return true;
    return incident && !incident->withdrawn_ns && incident->kind == GTRACE_INCIDENT_STALL &&
           (!status->ended || status->unfinished);
}

static void summarize_last_segment(struct trace_reader *reader, struct summary *summary)
{
    trace_reader_seek(reader, TRACE_FROM_LAST_SEGMENT);
    for (const struct trace_reading *reading; (reading = trace_reader_next(reader));) {
        if (reading->new_segment)
            summary_start_segment(summary, reading->dictionary, &reading->batch->checkpoint);
        struct trace_events events = trace_events_of(reading->batch, reading->dictionary);
        while (trace_events_next(&events))
            summary_add_event(summary, &events.event);
        summary_end_batch(summary, reading->batch);
    }
    summary_finish(summary);
}

/* Healthy programs have errors too, since libraries make calls to see whether they work. */
static bool has_costly_error(struct trace_reader *reader)
{
    if (!trace_reader_status(reader)->counts.errors)
        return false;
    CLEANUP(summary_deinit) struct summary summary = {0};
    summarize_last_segment(reader, &summary);
    array_for_each(error, &summary.errors) {
        if (error_info(error->code)->sticky)
            return true;
    }
    const struct memory_refusal *refusal = &summary.refusal;
    return (refusal->signature && !refusal->recovered && !refusal->carried_on) ||
           rejection_find(&summary).kind || summary.arena.failed;
}

bool earlier_may_hold_failure(const char *path)
{
    struct trace_refusal refusal;
    CLEANUP(trace_reader_cleanup) struct trace_reader *reader = trace_reader_open(path, &refusal);
    return !reader || trace_reader_holds_failure(reader) || ends_badly(reader) ||
           has_costly_error(reader) || trace_reader_condition(reader)->damaged_places;
}

static void keepsakes_deinit(struct keepsakes *keepsakes)
{
    buffer_deinit(&keepsakes->process.bytes);
    buffer_deinit(&keepsakes->incident.bytes);
}

static bool read_keepsakes(struct trace_reader *reader, struct keepsakes *keepsakes)
{
    CLEANUP(trace_writer_deinit) struct trace_writer writer = {0};
    const struct trace_incident *incident = trace_reader_incident(reader);
    if (incident) {
        keepsakes->incident.role = trace_incident_role(incident);
        if (!trace_write_incident(&writer, incident, &keepsakes->incident.bytes))
            return false;
    }
    return trace_write_process(&writer, trace_reader_process(reader), &keepsakes->process.bytes);
}

void earlier_trim(const struct path *path)
{
    struct trace_refusal refusal;
    CLEANUP(trace_reader_cleanup)
    struct trace_reader *reader = trace_reader_open(path->text, &refusal);
    CLEANUP(keepsakes_deinit) struct keepsakes keepsakes = {0};
    CLEANUP(log_deinit) struct log log = {0};
    struct trace_cut cut;
    if (!reader || !read_keepsakes(reader, &keepsakes) || !trace_reader_find_cut(reader, &cut) ||
        !handle_open(&log.handle, path->text, 0))
        return;
    log.index = cut.last_index;
    struct mark mark = {.index.end = cut.offset, .before = cut.before};
    struct trimming trimming = {0};
    if (trim_begin(&trimming, path, &mark, &keepsakes))
        trim_finish(&trimming, path, &log, &keepsakes);
}
