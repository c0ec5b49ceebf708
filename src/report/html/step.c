/* A chart of the step's length over the run. */
#include "report/html/chart.h"
#include "report/html/sections.h"
#include "support/words.h"

/* Sampling needs a few dozen ticks to give a bar's height. */
#define MIN_BAR_NS (20 * NS_PER_MS)

typedef ARRAY(struct step_point) bar_list;

static bar_list bars_of(const struct steady_step *step, struct arena *arena)
{
    bar_list bars = {0};
    uint64_t least_ns = step->estimated ? MIN_BAR_NS : 0;
    array_for_each(point, &step->points) {
        struct step_point *last = bars.count ? &bars.items[bars.count - 1] : NULL;
        if (last && last->total_ns < least_ns)
            step_point_add(last, point);
        else
            (void)array_append(arena, &bars, *point);
    }
    if (bars.count > 1 && bars.items[bars.count - 1].total_ns < least_ns) {
        bars.count--;
        step_point_add(&bars.items[bars.count - 1], &bars.items[bars.count]);
    }
    return bars;
}

/* At least the time, and such that the ticks fall on round ones. */
static uint64_t round_scale(uint64_t ns)
{
    for (uint64_t unit = 1;; unit *= 10) {
        static const uint64_t steps[] = {1, 2, 3, 5};
        for (size_t i = 0; i < COUNT_OF(steps); i++) {
            if (steps[i] * unit >= ns / CHART_TICKS + 1)
                return steps[i] * unit * CHART_TICKS;
        }
    }
}

static uint64_t busy_ns(const struct step_point *bar)
{
    if (bar->idle_ns >= bar->watched_ns)
        return 0;
    double share = 1 - (double)bar->idle_ns / (double)bar->watched_ns;
    return whole_number(share * (double)bar->total_ns / (double)bar->steps);
}

void html_step_chart(struct html *html, const struct steady_step *step)
{
    bar_list bars = bars_of(step, &html->arena);
    uint64_t longest_ns = 0;
    array_for_each(bar, &bars)
        longest_ns =
            bar->total_ns / bar->steps > longest_ns ? bar->total_ns / bar->steps : longest_ns;
    struct chart chart = {"Step time over the run", step->from_ns,
                          (step->until_ns - step->from_ns) | 1, round_scale(longest_ns),
                          format_duration};
    html_markup(html,
                "<p class=\"quiet\">Over the run: <span class=\"key line\">a step's time</span>");
    if (step_tells_idle(step))
        html_markup(html,
                    " <span class=\"key kernel\">the GPU's part of it, where profiled</span>");
    html_markup(html, "</p>\n");
    chart_begin(html, &chart);
    chart_begin_area(html, "area");
    array_for_each(bar, &bars)
        chart_add_point(html, &chart, bar->time_ns, bar->total_ns / bar->steps);
    chart_end_area(html);
    if (step_tells_idle(step)) {
        chart_begin_area(html, "area busy");
        array_for_each(bar, &bars)
            chart_add_point(html, &chart, bar->time_ns, busy_ns(bar));
        chart_end_area(html);
    }
    chart_end(html);
}
