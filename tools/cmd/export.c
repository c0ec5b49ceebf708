/* gtrace export: a trace in the formats of other tools. */
#include "cli/output.h"
#include "load/operands.h"
#include "load/profiling.h"
#include "load/trace.h"

#include "report/profile/folded.h"
#include "report/timeline/timeline.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    FORMAT,
    FROM,
    TO,
    FULL,
    OUTPUT
};
enum {
    PERFETTO,
    FOLDED
};

static const char *const formats[] = {[PERFETTO] = "perfetto", [FOLDED] = "folded", NULL};

static const struct option_spec options[] = {
    [FORMAT] = {"format", 'f', OPTION_CHOICE, "FORMAT", "what to write; perfetto by default",
                formats},
    [FROM] = WINDOW_FROM_OPTION,
    [TO] = WINDOW_TO_OPTION,
    [FULL] = {"full", 0, OPTION_FLAG, NULL, "keep library frames in folded stacks", NULL},
    [OUTPUT] = {"output", 'o', OPTION_TEXT, "FILE", "write to FILE instead of stdout", NULL},
};

static bool export_timeline(struct loaded_trace *trace, FILE *file, struct profile_window window)
{
    struct input *input = &trace->input;
    if (!load_trace(trace, &input->symbols, DEPTH_INCIDENT)) {
        fail("%s: out of memory", input->path);
        return false;
    }
    CLEANUP(timeline_deinit) struct timeline timeline;
    timeline_init(&timeline, file, input->reader, window);
    for (const struct trace_reading *reading; !ferror(file) && (reading = input_next(input));)
        timeline_read(&timeline, reading, input_named_dictionary(input, reading));
    timeline_finish(&timeline, &trace->diagnosis);
    input_warn_of_gaps(input);
    return true;
}

static bool export_folded(struct input *input, FILE *file, struct profile_window window, bool full)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    CLEANUP(profile_report_deinit) struct profile_report report = {0};
    report.profile.options = (struct profile_options){
        .grouping = full ? PROFILE_BY_FULL_STACK : PROFILE_BY_STACK,
        .window = window,
        .totals_only = true,
    };
    if (!profiling_read(input, &report))
        return false;
    if (profile_report_is_estimate(&report) || !report.profile.measured_ns)
        warn("GPU time: %s", profile_report_headline(&report, &arena));
    profiling_warn_of_notes(&report);
    folded_write(file, &report.profile);
    return true;
}

static int run_export(const struct arguments *arguments)
{
    const struct option_value *values = arguments->options;
    bool folded = values[FORMAT].number == FOLDED;
    if (values[FULL].given && !folded)
        return usage_error(arguments->command, "--full needs --format folded");
    if (!folded && !values[OUTPUT].given && isatty(STDOUT_FILENO))
        return usage_error(arguments->command,
                           "a timeline is too long for a terminal: use -o FILE");
    struct profile_window window;
    if (!profiling_window(arguments, FROM, TO, &window))
        return EXIT_USAGE;

    CLEANUP(loaded_trace_deinit) struct loaded_trace trace = {0};
    CLEANUP(output_deinit) struct output output = {0};
    struct input *input = &trace.input;
    if (!input_open_operand(input, input_path(arguments)) ||
        !output_open(&output, values[OUTPUT].text, folded ? OUTPUT_FOLDED : OUTPUT_TIMELINE))
        return EXIT_FAILURE;
    bool exported = folded ? export_folded(input, output.file, window, values[FULL].given)
                           : export_timeline(&trace, output.file, window);
    return exported && output_finish(&output) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command export_command = {
    .name = "export",
    .summary = "write a timeline for Perfetto, or folded stacks for a flame graph",
    .operands = "[TRACE | FOLDER]",
    .max_operands = 1,
    .description =
        "Converts TRACE (trace.zst by default, - for stdin). The perfetto format is a JSON "
        "timeline of threads, streams, memory, NVTX ranges and the fault, which ui.perfetto.dev "
        "opens. It takes 400 to 900 bytes a launch, so give a window for a long run. The "
        "folded format has one stack a line, with its GPU time in nanoseconds.",
    .examples = "gtrace export --from 60 --to 62 -o timeline.json\n"
                "gtrace export --format folded trace.zst | flamegraph.pl > gpu.svg",
    .options = options,
    .option_count = COUNT_OF(options),
    .run = run_export,
};
