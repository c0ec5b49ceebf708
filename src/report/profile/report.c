#include "report/profile/report.h"

#include "analyze/common/names.h"
#include "report/words/gaps.h"
#include "report/words/names.h"
#include "support/demangle.h"
#include "support/words.h"
#include "trace/lookup.h"

#include <string.h>

enum {
    MAX_NOTES = 32
};

const char *const profile_grouping_names[] = {
    [PROFILE_BY_KERNEL] = "kernel",
    [PROFILE_BY_LINE] = "line",
    [PROFILE_BY_FUNCTION] = "function",
    [PROFILE_BY_RANGE] = "range",
    [PROFILE_BY_SOURCE] = "source",
    [PROFILE_BY_OPERATOR] = "operator",
    NULL,
};

void profile_report_deinit(struct profile_report *report)
{
    profile_deinit(&report->profile);
    steps_deinit(&report->steps);
    arena_deinit(&report->arena);
}

static void add_note(struct profile_report *report, const char *text, const char *remedy)
{
    struct trace_note *note = array_push(&report->arena, &report->notes);
    if (note) {
        note->text = arena_strdup(&report->arena, text);
        note->remedy = arena_strdup(&report->arena, remedy);
    }
}

void profile_report_start(struct profile_report *report, struct trace_reader *reader)
{
    report->profile.options.fault = trace_reader_incident(reader);
    if (report->wants_steps)
        steps_start(&report->steps, trace_reader_process(reader), report->profile.options.window);
}

static void look_for_pytorch(struct profile_report *report,
                             const struct trace_dictionary *dictionary, size_t first_frame)
{
    for (size_t i = first_frame; i < dictionary->frames.count; i++) {
        const struct trace_frame *frame = &dictionary->frames.items[i];
        const char *module = trace_module(dictionary, frame->module)->path;
        bool in_pytorch = module && name_starts_with(name_of_file(module), "libtorch");
        report->has_native_stacks |= frame->module != 0;
        report->has_pytorch |= in_pytorch;
        report->has_pytorch_names |= in_pytorch && frame->function;
    }
}

void profile_report_read(struct profile_report *report, const struct trace_reading *reading,
                         const struct trace_dictionary *dictionary)
{
    if (reading->new_segment) {
        profile_start_segment(&report->profile, dictionary, &reading->batch->checkpoint);
        steps_start_segment(&report->steps, dictionary, &reading->batch->checkpoint);
    }
    if (report->profile.options.grouping == PROFILE_BY_OPERATOR)
        look_for_pytorch(report, dictionary, reading->new_segment ? 0 : report->frames_read);
    report->frames_read = dictionary->frames.count;
    struct trace_events events = trace_events_of(reading->batch, dictionary);
    while (trace_events_next(&events)) {
        profile_add_event(&report->profile, &events.event);
        steps_add_event(&report->steps, events.signature, &events.event);
    }
    steps_end_batch(&report->steps, reading->batch);

    for (; report->notes_read < reading->notes.count; report->notes_read++) {
        const struct trace_note *note = &reading->notes.items[report->notes_read];
        if (note->kind != GTRACE_NOTE_GENERAL && note->text && report->notes.count < MAX_NOTES)
            add_note(report, note->text, note->remedy);
    }
}

