#include "report/profile/diff.h"

#include "report/common/style.h"
#include "report/json/parts.h"
#include "report/profile/report.h"
#include "report/words/step.h"
#include "support/words.h"

enum {
    SCHEMA = 1
};

static const char *time_text(const struct run_comparison *comparison, uint64_t ns,
                             struct arena *arena)
{
    return ns ? words_format(arena, "%s%s", comparison->estimated ? "~" : "",
                             words_duration(arena, ns))
              : "-";
}

static void print_change(struct printer *out, const struct run_comparison *comparison,
                         const struct change *change)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    const uint64_t *ns = change->ns;
    bool grew = ns[AFTER] > ns[BEFORE];
    print(out, "  %10s %10s ", time_text(comparison, ns[BEFORE], &arena),
          time_text(comparison, ns[AFTER], &arena));
    print_styled(out, grew ? STYLE_BAD : STYLE_GOOD, "%10s",
                 words_format(&arena, "%c%s", grew ? '+' : '-',
                              words_duration(&arena, grew ? ns[AFTER] - ns[BEFORE]
                                                          : ns[BEFORE] - ns[AFTER])));
    print(out, "  %s%s%s\n", change->cause ? change->cause : "", change->cause ? ", " : "",
          profile_row_label(change->row, &arena));
}

/* Gives how many changes it has. */
static size_t print_table(struct printer *out, const struct run_comparison *comparison,
                          const change_list *list, const char *quantity, const char *subject,
                          size_t limit)
{
    size_t count = 0;
    array_for_each(change, list) {
        if (!change->is_significant)
            continue;
        if (!count) {
            print_styled(out, STYLE_BOLD, "\n%s%s, by %s\n", quantity,
                         comparison->per_step && list != &comparison->outside_steps ? " in a step"
                                                                                    : "",
                         subject);
            print_styled(out, STYLE_DIM, "  %10s %10s %10s  %s\n", "before", "after", "change",
                         subject);
        }
        if (count++ < limit)
            print_change(out, comparison, change);
    }
    if (count > limit)
        print_styled(out, STYLE_DIM, "  and %zu more (--limit 0 shows all)\n", count - limit);
    return count;
}

void diff_write_text(FILE *file, const struct run_comparison *comparison, size_t limit)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    struct printer out = printer_for(file);
    print_wrapped(&out, 0, "%s", comparison_headline(comparison, &arena));
    size_t count =
        print_table(&out, comparison, &comparison->idle, "Idle time", "cause and line", limit);
    count += print_table(&out, comparison, &comparison->outside_steps, "Time outside steps",
                         "cause and line", limit);
    count += print_table(&out, comparison, &comparison->lines, "GPU time", "line", limit);
    count += print_table(&out, comparison, &comparison->kernels, "GPU time", "kernel", limit);
    if (!count)
        print(&out, "No line or kernel changed by enough to tell.\n");
    if (comparison_caveat(comparison)) {
        print_styled(&out, STYLE_WARNING, "\nNote: ");
        print_wrapped(&out, sizeof("Note:"), "%s", comparison_caveat(comparison));
    }
}

static json_t *changes_json(const change_list *list, size_t limit)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < list->count && i < limit; i++) {
        CLEANUP(arena_deinit) struct arena arena = {0};
        const struct change *change = &list->items[i];
        json_t *object = json_object();
        json_put(object, "name", json_text(profile_row_name(change->row, &arena)));
        json_put(object, "location", json_text(change->row->key.location));
        json_put(object, "cause", json_text(change->cause));
        json_put(object, "before_ns", json_count(change->ns[BEFORE]));
        json_put(object, "after_ns", json_count(change->ns[AFTER]));
        json_put(object, "significant", json_boolean(change->is_significant));
        json_array_append_new(rows, object);
    }
    return rows;
}

json_t *diff_json(const struct run_comparison *comparison, size_t limit)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    json_t *object = json_pack("{si}", "schema", SCHEMA);
    json_put(object, "text", json_text(comparison_headline(comparison, &arena)));
    json_put(object, "note", json_text(comparison_caveat(comparison)));
    json_put(object, "per_step", json_boolean(comparison->per_step));
    json_put(object, "estimated", json_boolean(comparison->estimated));
    json_put(object, "before", json_step(comparison->steps[BEFORE]));
    json_put(object, "after", json_step(comparison->steps[AFTER]));
    json_put(object, "idle", changes_json(&comparison->idle, limit));
    json_put(object, "wall_clock_before", json_wall_clock(comparison->walls[BEFORE]));
    json_put(object, "wall_clock_after", json_wall_clock(comparison->walls[AFTER]));
    json_put(object, "outside_steps", changes_json(&comparison->outside_steps, limit));
    json_put(object, "lines", changes_json(&comparison->lines, limit));
    json_put(object, "kernels", changes_json(&comparison->kernels, limit));
    return object;
}
