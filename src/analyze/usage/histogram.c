#include "analyze/usage/histogram.h"

/* Octave 0 holds the values under STEPS exactly. Each later one doubles the range and the step. */
enum {
    STEP_BITS = 6,
    STEPS = 1 << STEP_BITS,
    OCTAVES = 64 - STEP_BITS + 1,
};

static uint64_t *find_octave(struct histogram *histogram, unsigned number, struct arena *arena)
{
    if (!histogram->octaves)
        histogram->octaves = arena_alloc(arena, OCTAVES, sizeof(*histogram->octaves));
    if (!histogram->octaves)
        return NULL;
    if (!histogram->octaves[number])
        histogram->octaves[number] = arena_alloc(arena, STEPS, sizeof(uint64_t));
    return histogram->octaves[number];
}

void histogram_add(struct histogram *histogram, uint64_t value, struct arena *arena)
{
    if (!histogram->count++ || value < histogram->least)
        histogram->least = value;
    if (value > histogram->most)
        histogram->most = value;
    if (histogram->incomplete)
        return;

    unsigned number = value < STEPS ? 0 : 64 - STEP_BITS - (unsigned)__builtin_clzll(value);
    uint64_t *octave = find_octave(histogram, number, arena);
    if (octave)
        octave[(number ? value >> (number - 1) : value) % STEPS]++;
    else
        histogram->incomplete = true;
}

static uint64_t middle_of(unsigned number, unsigned step)
{
    if (!number)
        return step;
    uint64_t width = 1ULL << (number - 1);
    return (STEPS + step) * width + width / 2;
}

bool histogram_percentile(const struct histogram *histogram, unsigned percent, uint64_t *value)
{
    if (histogram->incomplete || !histogram->count)
        return false;
    uint64_t rank = (histogram->count * percent + 99) / 100;
    uint64_t seen = 0;
    for (unsigned number = 0; number < OCTAVES; number++) {
        const uint64_t *octave = histogram->octaves[number];
        for (unsigned step = 0; octave && step < STEPS; step++) {
            seen += octave[step];
            if (!seen || seen < rank)
                continue;
            uint64_t middle = middle_of(number, step);
            *value = middle < histogram->least  ? histogram->least
                     : middle > histogram->most ? histogram->most
                                                : middle;
            return true;
        }
    }
    return false;
}