static void note_limits(struct profile_report *report)
{
    const struct profile *profile = &report->profile;
    bool sampled = report->tier == GTRACE_TIER_SAMPLED;
    const struct {
        bool applies;
        const char *text;
        const char *remedy;
    } limits[] = {
        {profile->totals_included,
         "Counts and totals of the missing first part come from a checkpoint, and are included. "
         "Percentiles, idle time and waits cover only the rest.",
         NULL},
        {profile->events_before && !profile->totals_included,
         "The missing first part is left out, since its checkpoint has neither times nor ranges.",
         NULL},
        {profile->measured && profile->sampled_ns,
         "The tier changed during the run. Totals add measured and estimated time; means and "
         "percentiles are of the measured part, where a row has one.",
         NULL},
        {profile->options.partial && sampled,
         "Only part of the run was sampled. Counts cover all of it, so no means are given.", NULL},
        {profile->options.partial && !sampled,
         "Only part of the run was profiled. Waits cover all of it, and any pause between "
         "profiled parts counts as idle.",
         NULL},
        {profile->options.grouping == PROFILE_BY_RANGE && sampled,
         "The sampled tier does not see NVTX ranges.", "Run with GTRACE_PROFILE=timing."},
        {report->steps.step.is_shared,
         "Another process used the GPU. Times include waiting for it, and idle time is "
         "understated.",
         NULL},
        {profile->counted,
         "Reading counters slows the launches that it measures, which adds idle time.", NULL},
        {profile->idle.late != 0,
         "Some timings arrived too far out of order to be placed, so idle time may be overstated.",
         NULL},
        {profile->work.other.key.name != NULL,
         "There were too many different rows to keep apart. The rest are under [other].", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        if (limits[i].applies)
            add_note(report, limits[i].text, limits[i].remedy);
    }
}

static const char *why_no_operators(const struct profile_report *report)
{
    if (!report->has_native_stacks)
        return "Operators are read from native stacks, and this trace has none.";
    if (!report->has_pytorch)
        return "Operators are PyTorch's, and none of this work was launched through PyTorch.";
    if (!report->has_pytorch_names)
        return "Operators are read from the symbols of the PyTorch libraries that the program ran "
               "with, and this machine does not have those at the same paths.";
    return "No work was launched from inside one of PyTorch's operators. A graph's replay and an "
           "extension's own kernels are not.";
}

static void note_missing_operators(struct profile_report *report)
{
    const struct profile_table *work = &report->profile.work;
    if (report->profile.options.grouping != PROFILE_BY_OPERATOR || !work->count)
        return;
    for (size_t i = 0; i < work->count; i++) {
        if (work->rows[i]->key.role == PROFILE_OPERATOR)
            return;
    }
    add_note(report, why_no_operators(report), "Group the work with --by line instead.");
}

bool profile_report_finish(struct profile_report *report, struct trace_reader *reader)
{
    struct profile *profile = &report->profile;
    const struct trace_process *process = trace_reader_process(reader);
    const struct trace_status *status = trace_reader_status(reader);
    profile->options.partial = profile_was_partial(process);
    profile_finish(profile);

    report->tier_asked = process->tier_asked;
    report->tier = profile_best_tier(profile);
    if (!profile->measured && !profile->counted && !profile->sampled_ns)
        report->tier = status->tier;
    trace_strings gaps =
        describe_gaps(trace_reader_condition(reader), &status->counts, &report->arena);
    array_for_each(gap, &gaps)
        add_note(report, *gap, NULL);
    note_limits(report);
    note_missing_operators(report);
    return steps_finish(&report->steps) && !profile->failed && !report->arena.failed;
}

bool profile_report_is_estimate(const struct profile_report *report)
{
    return report->tier == GTRACE_TIER_SAMPLED || report->profile.sampled_ns;
}

const char *profile_report_headline(const struct profile_report *report, struct arena *arena)
{
    const struct profile *profile = &report->profile;
    uint64_t ns = profile->sampled_ns + profile->measured_ns;
    const char *tier = tier_name(report->tier);
    if (!ns)
        return words_format(arena, "none was recorded (%s tier)", tier);
    if (!profile->measured_ns)
        return words_format(arena, "about %s, an estimate (%s tier)", words_duration(arena, ns),
                            tier);
    if (!profile->sampled_ns)
        return words_format(arena, "%s, measured (%s tier)", words_duration(arena, ns), tier);
    return words_format(arena, "%s measured (%s tier), and an estimate of %s more (sampled tier)",
                        words_duration(arena, profile->measured_ns), tier,
                        words_duration(arena, profile->sampled_ns));
}

const char *profile_row_name(const struct profile_row *row, struct arena *arena)
{
    bool mangled = row->key.role == PROFILE_KERNEL || row->key.role == PROFILE_FRAME;
    return mangled ? name_demangle(arena, row->key.name) : row->key.name;
}

static const char *frame_label(const struct profile_key *key, struct arena *arena)
{
    if (!key->name)
        return key->location;
    bool mangled = !strncmp(key->name, "_Z", 2);
    const char *function = mangled ? name_short_function(arena, key->name) : key->name;
    if (!key->file)
        return function;
    return words_format(arena, "%s in %s", key->location, function);
}

const char *profile_row_label(const struct profile_row *row, struct arena *arena)
{
    const struct profile_key *key = &row->key;
    const char *label = key->role == PROFILE_KERNEL  ? name_short_kernel(arena, key->name)
                        : key->role == PROFILE_FRAME ? frame_label(key, arena)
                                                     : key->name;
    return label && *label ? label : "[unnamed]";
}
