#include "report/html/sections.h"
#include "support/units.h"

/* In the units of the picture's viewBox. */
enum {
    WIDTH = 1000,
    HEIGHT = 220,
    LEFT = 80,
    RIGHT = 970,
    TOP = 12,
    BOTTOM = 190,
    TICKS = 4,
};

struct axes {
    uint64_t first_ns;
    uint64_t length_ns; /* not 0 */
    uint64_t max_bytes; /* not 0 */
};

static double x_of(const struct axes *axes, uint64_t time_ns)
{
    return LEFT + (RIGHT - LEFT) * (double)(time_ns - axes->first_ns) / (double)axes->length_ns;
}

static double y_of(const struct axes *axes, uint64_t bytes)
{
    return BOTTOM - (BOTTOM - TOP) * (double)bytes / (double)axes->max_bytes;
}

/* A little more than the peak, and such that the ticks fall on round sizes. */
static uint64_t round_scale(uint64_t bytes)
{
    uint64_t step = TICKS;
    while (bytes / step > 4)
        step *= 2;
    return bytes > UINT64_MAX - step ? bytes : (bytes / step + 1) * step;
}

static void write_axes(struct html *html, const struct axes *axes)
{
    for (unsigned tick = 0; tick <= TICKS; tick++) {
        uint64_t bytes = axes->max_bytes / TICKS * tick;
        uint64_t time_ns = axes->first_ns + axes->length_ns / TICKS * tick;
        double y = y_of(axes, bytes);
        html_markup(html, "<path class=\"grid\" d=\"M%d %.1fH%d\"/>", LEFT, y, RIGHT);
        html_markup(html, "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%s</text>", LEFT - 8,
                    y + 4, format_bytes(bytes).text);
        html_markup(html, "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%s</text>\n",
                    x_of(axes, time_ns), BOTTOM + 20,
                    time_ns ? format_duration(time_ns).text : "0");
    }
}

void html_memory_chart(struct html *html, const struct summary *summary)
{
    html_markup(html, "<section id=\"memory\"><h2>Device memory</h2>");
    if (!summary->timeline.count || !summary->peak_bytes) {
        html_markup(html, "<p class=\"quiet\">No device memory was allocated.</p></section>\n");
        return;
    }
    const struct memory_point *points = summary->timeline.items;
    size_t count = summary->timeline.count;
    uint64_t step_ns = count > 1 ? points[1].time_ns - points[0].time_ns : NS_PER_MS;
    struct axes axes = {
        .first_ns = points[0].time_ns,
        .length_ns = (points[count - 1].time_ns - points[0].time_ns + step_ns) | 1,
        .max_bytes = round_scale(summary->peak_bytes),
    };
    html_markup(html,
                "<p>The peak shown is %s, %s into the run, and %s was live at the end. <span "
                "class=\"quiet\">Of a caching allocator this shows the pools, not the tensors."
                "</span></p>\n",
                format_bytes(summary->peak_bytes).text, format_duration(summary->peak_ns).text,
                format_bytes(summary->device_bytes).text);
    html_markup(html,
                "<svg class=\"chart\" viewBox=\"0 0 %d %d\" role=\"img\" "
                "aria-label=\"Device memory over time\">\n",
                WIDTH, HEIGHT);
    write_axes(html, &axes);
    html_markup(html, "<path class=\"area\" d=\"M%d %d", LEFT, BOTTOM);
    for (size_t i = 0; i < count; i++) {
        html_markup(html, "H%.1fV%.1f", x_of(&axes, points[i].time_ns),
                    y_of(&axes, points[i].device_bytes));
    }
    html_markup(html, "H%dV%d\"/></svg></section>\n", RIGHT, BOTTOM);
}
