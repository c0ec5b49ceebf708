#include "record/incident/audit.h"

#include "analyze/findings/arguments.h"
#include "analyze/findings/neighbours.h"
#include "record/host/notice.h"
#include "record/incident/snapshot.h"
#include "report/words/findings.h"
#include "report/words/things.h"
#include "support/clock.h"
#include "support/text.h"
#include "support/words.h"
#include "trace/lookup.h"

#include <inttypes.h>

/* A search for races reads the whole record, so a quick program has only a sample searched. */
#define RACE_SEARCH_NS (300 * NS_PER_MS)

enum {
    EXAMPLES_SHOWN = 20
};

static uint64_t checked_up_to; /* a launch number */
static uint64_t checked, accused, checked_for_races, raced;
static struct buffer examples;

static void keep_example(const struct trace_incident *incident,
                         const struct trace_operation *launch, const struct finding *finding,
                         struct arena *arena)
{
    const struct trace_signature *signature =
        trace_signature(&incident->dictionary, launch->signature);
    buffer_printf(&examples, "gtrace:   ");
    text_append_printable(&examples,
                          words_format(arena, "%s: %s",
                                       words_work(arena, &incident->dictionary, signature),
                                       finding_words(finding, arena)));
    buffer_printf(&examples, "\n");
}

static void check_races(struct incident_index *index, const struct trace_operation *launch)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    struct work work = work_of(index, launch, NULL);
    finding_list findings = {0};
    neighbours_find_races(&work, &findings, &arena);
    checked_for_races++;
    if (findings.count && raced++ < EXAMPLES_SHOWN)
        keep_example(index->incident, launch, findings.items, &arena);
}

static void check_new_launches(const struct trace_incident *incident, struct arena *arena)
{
    struct incident_index *index = incident_index_build(incident, arena);
    uint64_t first = checked_up_to + 1, deadline_ns = clock_now() + RACE_SEARCH_NS;
    array_for_each(launch, &incident->recent) {
        bool is_launch =
            trace_signature(&incident->dictionary, launch->signature)->kind == GTRACE_KIND_LAUNCH;
        if (!index || !is_launch || launch->launch.number < first || !launch->arguments.count)
            continue;
        finding_list findings = {0};
        arguments_check(index, launch, NULL, &findings, arena);
        if (index->dictionary->streams.count > 1 && clock_now() < deadline_ns)
            check_races(index, launch);
        checked++;
        if (findings.count && accused++ < EXAMPLES_SHOWN)
            keep_example(incident, launch, findings.items, arena);
        if (launch->launch.number > checked_up_to)
            checked_up_to = launch->launch.number;
    }
}

void audit_launches(bool last)
{
    struct snapshot snapshot CLEANUP(snapshot_deinit) = {
        .incident = {.kind = GTRACE_INCIDENT_FAULT, .time_ns = clock_now()}};
    snapshot_take(&snapshot, SNAPSHOT_OF_FAULT);
    check_new_launches(snapshot_incident(&snapshot), &snapshot.exporter.arena);
    if (!last)
        return;
    notice(GTRACE_NOTE_GENERAL,
           "audit: %" PRIu64 " of %" PRIu64 " launches accused, and %" PRIu64 " of %" PRIu64
           " of a race",
           accused, checked, raced, checked_for_races);
    notice_print(buffer_text(&examples));
}
