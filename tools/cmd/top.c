/* gtrace top: tables of GPU time. */
#include "cli/output.h"
#include "load/operands.h"
#include "load/profiling.h"

#include "report/profile/top.h"

#include <stdlib.h>

enum {
    DEFAULT_TEXT_ROWS = 20
};

enum {
    BY,
    FROM,
    TO,
    LIMIT,
    JSON,
    CSV,
    OUTPUT
};

static const struct option_spec options[] = {
    [BY] = {"by", 'b', OPTION_CHOICE, "WHAT", "what a row stands for; kernel by default",
            profile_grouping_names},
    [FROM] = WINDOW_FROM_OPTION,
    [TO] = WINDOW_TO_OPTION,
    [LIMIT] = {"limit", 'n', OPTION_NUMBER_OR_OFF, "N",
               "show N rows, or all for 0; by default 20 as text, and all as JSON or CSV", NULL},
    [JSON] = {"json", 0, OPTION_FLAG, NULL, "write JSON", NULL},
    [CSV] = {"csv", 0, OPTION_FLAG, NULL, "write the main table as CSV", NULL},
    [OUTPUT] = {"output", 'o', OPTION_TEXT, "FILE", "write to FILE instead of stdout", NULL},
};

static int run_top(const struct arguments *arguments)
{
    const struct option_value *values = arguments->options;
    if (values[JSON].given && values[CSV].given)
        return usage_error(arguments->command, "choose one of --json and --csv");
    CLEANUP(profile_report_deinit) struct profile_report report = {0};
    report.wants_steps = !values[CSV].given;
    report.profile.options.grouping = (enum profile_grouping)values[BY].number;
    if (!profiling_window(arguments, FROM, TO, &report.profile.options.window))
        return EXIT_USAGE;

    enum output_kind kind = values[JSON].given  ? OUTPUT_JSON
                            : values[CSV].given ? OUTPUT_CSV
                                                : OUTPUT_TABLES;
    CLEANUP(input_deinit) struct input input = {0};
    CLEANUP(output_deinit) struct output output = {0};
    if (!input_open_operand(&input, input_path(arguments)) ||
        !output_open(&output, values[OUTPUT].text, kind) || !profiling_read(&input, &report))
        return EXIT_FAILURE;

    size_t limit = profiling_row_limit(
        &values[LIMIT], values[JSON].given || values[CSV].given ? SIZE_MAX : DEFAULT_TEXT_ROWS);
    if (values[JSON].given) {
        top_write_json(output.file, &report, limit);
    } else if (values[CSV].given) {
        profiling_warn_of_notes(&report);
        top_write_csv(output.file, &report, limit);
    } else {
        top_write_text(output.file, &report, limit);
    }
    return output_finish(&output) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command top_command = {
    .name = "top",
    .summary = "show where the GPU time went, by kernel, line, operator or NVTX range",
    .operands = "[TRACE | FOLDER]",
    .max_operands = 1,
    .description =
        "Shows GPU time from the best profile in TRACE (trace.zst by default, - for stdin). Times "
        "from the sampled tier are estimates, marked with ~. It also lists the copies, and why the "
        "GPU is idle in a step. The timing tier adds percentiles, "
        "single idle gaps and each kernel's resources, and the counters tier adds its throughput.",
    .examples = "gtrace top\n"
                "gtrace top --by line --from 30 --to 60 trace.zst\n"
                "gtrace top --csv -o kernels.csv",
    .options = options,
    .option_count = COUNT_OF(options),
    .run = run_top,
};
