/* What a run was and did: its process, counts, step, kernels and copies. */
#include "report/blocks/parts.h"

#include "report/words/names.h"
#include "report/words/step.h"
#include "report/words/wall_clock.h"
#include "support/demangle.h"
#include "support/units.h"

/* Sampling says little of a shorter time. */
#define SHORTEST_SHARE_NS (100 * NS_PER_MS)

enum {
    MAX_WALL_LINES = 5,
    LEAST_LINE_SHARE = 10, /* a line with less than one part in so many is left out */
};

void add_counts(struct block *parent, const struct diagnosis *diagnosis)
{
    const struct trace_counts *counts = &diagnosis->counts;
    block_text(
        parent, PRIORITY_BACKGROUND, "%s%s, %s, %s, %s, %s; peak GPU memory %s",
        format_quantity(counts->launches, "launch", "launches").text,
        counts->replays
            ? words_format(parent->outline->arena, " (%s)",
                           format_quantity(counts->replays, "graph replay", "graph replays").text)
            : "",
        format_quantity(counts->copies, "copy", "copies").text,
        format_quantity(counts->memsets, "memset", "memsets").text,
        format_quantity(counts->allocations, "allocation", "allocations").text,
        format_quantity(counts->frees, "free", "frees").text,
        format_bytes(diagnosis->facts.status.peak_device_bytes).text);
}

static void add_time_cells(struct block *row, const char *share, uint64_t ns)
{
    struct arena *arena = row->outline->arena;
    block_cell(row, 5, share);
    block_cell(row, -10, words_format(arena, "%9s", words_duration(arena, ns)));
    row->indent = row->hanging = 17;
}

/* The costliest lines, and of pauses also the line of the longest and that of the most. */
static void add_wall_lines(struct block *row, const struct wall_part *part)
{
    const struct wall_line *longest = NULL, *commonest = NULL;
    array_for_each(line, &part->lines) {
        if (part->kind == WALL_PAUSES && (!longest || (*line)->longest_ns > longest->longest_ns))
            longest = *line;
        if (!commonest || (*line)->count > commonest->count)
            commonest = *line;
    }
    for (size_t i = 0; i < part->lines.count; i++) {
        const struct wall_line *line = part->lines.items[i];
        bool is_large = line->ns >= part->ns / LEAST_LINE_SHARE &&
                        i < (row->outline->full ? MAX_WALL_LINES : 2);
        bool stands_out = line == longest || (line == commonest && line->count > 1);
        if (is_large ||
            (stands_out && line->ns >= part->ns / (LEAST_LINE_SHARE * LEAST_LINE_SHARE)))
            block_text(row, i ? PRIORITY_LONG_LIST : PRIORITY_USEFUL, "%s",
                       wall_line_words(part->kind, line, row->outline->arena))
                ->hanging = 0;
    }
}

static void add_wall_clock(struct block *root, const struct wall_clock *wall, bool has_step)
{
    struct arena *arena = root->outline->arena;
    struct block *section = block_section(root, "wall-clock");
    block_text(section, PRIORITY_ESSENTIAL, "%s:", wall_headline(wall, arena));
    struct block *table = block_add(section, BLOCK_TABLE, PRIORITY_ESSENTIAL);
    table->name = "causes";
    table->count = 0;
    for (const struct wall_part *part = wall->parts;
         part < wall->parts + WALL_KIND_COUNT && wall_share(wall, part->ns) >= 0.01; part++) {
        struct block *row = block_add(table, BLOCK_ROW, item_priority(table->count++));
        add_time_cells(row, percent_words(100 * wall_share(wall, part->ns), arena), part->ns);
        block_append(row, STYLE_PLAIN, "%s", wall_kind_words(part->kind));
        if (wall_share(wall, part->ns) < 0.1 && !root->outline->full && part->kind != WALL_PAUSES)
            continue;
        add_wall_lines(row, part);
        if (wall_advice(part))
            block_text(row, PRIORITY_USEFUL, "%s", wall_advice(part))->hanging = 0;
    }
    if (!has_step && wall->working_ns >= SHORTEST_SHARE_NS)
        block_text(section, PRIORITY_USEFUL, "%s.", wall_idle_words(wall, arena));
}

static void add_step(struct block *root, const struct steady_step *step)
{
    struct arena *arena = root->outline->arena;
    if (!step->was_sought)
        return;
    struct block *section = block_section(root, "step");
    block_text(section, PRIORITY_ESSENTIAL, "%s%s", step_headline(step, arena),
               step->costs.count ? ":" : ".");
    struct block *table = block_add(section, BLOCK_TABLE, PRIORITY_ESSENTIAL);
    table->name = "causes";
    table->count = step->costs.count;
    array_for_each(cost, &step->costs) {
        struct block *row =
            block_add(table, BLOCK_ROW, item_priority((size_t)(cost - step->costs.items)));
        add_time_cells(row,
                       words_format(arena, "%s%.0f%%", step->estimated ? "~" : "",
                                    100 * step_share(step, cost->ns)),
                       cost->ns);
        block_append(row, STYLE_PLAIN, "%s", cost_words(cost, arena));
        block_text(row, PRIORITY_USEFUL, "%s", cost_advice(step, cost, arena))->hanging = 0;
    }
    if (root->outline->full && step->count)
        block_text(section, PRIORITY_DETAIL,
                   "The steps run from %s to %s, and have %s each. One is taken to begin at %s.",
                   words_duration(arena, step->from_ns), words_duration(arena, step->until_ns),
                   words_counted(arena, whole_number(step->launches), "launch", "launches"),
                   profile_row_place(step->marker));
}

