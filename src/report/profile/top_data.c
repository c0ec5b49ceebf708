/* A profile's tables for programs. A row is built once, as a JSON object, for both formats. */
#include "report/json/parts.h"
#include "report/profile/top.h"
#include "report/words/names.h"
#include "support/text.h"

#include <string.h>

enum {
    SCHEMA = 1,
    JSON_FLAGS = JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6),
};

static json_t *percent_of(struct profile_average average)
{
    double percent;
    return profile_average_percent(&average, &percent) ? json_real(percent) : json_null();
}

static void put_identity(json_t *object, const struct profile_row *row)
{
    static const char *const kinds[] = {
        [PROFILE_KERNEL] = "kernel",     [PROFILE_WORK] = "work",   [PROFILE_FRAME] = "frame",
        [PROFILE_OPERATOR] = "operator", [PROFILE_RANGE] = "range", [PROFILE_UNKNOWN] = "unknown",
    };
    CLEANUP(arena_deinit) struct arena arena = {0};
    const struct profile_key *key = &row->key;
    const char *name = profile_row_name(row, &arena);
    json_put(object, "name", json_text(name ? name : key->location));
    json_put(object, "kind", json_text(kinds[key->role]));
    json_put(object, "symbol", json_text(key->role == PROFILE_KERNEL ? key->name : NULL));
    json_put(object, "file", json_text(key->file));
    json_put(object, "line", json_count_or_null(key->line));
}

static void put_times(json_t *object, const struct profile *profile, const struct profile_row *row)
{
    static const struct {
        const char *name;
        unsigned percent;
    } percentiles[] = {{"p50_ns", 50}, {"p90_ns", 90}, {"p99_ns", 99}};
    uint64_t value = 0;
    bool known = profile_count(profile, row, &value);
    json_put(object, "count", json_count_if(known, value));
    json_put(object, "total_ns", json_count(profile_row_ns(row)));
    known = profile_mean(profile, row, &value);
    json_put(object, "mean_ns", json_count_if(known, value));
    for (size_t i = 0; i < COUNT_OF(percentiles); i++) {
        known = histogram_percentile(&row->durations, percentiles[i].percent, &value);
        json_put(object, percentiles[i].name, json_count_if(known, value));
    }
    json_put(object, "min_ns", json_count_if(row->durations.count, row->durations.least));
    json_put(object, "max_ns", json_count_if(row->durations.count, row->durations.most));
}

static json_t *work_object(const struct profile_report *report, const struct profile_row *row)
{
    json_t *object = json_object();
    put_identity(object, row);
    put_times(object, &report->profile, row);
    json_put(object, "share", json_real(profile_share(&report->profile, row)));
    json_put(object, "estimated",
             json_boolean(row->sampled_ns || report->tier == GTRACE_TIER_SAMPLED));
    json_put(object, "registers", json_count_or_null(row->registers));
    json_put(object, "shared_bytes", json_count_if(row->registers, row->shared_bytes));
    json_put(object, "occupancy_percent", percent_of(row->occupancy));
    json_put(object, "counted", json_count(row->counted));
    json_put(object, "sm_percent", percent_of(row->sm));
    json_put(object, "dram_percent", percent_of(row->dram));
    json_put(object, "achieved_occupancy_percent", percent_of(row->achieved_occupancy));
    json_put(object, "bound", json_text(profile_bound(row)));
    json_put(object, "range_count", json_count_or_null(row->ranges));
    json_put(object, "range_host_ns", json_count_if(row->ranges, row->range_ns));
    json_put(object, "tier", json_text(tier_name(report->tier)));
    json_put(object, "location", json_text(row->key.location));
    return object;
}

static json_t *wait_object(const struct profile_report *report, const struct profile_row *row)
{
    json_t *object = json_object();
    put_identity(object, row);
    put_times(object, &report->profile, row);
    return object;
}

