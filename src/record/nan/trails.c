/*
 * A tensor that holds a NaN carries on the trail of one that its work was given. If there was none,
 * that work made it. A NaN that the program discards just ends, with its tensor.
 */
#include "record/nan/trails.h"

#include "analyze/common/names.h"
#include "record/nan/check_code.h"
#include "support/map.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_LINES = 1 << 16
};

struct watched_line {
    struct signature *call; /* held */
    uint64_t turns;
    bool is_optimizers;
    bool has_made_nan;
};

static struct arena storage;
static struct map lines;
static struct map holders; /* by address: a struct nan_trail */
static uint64_t order, steps;

/* The work before, which may be the first half of the same operator. */
static struct {
    const struct watched_line *line;
    struct nan_trail given;
} previous;

static bool is_optimizers(const struct site *site)
{
    enum step_sign sign = STEP_NO_SIGN;
    for (size_t i = 0; site && !sign && i < site->python_depth; i++)
        sign =
            name_step_sign(site->frames[i]->path, site->frames[i]->name, site->frames[i]->source);
    return sign == STEP_UPDATES;
}

struct watched_line *trails_line_of(struct signature *call)
{
    uint64_t key =
        hash_mix(hash_mix(call->shape.kind, (uintptr_t)call->site), (uintptr_t)call->kernel);
    struct watched_line *line = map_get_pointer(&lines, key);
    if (line || lines.count == MAX_LINES)
        return line;
    line = arena_alloc(&storage, 1, sizeof(*line));
    if (!line || !map_put_pointer(&lines, key, line))
        return NULL;
    line->call = signature_retain(call);
    line->is_optimizers = is_optimizers(call->site);
    return line;
}

static struct nan_trail trail_at(uint64_t address)
{
    const struct nan_trail *trail = map_get_pointer(&holders, address);
    return trail ? *trail : (struct nan_trail){0};
}

static void set_trail(uint64_t address, struct nan_trail trail)
{
    free(map_remove(&holders, address));
    struct nan_trail *kept = trail.call ? malloc(sizeof(*kept)) : NULL;
    if (kept && map_put_pointer(&holders, address, kept))
        *kept = trail;
    else
        free(kept);
}

/* Work may be given the NaN that it discards in every step, together with one that is new. */
static struct nan_trail better(struct nan_trail trail, struct nan_trail other)
{
    if (!trail.call || !other.call)
        return trail.call ? trail : other;
    if (trail.is_habitual != other.is_habitual)
        return trail.is_habitual ? other : trail;
    return trail.order < other.order ? trail : other;
}

static bool holds_nan(const struct tensor_sighting *sighting)
{
    return sighting->result & CHECK_FOUND;
}

/* A flag passes a trail on only to another flag, since a mask that is made from NaN is clean. */
static struct nan_trail given_trail(const struct tensor_sighting *sightings, bool with_flags)
{
    struct nan_trail given = {0};
    for (const struct tensor_sighting *each = sightings; each < sightings + sightings->count;
         each++) {
        bool was_seen_clean = each->kind == SIGHTING_READ && each->result && !holds_nan(each);
        if (!each->is_new && !was_seen_clean && (with_flags || each->kind != SIGHTING_FLAG))
            given = better(given, trail_at(each->address));
    }
    return given;
}

static struct nan_trail new_trail(const struct tensor_sighting *sightings, bool follows_own_site)
{
    struct watched_line *line = sightings->line;
    struct nan_trail trail = {
        line->call,
        {.turn = line->turns, .step = steps ? steps + !line->is_optimizers : 0},
        ++order,
        line->has_made_nan};
    line->has_made_nan = true;
    for (const struct tensor_sighting *each = sightings; each < sightings + sightings->count;
         each++) {
        trail.facts.is_doubtful |=
            each->kind == SIGHTING_UNTYPED
                ? each->is_doubtful && !follows_own_site
                : holds_nan(each) && (each->kind == SIGHTING_READ || each->is_doubtful);
    }
    return trail;
}

static struct nan_trail pass_on(const struct tensor_sighting *sightings, struct nan_trail given,
                                struct nan_trail of_flags)
{
    struct nan_trail taken_on = {0};
    for (const struct tensor_sighting *each = sightings; each < sightings + sightings->count;
         each++) {
        bool had_trail = !each->is_new && trail_at(each->address).call;
        if (holds_nan(each) && !had_trail && each->kind == SIGHTING_CHECKED && !each->is_new &&
            sightings->line->is_optimizers)
            taken_on = given;
        /* One that cannot be checked is not assumed to hold a NaN that the program always discards.
         */
        if (each->is_new && each->kind == SIGHTING_UNTYPED)
            set_trail(each->address, given.is_habitual ? (struct nan_trail){0} : given);
        else if (holds_nan(each) && !had_trail)
            set_trail(each->address, given);
        else if (each->is_new && each->kind == SIGHTING_FLAG)
            set_trail(each->address, of_flags);
        else if (each->kind == SIGHTING_INTEGERS || (each->result && !holds_nan(each)))
            set_trail(each->address, (struct nan_trail){0});
    }
    return taken_on;
}

struct nan_trail trails_follow(const struct tensor_sighting *sightings)
{
    struct watched_line *line = sightings->line;
    bool found = false, has_untyped = false;
    for (const struct tensor_sighting *each = sightings; each < sightings + sightings->count;
         each++) {
        found |= holds_nan(each);
        has_untyped |= each->kind == SIGHTING_UNTYPED;
    }
    line->turns++;
    steps += line->is_optimizers && !(previous.line && previous.line->is_optimizers);
    /* An operator's kernels hand each other partial results in a workspace, which has no type. */
    bool follows_own_site = has_untyped && previous.line && previous.line != line &&
                            site_is_same_line(previous.line->call->site, line->call->site);
    struct nan_trail given = holders.count ? given_trail(sightings, false) : (struct nan_trail){0};
    if (!given.call && follows_own_site)
        given = previous.given;
    previous.line = line;
    previous.given = given;
    if (!found && !holders.count)
        return (struct nan_trail){0};
    struct nan_trail of_flags = given_trail(sightings, true);
    return pass_on(sightings, found && !given.call ? new_trail(sightings, follows_own_site) : given,
                   of_flags);
}

void trails_await(const struct tensor_sighting *sightings)
{
    for (const struct tensor_sighting *each = sightings; each < sightings + sightings->count;
         each++) {
        if (each->is_new)
            set_trail(each->address, (struct nan_trail){0});
    }
}

struct nan_trail trails_find(const void *words, size_t count)
{
    struct nan_trail best = {0};
    for (size_t i = 0; i < count; i++) {
        uint64_t word;
        memcpy(&word, (const uint8_t *)words + i * sizeof(word), sizeof(word));
        best = better(best, trail_at(word));
    }
    return best;
}
