#include "analyze/usage/levels.h"

#include "support/compiler.h"

enum {
    GROWTH_STAGES = 4 /* memory must rise in each of these parts of the run */
};

void levels_add(struct levels *levels, struct level *level)
{
    level->next = levels->first;
    levels->first = level;
}

void levels_settle(const struct levels *levels, struct level *level)
{
    for (size_t i = 0; i < MOMENT_COUNT; i++) {
        if (level->at[i].mark != levels->marks[i]) {
            level->at[i].mark = levels->marks[i];
            level->at[i].bytes = level->bytes;
            level->at[i].count = level->count;
        }
    }
}

void levels_raise(struct levels *levels, struct level *level, uint64_t bytes)
{
    levels_settle(levels, level);
    level->bytes += bytes;
    level->count++;
    if (!level->is_apart)
        levels->total.bytes += bytes;
}

void levels_lower(struct levels *levels, struct level *level, uint64_t bytes)
{
    levels_settle(levels, level);
    level->bytes -= bytes;
    level->count--;
    if (!level->is_apart)
        levels->total.bytes -= bytes;
}

static void note_floor(struct level *level, size_t window)
{
    if (level->bytes < level->floors[window])
        level->floors[window] = level->bytes;
}

void levels_note_floor(struct levels *levels, struct level *level)
{
    note_floor(level, levels->window);
    note_floor(&levels->total, levels->window);
}

static void open_window(struct level *level, size_t window, bool halve)
{
    for (size_t i = 0; halve && i < LEVEL_WINDOWS / 2; i++) {
        uint64_t first = level->floors[2 * i], second = level->floors[2 * i + 1];
        level->floors[i] = first < second ? first : second;
    }
    level->floors[window] = level->bytes;
}

static void next_window(struct levels *levels, uint64_t time_ns)
{
    levels->ticks_in_window = 0;
    levels->window_ends_ns[levels->window++] = time_ns;
    bool halve = levels->window == LEVEL_WINDOWS;
    if (halve) {
        levels->window /= 2;
        levels->window_shift++;
        for (size_t i = 0; i < levels->window; i++)
            levels->window_ends_ns[i] = levels->window_ends_ns[2 * i + 1];
    }
    open_window(&levels->total, levels->window, halve);
    for (struct level *level = levels->first; level; level = level->next)
        open_window(level, levels->window, halve);
}

void levels_tick(struct levels *levels, uint64_t time_ns)
{
    if (levels->total.bytes > levels->peak_bytes) {
        levels->peak_bytes = levels->total.bytes;
        levels->peak_ns = time_ns;
        levels->marks[MOMENT_PEAK]++;
    }
    if (++levels->ticks_in_window >> levels->window_shift)
        next_window(levels, time_ns);
}

void levels_mark_refusal(struct levels *levels)
{
    levels->marks[MOMENT_REFUSAL]++;
}

void level_merge(struct level *sum, const struct level *level)
{
    sum->count += level->count;
    sum->bytes += level->bytes;
    for (size_t i = 0; i < LEVEL_WINDOWS; i++)
        sum->floors[i] += level->floors[i];
    for (size_t i = 0; i < MOMENT_COUNT; i++) {
        sum->at[i].bytes += level->at[i].bytes;
        sum->at[i].count += level->at[i].count;
    }
}

/* Leaves out the first quarter of the run, in which pools fill and models load. */
uint64_t levels_growth(const struct levels *levels, const struct level *level)
{
    if (!levels->window_shift)
        return 0;
    size_t first = levels->window / 4, last = levels->window - 1;
    for (size_t stage = 0; stage < GROWTH_STAGES; stage++) {
        size_t from = first + (last - first) * stage / GROWTH_STAGES;
        size_t to = first + (last - first) * (stage + 1) / GROWTH_STAGES;
        if (level->floors[to] <= level->floors[from])
            return 0;
    }
    uint64_t start_ns = levels->window_ends_ns[first], end_ns = levels->window_ends_ns[last];
    uint64_t grown = level->floors[last] - level->floors[first];
    if (end_ns <= start_ns)
        return 0;
    return (uint64_t)((__uint128_t)grown * NS_PER_SECOND / (end_ns - start_ns));
}
