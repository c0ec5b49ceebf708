/* gtrace diff: what got slower between two runs. */
#include "load/operands.h"
#include "load/profiling.h"

#include "report/json/json.h"
#include "report/profile/diff.h"

#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_TEXT_ROWS = 10
};

enum {
    LIMIT,
    JSON
};

static const struct option_spec options[] = {
    [LIMIT] = {"limit", 'n', OPTION_NUMBER_OR_OFF, "N",
               "show N rows of each table, or all for 0; by default 10 as text, and all as JSON",
               NULL},
    [JSON] = {"json", 0, OPTION_FLAG, NULL, "write JSON, with the changes that are too small too",
              NULL},
};

/* A trace is read twice: for its steps, and then for its profile between the first and the last.
 */
struct loaded_run {
    struct input input;
    struct steps steps;
    struct profile kernels;
    struct profile lines;
};

struct loaded_runs {
    struct loaded_run sides[SIDES];
};

static void loaded_runs_deinit(struct loaded_runs *runs)
{
    for (struct loaded_run *run = runs->sides; run < runs->sides + SIDES; run++) {
        profile_deinit(&run->kernels);
        profile_deinit(&run->lines);
        steps_deinit(&run->steps);
        input_deinit(&run->input);
    }
}

static bool read_steps(struct loaded_run *run)
{
    struct input *input = &run->input;
    steps_start(&run->steps, trace_reader_process(input->reader), (struct profile_window){0});
    for (const struct trace_reading *reading; (reading = input_next(input));)
        steps_read(&run->steps, reading, input_named_dictionary(input, reading));
    input_warn_of_gaps(input);
    return steps_finish(&run->steps);
}

static bool read_profiles(struct loaded_run *run, const struct steady_step *other)
{
    struct input *input = &run->input;
    run->kernels.options = (struct profile_options){
        .window = compare_window(&run->steps.step, other),
        .partial = profile_was_partial(trace_reader_process(input->reader)),
        .totals_only = true,
        .fault = trace_reader_incident(input->reader),
    };
    run->lines.options = run->kernels.options;
    run->lines.options.grouping = PROFILE_BY_LINE;
    input_seek(input, TRACE_FROM_START);
    for (const struct trace_reading *reading; (reading = input_next(input));) {
        const struct trace_dictionary *dictionary = input_named_dictionary(input, reading);
        if (reading->new_segment) {
            profile_start_segment(&run->kernels, dictionary, &reading->batch->checkpoint);
            profile_start_segment(&run->lines, dictionary, &reading->batch->checkpoint);
        }
        struct trace_events events = trace_events_of(reading->batch, dictionary);
        while (trace_events_next(&events)) {
            profile_add_event(&run->kernels, &events.event);
            profile_add_event(&run->lines, &events.event);
        }
    }
    profile_finish(&run->kernels);
    profile_finish(&run->lines);
    return !run->kernels.failed && !run->lines.failed;
}

static int run_diff(const struct arguments *arguments)
{
    const struct option_value *values = arguments->options;
    char *const *paths = arguments->operands;
    if (arguments->operand_count != SIDES)
        return usage_error(arguments->command, "name two traces: the earlier run, then the later");
    if (strcmp(paths[BEFORE], "-") == 0 && strcmp(paths[AFTER], "-") == 0)
        return usage_error(arguments->command, "only one of the traces can be standard input");

    CLEANUP(loaded_runs_deinit) struct loaded_runs loaded = {0};
    struct loaded_run *before = &loaded.sides[BEFORE], *after = &loaded.sides[AFTER];
    if (!input_open_operand(&before->input, paths[BEFORE]) ||
        !input_open_operand(&after->input, paths[AFTER]))
        return EXIT_FAILURE;
    CLEANUP(arena_deinit) struct arena arena = {0};
    const struct compared_run runs[SIDES] = {
        {&before->steps.step, &before->kernels, &before->lines, &before->steps.wall},
        {&after->steps.step, &after->kernels, &after->lines, &after->steps.wall},
    };
    struct run_comparison comparison;
    bool was_read = read_steps(before) && read_steps(after) &&
                    read_profiles(before, runs[AFTER].step) &&
                    read_profiles(after, runs[BEFORE].step);
    if (was_read)
        compare_runs(&comparison, runs, &arena);
    if (!was_read || arena.failed) {
        fail("there is not enough memory to compare %s and %s", paths[BEFORE], paths[AFTER]);
        return EXIT_FAILURE;
    }

    size_t limit =
        profiling_row_limit(&values[LIMIT], values[JSON].given ? SIZE_MAX : DEFAULT_TEXT_ROWS);
    if (values[JSON].given)
        return json_write_document(stdout, diff_json(&comparison, limit)) ? EXIT_SUCCESS
                                                                          : EXIT_FAILURE;
    diff_write_text(stdout, &comparison, limit);
    return EXIT_SUCCESS;
}

const struct command diff_command = {
    .name = "diff",
    .summary = "compare two runs by line and kernel",
    .operands = "BEFORE AFTER",
    .max_operands = SIDES,
    .description =
        "Says what got slower or faster between two traces or folders: the step, its idle time by "
        "cause and "
        "line, and its GPU time by line and by kernel. If either run has no steady step, it "
        "compares their whole GPU time. Changes that sampling cannot tell from chance are left "
        "out.",
    .examples = "gtrace diff monday.zst tuesday.zst\n"
                "gtrace diff trace.rank0.zst trace.rank3.zst",
    .options = options,
    .option_count = COUNT_OF(options),
    .run = run_diff,
};
