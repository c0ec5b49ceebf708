#include "cli/command.h"
#include "load/operands.h"

#include "report/blocks/parts.h"
#include "report/json/parts.h"
#include "report/text/text.h"

#include "analyze/common/frames.h"
#include "analyze/usage/summarize.h"

#include <stdlib.h>

enum {
    DEFAULT_LIMIT = 15
};

enum {
    JSON,
    FULL,
    LIMIT
};

static const struct option_spec options[] = {
    [JSON] = {"json", 0, OPTION_FLAG, NULL, "write JSON, with memory over time", NULL},
    [FULL] = {"full", 0, OPTION_FLAG, NULL, "show each line's whole stack", NULL},
    [LIMIT] = {"limit", 'n', OPTION_NUMBER_OR_OFF, "N",
               "list this many lines (15, or all in JSON); 0 for all", NULL},
};

static void summarize(struct input *input, struct summary *summary, struct arena *arena)
{
    for (const struct trace_reading *reading; (reading = input_next(input));) {
        if (reading->new_segment)
            summary_start_segment(summary, reading->dictionary, &reading->batch->checkpoint);
        struct trace_events events = trace_events_of(reading->batch, reading->dictionary);
        while (trace_events_next(&events))
            summary_add_event(summary, &events.event);
        summary_end_batch(summary, reading->batch);
    }
    symbols_resolve(&input->symbols, trace_reader_process(input->reader), &summary->dictionary,
                    frame_is_users, arena);
    summary_finish(summary);
}

static int run_mem(const struct arguments *arguments)
{
    const struct option_value *given = arguments->options;
    CLEANUP(input_deinit) struct input input = {0};
    CLEANUP(arena_deinit) struct arena arena = {0};
    CLEANUP(summary_deinit) struct summary summary = {0};
    if (!input_open_operand(&input, input_path(arguments)))
        return EXIT_FAILURE;
    summarize(&input, &summary, &arena);
    if (summary.arena.failed || arena.failed)
        return fail("%s: there is not enough memory to read it", input.path);

    size_t most = given[LIMIT].number ? given[LIMIT].number : SIZE_MAX;
    const struct trace_status *status = trace_reader_status(input.reader);
    input_warn_of_gaps(&input);
    if (given[JSON].given)
        return json_write_document(stdout, json_memory(&summary, status, most)) ? EXIT_SUCCESS
                                                                                : EXIT_FAILURE;
    struct printer out = printer_for(stdout);
    struct block *root = BLOCK_ROOT(&arena, given[FULL].given);
    add_memory(root, &summary, status, given[LIMIT].given ? most : DEFAULT_LIMIT);
    text_draw(&out, root);
    return EXIT_SUCCESS;
}

const struct command mem_command = {
    .name = "mem",
    .summary = "show the memory peak, who holds memory, and leaks",
    .operands = "[TRACE | FOLDER]",
    .max_operands = 1,
    .description =
        "Shows the peak of GPU memory, live memory by the line that allocated it, and "
        "steady growth. PyTorch's tensors have their own lines, and its cache is apart. Other "
        "frameworks' pools are given no line. TRACE is trace.zst unless given, and - is standard "
        "input.",
    .examples = "gtrace mem\n"
                "gtrace mem --full --limit 3 trace.rank0.zst\n"
                "gtrace mem --json | jq .peak_bytes",
    .options = options,
    .option_count = COUNT_OF(options),
    .run = run_mem,
};
