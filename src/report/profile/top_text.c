/* A profile's tables for a terminal. */
#include "report/blocks/parts.h"
#include "report/common/style.h"
#include "report/profile/columns.h"
#include "report/profile/top.h"
#include "report/text/text.h"
#include "support/words.h"

enum {
    GAP = 2,
    SIDE_TABLE_ROWS = 10,
};

/* A column in which no row has a figure is left out, and so is a row with no figure at all. */
struct text_table {
    const struct profile *profile;
    const struct profile_table *source;
    const struct profile_column *columns;
    const char *subject; /* the title of the last column, which has the names */
    size_t limit;

    size_t widths[PROFILE_MAX_COLUMNS];
    size_t row_count; /* those with a figure, shown or not */
};

static const char *cell_text(const struct text_table *table, size_t row, size_t column,
                             struct arena *arena)
{
    const struct profile_cell cell = {table->profile, table->source->rows[row], arena};
    return table->columns[column].text(&cell);
}

static bool has_figures(const struct text_table *table, size_t row, struct arena *arena)
{
    for (size_t column = 0; table->columns[column].title; column++) {
        if (cell_text(table, row, column, arena))
            return true;
    }
    return false;
}

static void widen(size_t *width, const char *text)
{
    if (printed_width(text) > *width)
        *width = printed_width(text);
}

static void measure(struct text_table *table)
{
    for (size_t row = 0; row < table->source->count; row++) {
        CLEANUP(arena_deinit) struct arena arena = {0};
        if (!has_figures(table, row, &arena) || table->row_count++ >= table->limit)
            continue;
        for (size_t column = 0; table->columns[column].title; column++) {
            const char *text = cell_text(table, row, column, &arena);
            if (text) {
                widen(&table->widths[column], text);
                widen(&table->widths[column], table->columns[column].title);
            }
        }
    }
}

static void print_cell(struct printer *out, enum style style, size_t width, const char *text)
{
    if (!width)
        return;
    print_padding(out, out->column + GAP + width - printed_width(text));
    print_styled(out, style, "%s", text);
}

static void print_table(struct printer *out, const struct text_table *table)
{
    for (size_t column = 0; table->columns[column].title; column++)
        print_cell(out, STYLE_DIM, table->widths[column], table->columns[column].title);
    print_styled(out, STYLE_DIM, "  %s\n", table->subject);

    size_t shown = 0;
    for (size_t row = 0; row < table->source->count && shown < table->limit; row++) {
        CLEANUP(arena_deinit) struct arena arena = {0};
        if (!has_figures(table, row, &arena))
            continue;
        for (size_t column = 0; table->columns[column].title; column++) {
            const char *text = cell_text(table, row, column, &arena);
            print_cell(out, STYLE_PLAIN, table->widths[column], text ? text : "-");
        }
        print(out, "  %s\n", profile_row_label(table->source->rows[row], &arena));
        shown++;
    }
    if (shown < table->row_count)
        print_styled(out, STYLE_DIM, "  and %zu more (--limit 0 shows all)\n",
                     table->row_count - shown);
}

static void print_side_table(struct printer *out, const char *title, struct text_table table)
{
    measure(&table);
    if (!table.row_count)
        return;
    print_styled(out, STYLE_BOLD, "\n%s\n", title);
    print_table(out, &table);
}

static void print_activity(struct printer *out, size_t device,
                           const struct profile_activity *activity, struct arena *arena)
{
    uint64_t busy_ns = profile_busy_ns(activity);
    uint64_t all_ns = busy_ns + activity->idle_ns;
    print_styled(out, STYLE_BOLD, "\ncuda:%zu", device);
    print(out, " was busy for %s and idle for %s (%.1f%%), in %s\n", words_duration(arena, busy_ns),
          words_duration(arena, activity->idle_ns),
          all_ns ? 100 * (double)activity->idle_ns / (double)all_ns : 0,
          words_counted(arena, activity->gaps, "gap", "gaps"));
    for (size_t i = 0; i < PROFILE_LONGEST_GAPS && activity->longest[i].length_ns; i++) {
        const struct profile_gap *gap = &activity->longest[i];
        print_cell(out, STYLE_PLAIN, sizeof("100 h 59 min"), words_duration(arena, gap->length_ns));
        print(out, " idle from %.6f s, before %s\n", (double)gap->start_ns / NS_PER_SECOND,
              profile_row_label(gap->next, arena));
    }
}

