#include "analyze/usage/tensor_history.h"

#include "analyze/common/dictionary_merge.h"
#include "analyze/common/operators.h"

#include <sys/param.h>

enum {
    MAX_LINES = 4096
};

void tensor_history_deinit(struct tensor_history *history)
{
    map_deinit(&history->by_line);
}

static void halve(struct tensor_history *history)
{
    history->count /= 2;
    history->halvings++;
    for (size_t i = 0; i < HISTORY_POINTS; i++) {
        history->times_ns[i] = i < history->count ? history->times_ns[2 * i] : 0;
        array_for_each(line, &history->lines)
            (*line)->bytes[i] = i < history->count ? (*line)->bytes[2 * i] : 0;
    }
}

/* Lines that do not fit share the one with no site. */
static struct tensor_series *series_of(struct tensor_history *history,
                                       const struct trace_dictionary *dictionary, uint32_t site,
                                       struct arena *arena)
{
    uint64_t key = line_key(dictionary, site);
    struct tensor_series *series = map_get_pointer(&history->by_line, key);
    if (series)
        return series;
    if (site && history->lines.count >= MAX_LINES)
        return series_of(history, dictionary, 0, arena);
    series = arena_alloc(arena, 1, sizeof(*series));
    if (!series || !map_put_pointer(&history->by_line, key, series) ||
        !array_append(arena, &history->lines, series))
        return NULL;
    series->site = site;
    return series;
}

void tensor_history_add(struct tensor_history *history, const struct trace_dictionary *dictionary,
                        const struct trace_census *census, uint64_t time_ns, struct arena *arena)
{
    if (history->censuses++ % (UINT64_C(1) << history->halvings) ||
        (history->count && time_ns < history->times_ns[history->count - 1]))
        return;
    if (history->count == HISTORY_POINTS)
        halve(history);
    array_for_each(total, &census->totals) {
        struct tensor_series *series =
            total->bytes
                ? series_of(history, dictionary, site_counted_at(dictionary, total->site), arena)
                : NULL;
        if (!series)
            continue;
        series->bytes[history->count] += total->bytes;
        series->most_bytes = MAX(series->most_bytes, series->bytes[history->count]);
    }
    history->times_ns[history->count++] = time_ns;
}

static int compare_series(const void *left, const void *right)
{
    const struct tensor_series *a = *(struct tensor_series *const *)left;
    const struct tensor_series *b = *(struct tensor_series *const *)right;
    if (a->most_bytes != b->most_bytes)
        return a->most_bytes > b->most_bytes ? -1 : 1;
    return (a->site > b->site) - (a->site < b->site);
}

void tensor_history_finish(struct tensor_history *history)
{
    sort_unless_sorted(history->lines.items, history->lines.count, sizeof(*history->lines.items),
                       compare_series);
}
