#include "report/words/gaps.h"

#include "support/units.h"
#include "support/words.h"

static void add(trace_strings *gaps, struct arena *arena, const char *sentence)
{
    if (sentence)
        (void)array_append(arena, gaps, sentence);
}

trace_strings describe_gaps(const struct trace_condition *condition,
                            const struct trace_counts *counts, struct arena *arena)
{
    trace_strings gaps = {0};
    if (condition->cut_off && !condition->live)
        add(&gaps, arena,
            "The trace is incomplete: it is cut off. All its whole frames were read.");
    if (condition->damaged_places)
        add(&gaps, arena,
            words_format(
                arena, "The trace is damaged in %s, and %s could not be read (at byte %s: %s).",
                format_quantity(condition->damaged_places, "place", "places").text,
                format_bytes(condition->damaged_bytes).text,
                format_count(condition->first_damage_offset).text, condition->first_damage));
    if (condition->incident_lost)
        add(&gaps, arena, "The last record of a failure is among the damaged parts.");
    if (condition->process_lost)
        add(&gaps, arena, "The description of the process is among the damaged parts.");
    if (counts->lost)
        add(&gaps, arena,
            words_format(arena, "%s lost: gtrace drops events rather than hold the program up.",
                         format_quantity(counts->lost, "event was", "events were").text));
    if (condition->trim.events)
        add(&gaps, arena,
            words_format(arena,
                         "The detail of the first %s (%s) was trimmed to save disk space "
                         "(see GTRACE_MAX_SIZE). Totals and live allocations were kept.",
                         format_duration(condition->trim.until_ns).text,
                         format_quantity(condition->trim.events, "event", "events").text));
    return gaps;
}