void add_time(struct block *root, const struct steps *steps)
{
    const struct wall_clock *wall = &steps->wall;
    bool leads = !wall->total_ns || wall->parts[0].kind == WALL_STEPS;
    /* Steps that compile or tune are not steady, and the wall clock says so better. */
    bool is_explained = !steps->step.count && wall->total_ns &&
                        (wall_advice(wall_part_of(wall, WALL_COMPILING)) ||
                         wall_advice(wall_part_of(wall, WALL_TUNING)));
    if (leads)
        add_step(root, &steps->step);
    if (wall->total_ns)
        add_wall_clock(root, wall, steps->step.count);
    if (!leads && !is_explained)
        add_step(root, &steps->step);
}

void add_top_kernels(struct block *root, const struct report *report)
{
    struct arena *arena = root->outline->arena;
    const struct profile *profile = report->profile;
    struct block *table =
        block_add(block_section(root, "kernels"), BLOCK_TABLE, PRIORITY_BACKGROUND);
    block_append(table, STYLE_PLAIN, "Top GPU work (%s profile, %s%s); 'gtrace top' has more:",
                 tier_name(report->diagnosis->facts.status.tier),
                 profile->sampled_ns ? "estimated" : "measured",
                 report->steps->step.is_shared ? ", with waits for another process" : "");
    for (size_t i = 0; i < profile->work.count && i < REPORT_TOP_KERNELS; i++) {
        const struct profile_row *work = profile->work.rows[i];
        if (!profile_row_ns(work))
            break;
        struct block *row = block_add(table, BLOCK_ROW, item_priority(i));
        row->height = 1;
        block_cell(row, 6, words_format(arena, "%.1f%%", 100 * profile_share(profile, work)));
        block_cell(row, 11, words_duration(arena, profile_row_ns(work)));
        block_append(row, STYLE_PLAIN, " %s",
                     work->key.role == PROFILE_KERNEL ? name_short_kernel(arena, work->key.name)
                                                      : work->key.name);
    }
}

void add_copies(struct block *root, const struct copies *copies, size_t most)
{
    struct arena *arena = root->outline->arena;
    if (!copies->rows.count)
        return;
    struct block *section = block_section(root, "copies");
    block_append(block_add(section, BLOCK_HEADING, PRIORITY_ESSENTIAL), STYLE_BOLD, "Copies");
    struct block *table = block_add(section, BLOCK_TABLE, PRIORITY_ESSENTIAL);
    struct block *titles = block_add(table, BLOCK_ROW, PRIORITY_ESSENTIAL);
    titles->name = "quiet";
    block_cell(titles, 10, "count");
    block_cell(titles, 10, "total");
    block_cell(titles, 12, "bandwidth");
    block_append(titles, STYLE_PLAIN, " mean size, direction and line");
    for (size_t i = 0; i < copies->rows.count && i < most; i++) {
        const struct copy_row *copy = copies->rows.items[i];
        const char *bandwidth = bandwidth_words(copy, copies_bandwidth(copies, copy), arena);
        struct block *row = block_add(table, BLOCK_ROW, PRIORITY_ESSENTIAL);
        block_cell(row, 10, words_count(arena, copy->count));
        block_cell(row, 10, words_bytes(arena, copy->bytes));
        block_cell(row, 12, bandwidth ? bandwidth : "-");
        block_append(row, STYLE_PLAIN, " %s at %s", copy_words(copy, arena),
                     profile_row_place(copy->line));
    }
    if (most < copies->rows.count)
        block_append(block_add(section, BLOCK_TEXT, PRIORITY_ESSENTIAL), STYLE_DIM,
                     "  and %zu more", copies->rows.count - most);
}

static const char *known(const char *text)
{
    return text ? text : "unknown";
}

void add_process(struct block *root, const struct trace_facts *facts)
{
    const struct trace_process *process = facts->process;
    struct block *title = block_add(block_section(root, "run"), BLOCK_HEADING, PRIORITY_ESSENTIAL);
    block_append(title, STYLE_PLAIN, "Process %u on %s, job %s, started %s", process->pid,
                 known(process->host), known(process->job),
                 format_date(process->started_unix_ns).text);
    block_append(block_add(title, BLOCK_COMMAND, PRIORITY_ESSENTIAL), STYLE_PLAIN, "command: %s",
                 process_command(process, root->outline->arena));
    block_text(title, PRIORITY_ESSENTIAL, "folder: %s", known(process->directory));
    block_text(title, PRIORITY_ESSENTIAL, "gtrace %s, markers %s, profile %s",
               known(process->gtrace_version), markers_name(process->markers),
               tier_name(facts->status.tier));
    array_for_each(setting, &process->environment)
        block_text(title, PRIORITY_ESSENTIAL, "%s", known(*setting));
    for (size_t i = 0; i < facts->device_count; i++) {
        const struct trace_device *device = &facts->devices[i];
        block_text(title, PRIORITY_ESSENTIAL, "cuda:%u: %s, %s, %s, PCI %s, driver %s",
                   device->ordinal, known(device->name), format_bytes(device->total_bytes).text,
                   known(device->uuid), known(device->pci_address), known(device->driver_version));
    }
}