static void print_devices(struct printer *out, const struct profile *profile, struct arena *arena)
{
    for (size_t i = 0; i < PROFILE_MAX_DEVICES; i++) {
        const struct profile_use *use = &profile->use[i];
        if (profile->idle.devices[i].used)
            print_activity(out, i, &profile->idle.devices[i], arena);
        if (!use->sm.weight)
            continue;
        print_styled(out, STYLE_BOLD, "\nUse of cuda:%zu by all processes:", i);
        print(out, " SM %s, tensor cores %s, DRAM %s\n", profile_percent_text(&use->sm, arena),
              profile_percent_text(&use->tensor, arena), profile_percent_text(&use->dram, arena));
    }
}

static void print_heading(struct printer *out, const struct profile_report *report,
                          struct arena *arena)
{
    const struct profile_options *options = &report->profile.options;
    print_styled(out, STYLE_BOLD, "GPU time by %s", profile_grouping_names[options->grouping]);
    if (options->window.from_ns)
        print(out, " from %g s", (double)options->window.from_ns / NS_PER_SECOND);
    if (options->window.until_ns)
        print(out, " to %g s", (double)options->window.until_ns / NS_PER_SECOND);
    print(out, ": %s\n", profile_report_headline(report, arena));
}

static void print_notes(struct printer *out, const struct profile_report *report)
{
    for (size_t i = 0; i < report->notes.count; i++) {
        const struct trace_note *note = &report->notes.items[i];
        print_styled(out, STYLE_WARNING, "\nNote: ");
        print_wrapped(out, sizeof("Note:"), "%s", note->text);
        if (note->remedy) {
            print_padding(out, sizeof("Note:"));
            print_wrapped(out, sizeof("Note:"), "%s", note->remedy);
        }
    }
    if (report->tier_asked == GTRACE_TIER_SAMPLED && report->profile.work.count &&
        report->profile.options.grouping != PROFILE_BY_RANGE) {
        print_styled(out, STYLE_DIM,
                     "\nFor exact times, percentiles and single gaps, run with "
                     "GTRACE_PROFILE=timing.\n");
    }
}

void top_write_text(FILE *file, const struct profile_report *report, size_t limit)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    struct printer out = printer_for(file);
    const struct profile *profile = &report->profile;
    const char *subject = profile_grouping_names[profile->options.grouping];
    size_t side_limit = limit < SIDE_TABLE_ROWS || limit == SIZE_MAX ? limit : SIDE_TABLE_ROWS;

    print_heading(&out, report, &arena);
    struct text_table table = {.profile = profile, .source = &profile->work, .subject = subject};
    struct text_table times = table;
    times.columns = profile_time_columns;
    times.limit = limit;
    measure(&times);
    if (times.row_count)
        print_table(&out, &times);

    table.columns = profile_counter_columns;
    table.limit = limit;
    print_side_table(&out, "Counters: throughput as a share of the peak, and achieved occupancy",
                     table);
    table.columns = profile_resource_columns;
    table.limit = side_limit;
    if (profile->options.grouping == PROFILE_BY_KERNEL)
        print_side_table(&out, "Registers a thread, shared memory a block, theoretical occupancy",
                         table);
    table.source = &profile->waits;
    table.columns = profile_wait_columns;
    table.subject = "line";
    print_side_table(&out, "Host time blocked in synchronisation", table);

    struct block *copies = BLOCK_ROOT(&arena, true), *step = BLOCK_ROOT(&arena, true);
    add_copies(copies, &report->steps.copies, side_limit);
    text_draw(&out, copies);
    print_devices(&out, profile, &arena);
    add_time(step, &report->steps);
    text_draw(&out, step);
    print_notes(&out, report);
}
