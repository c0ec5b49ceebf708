#include "analyze/job/cause.h"

#include "analyze/common/names.h"
#include "support/map.h"

#include <string.h>

enum {
    UNRELATED_KERNELS = 3 /* on one card, before chance is no longer the simpler story */
};

struct tally {
    struct fault_tally *counts;
    struct map seen;   /* cards, kernels, and pairs of a line and a card */
    struct map places; /* to each struct failing_line */
};

static void tally_deinit(struct tally *tally)
{
    map_deinit(&tally->seen);
    map_deinit(&tally->places);
}

static bool is_new(struct tally *tally, uint64_t key, struct arena *arena)
{
    if (map_get(&tally->seen, key))
        return false;
    arena->failed |= !map_put(&tally->seen, key, 1);
    return true;
}

static void count_place(struct tally *tally, const struct job_member *member, struct arena *arena)
{
    uint64_t kernel = hash_text('k', name_bare(member->kernel).text);
    uint64_t key = hash_text(kernel, member->location);
    tally->counts->kernels += is_new(tally, kernel, arena);
    struct failing_line *place = map_get_pointer(&tally->places, key);
    if (!place)
        place = arena_alloc(arena, 1, sizeof(*place));
    if (!place || !map_put_pointer(&tally->places, key, place))
        return;
    bool is_widest = place->example && place->example == tally->counts->widest.example;
    place->example = member;
    place->faults++;
    place->cards += is_new(tally, hash_text(key, member->gpu_uuid), arena);
    struct failing_line *widest = &tally->counts->widest;
    if (place->cards > widest->cards || is_widest)
        *widest = *place;
}

static bool ran_cleanly_elsewhere(const struct job *job, const struct job_member *failed)
{
    array_for_each(other, &job->members) {
        if (other->verdict == VERDICT_CLEAN && !other->out_of_memory && other->gpu_uuid &&
            failed->gpu_uuid && failed->program && other->program == failed->program &&
            strcmp(other->gpu_uuid, failed->gpu_uuid) != 0)
            return true;
    }
    return false;
}

static void count_fault(struct tally *tally, const struct job *job, const struct job_member *member,
                        struct arena *arena)
{
    const struct error_info *error = error_info(member->error);
    if (member->verdict != VERDICT_FAULT || (error->outside && !error->hardware))
        return;
    tally->counts->faults++;
    if (!member->gpu_uuid) {
        tally->counts->unplaced++;
        return;
    }
    tally->counts->example = member;
    tally->counts->with_defects += member->blames_hardware;
    tally->counts->cards += is_new(tally, hash_text('c', member->gpu_uuid), arena);
    if (tally->counts->cards == 1)
        tally->counts->healthy_elsewhere += ran_cleanly_elsewhere(job, member);
    if (member->confidence >= CONFIDENCE_LIKELY && (member->kernel || member->location))
        count_place(tally, member, arena);
}

void job_find_cause(struct job *job, struct arena *arena)
{
    const struct fault_tally *counts = &job->tally;
    CLEANUP(tally_deinit) struct tally tally = {.counts = &job->tally};
    array_for_each(member, &job->members)
        count_fault(&tally, job, member, arena);
    bool one_card = counts->cards == 1 && !counts->unplaced && counts->faults > 1;
    bool follows_card =
        counts->kernels >= UNRELATED_KERNELS && counts->healthy_elsewhere == counts->faults;
    if (counts->widest.cards > 1 && 2 * counts->widest.faults > counts->faults)
        job->cause = JOB_CAUSE_CODE;
    else if (one_card && (follows_card || counts->with_defects))
        job->cause = JOB_CAUSE_CARD;
    else if (counts->faults)
        job->cause = JOB_CAUSE_TOO_LITTLE;
}
