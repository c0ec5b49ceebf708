#include "report/profile/columns.h"

#include "support/units.h"
#include "support/words.h"

const char *profile_percent_text(const struct profile_average *average, struct arena *arena)
{
    double percent;
    return profile_average_percent(average, &percent) ? words_format(arena, "%.1f%%", percent)
                                                      : NULL;
}

static const char *share(const struct profile_cell *cell)
{
    return words_format(cell->arena, "%.1f%%", 100 * profile_share(cell->profile, cell->row));
}

static const char *time_text(const struct profile_cell *cell, uint64_t ns, bool estimate)
{
    return words_format(cell->arena, "%s%s", estimate ? "~" : "", format_duration(ns).text);
}

static const char *total(const struct profile_cell *cell)
{
    const struct profile_row *row = cell->row;
    if (!row->sampled_ns && !row->measured)
        return NULL;
    return time_text(cell, profile_row_ns(row), row->sampled_ns);
}

static const char *count(const struct profile_cell *cell)
{
    uint64_t number;
    return profile_count(cell->profile, cell->row, &number) ? words_count(cell->arena, number)
                                                            : NULL;
}

static const char *mean(const struct profile_cell *cell)
{
    uint64_t ns;
    return profile_mean(cell->profile, cell->row, &ns) ? time_text(cell, ns, !cell->row->measured)
                                                       : NULL;
}

static const char *percentile(const struct profile_cell *cell, unsigned percent)
{
    uint64_t ns;
    return histogram_percentile(&cell->row->durations, percent, &ns) ? time_text(cell, ns, false)
                                                                     : NULL;
}

static const char *p50(const struct profile_cell *cell)
{
    return percentile(cell, 50);
}

static const char *p90(const struct profile_cell *cell)
{
    return percentile(cell, 90);
}

static const char *p99(const struct profile_cell *cell)
{
    return percentile(cell, 99);
}

static const char *longest(const struct profile_cell *cell)
{
    return time_text(cell, cell->row->durations.most, false);
}

static const char *range_count(const struct profile_cell *cell)
{
    return cell->row->ranges ? words_count(cell->arena, cell->row->ranges) : NULL;
}

static const char *range_time(const struct profile_cell *cell)
{
    return cell->row->ranges ? time_text(cell, cell->row->range_ns, false) : NULL;
}

static const char *registers(const struct profile_cell *cell)
{
    return cell->row->registers ? words_count(cell->arena, cell->row->registers) : NULL;
}

static const char *shared_memory(const struct profile_cell *cell)
{
    return cell->row->registers ? words_bytes(cell->arena, cell->row->shared_bytes) : NULL;
}

static const char *occupancy(const struct profile_cell *cell)
{
    return profile_percent_text(&cell->row->occupancy, cell->arena);
}

static const char *counted(const struct profile_cell *cell)
{
    return cell->row->counted ? words_count(cell->arena, cell->row->counted) : NULL;
}

static const char *sm(const struct profile_cell *cell)
{
    return profile_percent_text(&cell->row->sm, cell->arena);
}

static const char *dram(const struct profile_cell *cell)
{
    return profile_percent_text(&cell->row->dram, cell->arena);
}

static const char *achieved_occupancy(const struct profile_cell *cell)
{
    return profile_percent_text(&cell->row->achieved_occupancy, cell->arena);
}

static const char *bound(const struct profile_cell *cell)
{
    return profile_bound(cell->row);
}

const struct profile_column profile_time_columns[] = {
    {"share", share},
    {"total", total},
    {"count", count},
    {"mean", mean},
    {"p50", p50},
    {"p90", p90},
    {"p99", p99},
    {"entered", range_count},
    {"on host", range_time},
    {0},
};

const struct profile_column profile_resource_columns[] = {
    {"registers", registers},
    {"shared", shared_memory},
    {"occupancy", occupancy},
    {0},
};

const struct profile_column profile_counter_columns[] = {
    {"launches", counted}, {"SM", sm}, {"DRAM", dram}, {"occupancy", achieved_occupancy},
    {"bound by", bound},   {0},
};

const struct profile_column profile_wait_columns[] = {
    {"total", total}, {"count", count}, {"mean", mean}, {"longest", longest}, {0},
};