static json_t *gap_list(const struct profile_activity *activity)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    json_t *list = json_array();
    for (size_t i = 0; i < PROFILE_LONGEST_GAPS && activity->longest[i].length_ns; i++) {
        const struct profile_gap *gap = &activity->longest[i];
        json_t *object = json_object();
        json_put(object, "start_ns", json_count(gap->start_ns));
        json_put(object, "length_ns", json_count(gap->length_ns));
        json_put(object, "before", json_text(profile_row_label(gap->next, &arena)));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *device_list(const struct profile *profile)
{
    json_t *list = json_array();
    for (size_t i = 0; i < PROFILE_MAX_DEVICES; i++) {
        const struct profile_activity *activity = &profile->idle.devices[i];
        const struct profile_use *use = &profile->use[i];
        if (!activity->used && !use->sm.weight)
            continue;
        json_t *object = json_object();
        json_put(object, "device", json_count(i));
        json_put(object, "busy_ns", json_count_if(activity->used, profile_busy_ns(activity)));
        json_put(object, "idle_ns", json_count_if(activity->used, activity->idle_ns));
        json_put(object, "gaps", json_count_if(activity->used, activity->gaps));
        json_put(object, "longest_gaps", gap_list(activity));
        json_put(object, "sm_percent", percent_of(use->sm));
        json_put(object, "tensor_percent", percent_of(use->tensor));
        json_put(object, "dram_percent", percent_of(use->dram));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *note_list(const struct profile_report *report)
{
    json_t *list = json_array();
    for (size_t i = 0; i < report->notes.count; i++) {
        json_t *object = json_object();
        json_put(object, "text", json_text(report->notes.items[i].text));
        json_put(object, "remedy", json_text(report->notes.items[i].remedy));
        json_array_append_new(list, object);
    }
    return list;
}

static void write_value(FILE *file, json_t *value)
{
    json_dumpf(value, file, JSON_FLAGS);
    json_decref(value);
}

static void write_member(FILE *file, const char *name, json_t *value)
{
    fprintf(file, "  \"%s\": ", name);
    write_value(file, value);
    fputs(",\n", file);
}

/* A row at a time, since a whole table as JSON values could take hundreds of megabytes. */
static void write_rows(FILE *file, const struct profile_report *report,
                       const struct profile_table *table, size_t limit,
                       json_t *(*build)(const struct profile_report *, const struct profile_row *))
{
    fputc('[', file);
    for (size_t i = 0; i < table->count && i < limit; i++) {
        fputs(i ? ",\n    " : "\n    ", file);
        write_value(file, build(report, table->rows[i]));
    }
    fputs(table->count ? "\n  ]" : "]", file);
}

void top_write_json(FILE *file, const struct profile_report *report, size_t limit)
{
    const struct profile *profile = &report->profile;
    struct profile_window window = profile->options.window;
    fputs("{\n", file);
    write_member(file, "schema", json_count(SCHEMA));
    write_member(file, "by", json_text(profile_grouping_names[profile->options.grouping]));
    write_member(file, "tier", json_text(tier_name(report->tier)));
    write_member(file, "tier_asked", json_text(tier_name(report->tier_asked)));
    write_member(file, "estimated", json_boolean(profile_report_is_estimate(report)));
    write_member(file, "from_ns", json_count(window.from_ns));
    write_member(file, "to_ns", json_count_or_null(window.until_ns));
    write_member(file, "total_ns", json_count(profile->sampled_ns + profile->measured_ns));
    write_member(file, "trimmed_events", json_count(profile->events_before));
    write_member(file, "row_count", json_count(profile->work.count));
    write_member(file, "notes", note_list(report));
    write_member(file, "devices", device_list(profile));
    write_member(file, "step", json_step(&report->steps.step));
    write_member(file, "copies", json_copies(&report->steps.copies, limit));
    fputs("  \"rows\": ", file);
    write_rows(file, report, &profile->work, limit, work_object);
    fputs(",\n  \"waits\": ", file);
    write_rows(file, report, &profile->waits, limit, wait_object);
    fputs("\n}\n", file);
}

/* A spreadsheet takes a cell for a formula by its first sign, unless an apostrophe comes first. */
static void write_csv_text(FILE *file, const char *raw)
{
    CLEANUP(buffer_deinit) struct buffer printable = {0};
    text_append_printable(&printable, raw);
    const char *text = buffer_text(&printable);
    char first = text[strspn(text, " ")];
    fputs(first && strchr("=+-@", first) ? "\"'" : "\"", file);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', file);
        fputc(*text, file);
    }
    fputc('"', file);
}

static void write_csv_line(FILE *file, const struct profile_report *report,
                           const struct profile_row *row, bool header)
{
    json_t *object = work_object(report, row);
    const char *separator = "";
    const char *name;
    json_t *value;
    json_object_foreach(object, name, value)
    {
        fputs(separator, file);
        separator = ",";
        if (header)
            fputs(name, file);
        else if (json_is_string(value))
            write_csv_text(file, json_string_value(value));
        else if (!json_is_null(value))
            json_dumpf(value, file, JSON_FLAGS);
    }
    fputc('\n', file);
    json_decref(object);
}

void top_write_csv(FILE *file, const struct profile_report *report, size_t limit)
{
    const struct profile_table *table = &report->profile.work;
    write_csv_line(file, report, &(struct profile_row){0}, true);
    for (size_t i = 0; i < table->count && i < limit; i++)
        write_csv_line(file, report, table->rows[i], false);
}
