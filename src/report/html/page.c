#include "report/html/page.h"

#include "report/profile/columns.h"
#include "report/words/verdict.h"
#include "support/words.h"

/* With the sections of blocks, and what has a fixed number of short items, under 5 MB. */
enum {
    STREAMS_BYTES = 300 * 1000,
    NOTES_BYTES = 100 * 1000,
    FLAME_BYTES = 1500 * 1000,
    KERNEL_ROWS = 15,
};

static void write_kernel_table(struct html *html, const struct profile *profile)
{
    const struct profile_table *table = &profile->work;
    size_t count = table->count < KERNEL_ROWS ? table->count : KERNEL_ROWS;
    /* Rows that round to nothing would only fill the table. */
    while (count > 1 && profile_share(profile, table->rows[count - 1]) < 0.0005)
        count--;
    const struct profile_column *columns[PROFILE_MAX_COLUMNS];
    size_t column_count = 0;
    html_markup(html, "<div class=\"scroll\"><table><tr>");
    for (const struct profile_column *column = profile_time_columns; column->title; column++) {
        bool used = false;
        for (size_t i = 0; i < count && !used; i++)
            used = column->text(&(struct profile_cell){profile, table->rows[i], &html->arena});
        if (used) {
            columns[column_count++] = column;
            html_element(html, "th", NULL, column->title);
        }
    }
    html_markup(html, "<th>kernel</th></tr>\n");
    for (size_t i = 0; i < count; i++) {
        const struct profile_cell cell = {profile, table->rows[i], &html->arena};
        html_markup(html, "<tr>");
        for (size_t column = 0; column < column_count; column++) {
            const char *text = columns[column]->text(&cell);
            html_element(html, "td", NULL, text ? text : "-");
        }
        html_markup(html, "<td>");
        html_text(html, profile_row_label(cell.row, &html->arena), HTML_NAME_LENGTH);
        html_markup(html, "</td></tr>\n");
    }
    html_markup(html, "</table></div>\n");
    html_omission(html, table->count - count, "more row is", "more rows are");
}

static void write_notes(struct html *html, const struct profile_report *report)
{
    html_allow(html, NOTES_BYTES);
    for (size_t i = 0; i < report->notes.count && html_has_room(html); i++) {
        html_markup(html, "<p class=\"note\">");
        html_text(html, report->notes.items[i].text, HTML_PROSE_LENGTH);
        html_element(html, "span", "remedy", report->notes.items[i].remedy);
        html_markup(html, "</p>\n");
    }
}

void page_begin(struct html *html, const struct report *report)
{
    html_markup(
        html,
        "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
        "script-src '%s'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
        "<title>gtrace: ",
        html_script_hash);
    html_text(html, diagnosis_headline(report->diagnosis, &html->arena), HTML_NAME_LENGTH);
    html_markup(html, "</title>\n<style>\n%s</style></head>\n<body><main>\n", html_stylesheet);
    struct block *root = BLOCK_ROOT(&html->arena, true);
    add_report(root, report, false);
    html_blocks(html, root);
    html_allow(html, STREAMS_BYTES);
    html_streams(html, report->diagnosis);
}

bool page_finish(struct html *html, const struct profile_report *kernels,
                 const struct profile *stacks, const struct summary *summary,
                 const struct block *process)
{
    struct block *step = BLOCK_ROOT(&html->arena, true), *copies = BLOCK_ROOT(&html->arena, true);
    add_time(step, &kernels->steps);
    html_blocks(html, step);
    if (kernels->steps.step.count)
        html_step_chart(html, &kernels->steps.step);
    html_markup(html, "<section id=\"profile\"><h2>GPU time</h2>");
    html_element(
        html, "p", NULL,
        words_format(&html->arena, "%s.",
                     words_capital(&html->arena, profile_report_headline(kernels, &html->arena))));
    write_notes(html, kernels);
    html_allow(html, FLAME_BYTES);
    html_flame_graph(html, stacks);
    if (kernels->profile.sampled_ns || kernels->profile.measured_ns)
        write_kernel_table(html, &kernels->profile);
    html_markup(html, "</section>\n");
    add_copies(copies, &kernels->steps.copies, REPORT_COPY_ROWS);
    html_blocks(html, copies);
    html_memory_chart(html, summary);
    html_blocks(html, process);
    html_markup(html, "</main></body></html>\n");
    return !html->out.failed && !html->arena.failed;
}
