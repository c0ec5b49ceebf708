#include "analyze/common/frames.h"
#include "report/html/chart.h"
#include "report/html/sections.h"
#include "report/words/names.h"

#include <sys/param.h>

/* page.css has a colour for each, and one for the rest. */
enum {
    CHARTED_LINES = 5
};

/* A little more than the peak, and such that the ticks fall on round sizes. */
static uint64_t round_scale(uint64_t bytes)
{
    uint64_t step = CHART_TICKS;
    while (bytes / step > 4)
        step *= 2;
    return bytes > UINT64_MAX - step ? bytes : (bytes / step + 1) * step;
}

static const char *const bands[CHARTED_LINES + 1] = {"band0", "band1", "band2",
                                                     "band3", "band4", "rest"};

/* The areas are drawn from the tallest down, each the sum of the lines up to it. */
static void write_tensors(struct html *html, const struct chart *chart,
                          const struct tensor_history *history)
{
    for (size_t band = MIN(history->lines.count, COUNT_OF(bands)); band-- > 0;) {
        size_t lines = band == CHARTED_LINES ? history->lines.count : band + 1;
        chart_begin_area(html, bands[band]);
        for (size_t i = 0; i < history->count; i++) {
            uint64_t bytes = 0;
            for (size_t line = 0; line < lines; line++)
                bytes += history->lines.items[line]->bytes[i];
            chart_add_point(html, chart, MAX(history->times_ns[i], chart->first_ns),
                            MIN(bytes, chart->top));
        }
        chart_end_area(html);
    }
}

static void write_legend(struct html *html, const struct summary *summary)
{
    const struct tensor_history *history = summary->tensor_history;
    html_markup(
        html,
        "<table class=\"legend\"><tr><th></th><th>most seen</th><th>tensors made at</th></tr>\n");
    for (size_t i = 0; i < history->lines.count && i < CHARTED_LINES; i++) {
        const struct tensor_series *line = history->lines.items[i];
        const struct trace_frame *frame = site_line_frame(&summary->dictionary, line->site);
        html_markup(html, "<tr><td class=\"%s\"></td><td>%s</td><td>", bands[i],
                    format_bytes(line->most_bytes).text);
        html_element(html, "span", "place",
                     site_title(&summary->dictionary, line->site, &html->arena));
        html_element(html, "code", NULL, frame ? frame->source : NULL);
        html_markup(html, "</td></tr>\n");
    }
    if (history->lines.count > CHARTED_LINES)
        html_markup(
            html, "<tr><td class=\"rest\"></td><td></td><td>%s</td></tr>\n",
            format_quantity(history->lines.count - CHARTED_LINES, "other line", "other lines")
                .text);
    html_markup(html, "</table>\n");
}

void html_memory_chart(struct html *html, const struct summary *summary)
{
    html_markup(html, "<section id=\"memory\"><h2>Device memory</h2>");
    if (!summary->timeline.count || !summary->peak_bytes) {
        html_markup(html, "<p class=\"quiet\">No device memory was allocated.</p></section>\n");
        return;
    }
    const struct tensor_history *tensors = summary->tensor_history;
    const struct memory_point *points = summary->timeline.items;
    size_t count = summary->timeline.count;
    uint64_t step_ns = count > 1 ? points[1].time_ns - points[0].time_ns : NS_PER_MS;
    uint64_t last_ns = MAX(points[count - 1].time_ns + step_ns,
                           tensors->count ? tensors->times_ns[tensors->count - 1] : 0);
    struct chart chart = {
        .title = "Device memory over time",
        .first_ns = points[0].time_ns,
        .length_ns = (last_ns - points[0].time_ns) | 1,
        .top = round_scale(summary->peak_bytes),
        .format = format_bytes,
    };
    html_markup(html,
                "<p>The peak shown is %s, %s into the run, and %s was live at the end. <span "
                "class=\"quiet\">%s</span></p>\n",
                format_bytes(summary->peak_bytes).text, format_duration(summary->peak_ns).text,
                format_bytes(summary->device_bytes).text,
                tensors->lines.count
                    ? "The outline is what the driver gave out. The tensors in it are counted at "
                      "moments, and a step's own peak may fall between two."
                    : "Of a caching allocator this shows the pools, not the tensors.");
    chart_begin(html, &chart);
    chart_begin_area(html, tensors->lines.count ? "area pools" : "area");
    for (size_t i = 0; i < count; i++)
        chart_add_point(html, &chart, points[i].time_ns, points[i].device_bytes);
    chart_end_area(html);
    write_tensors(html, &chart, tensors);
    chart_end(html);
    if (tensors->lines.count)
        write_legend(html, summary);
    html_markup(html, "</section>\n");
}
