#include "cmd/html.h"

#include "cli/output.h"

#include "report/html/page.h"

#include "analyze/usage/summarize.h"

/* What the page's charts are drawn from. */
struct charts {
    struct profile_report kernels;
    struct profile stacks;
    struct summary summary;
    struct tensor_history tensors;
};

static void charts_deinit(struct charts *charts)
{
    profile_report_deinit(&charts->kernels);
    profile_deinit(&charts->stacks);
    summary_deinit(&charts->summary);
    tensor_history_deinit(&charts->tensors);
}

static void charts_read(struct charts *charts, const struct trace_reading *reading,
                        const struct trace_dictionary *dictionary)
{
    profile_report_read(&charts->kernels, reading, dictionary);
    if (reading->new_segment) {
        profile_start_segment(&charts->stacks, dictionary, &reading->batch->checkpoint);
        summary_start_segment(&charts->summary, dictionary, &reading->batch->checkpoint);
    }
    struct trace_events events = trace_events_of(reading->batch, dictionary);
    while (trace_events_next(&events)) {
        profile_add_event(&charts->stacks, &events.event);
        summary_add_event(&charts->summary, &events.event);
    }
    summary_end_batch(&charts->summary, reading->batch);
}

/* False when memory ran out. */
static bool add_charts(struct html *html, struct input *input, const struct block *process)
{
    CLEANUP(charts_deinit)
    struct charts charts = {
        .kernels.wants_steps = true,
        .summary.tensor_history = &charts.tensors,
        .stacks.options = {.grouping = PROFILE_BY_STACK,
                           .totals_only = true,
                           .fault = trace_reader_incident(input->reader)},
    };
    profile_report_start(&charts.kernels, input->reader);
    input_seek(input, TRACE_FROM_START);
    for (const struct trace_reading *reading; (reading = input_next(input));)
        charts_read(&charts, reading, input_named_dictionary(input, reading));
    profile_finish(&charts.stacks);
    summary_finish(&charts.summary);
    if (!profile_report_finish(&charts.kernels, input->reader) || charts.stacks.failed)
        return false;
    return page_finish(html, &charts.kernels, &charts.stacks, &charts.summary, process);
}

bool html_write(const char *output_path, struct input *input, const struct report *report)
{
    CLEANUP(output_deinit) struct output output = {0};
    if (!output_open(&output, output_path, OUTPUT_PAGE))
        return false;

    CLEANUP(html_deinit) struct html html = {0};
    page_begin(&html, report);
    /* Reading the trace again ends the life of the report. */
    struct block *process = BLOCK_ROOT(&html.arena, true);
    add_process(process, &report->diagnosis->facts);
    if (!add_charts(&html, input, process)) {
        fail("%s: out of memory", input->path);
        return false;
    }
    fwrite(html.out.data, 1, html.out.size, output.file);
    return output_finish(&output);
}
