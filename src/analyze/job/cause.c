#include "analyze/job/cause.h"

#include "analyze/common/names.h"
#include "analyze/common/words.h"
#include "support/map.h"

#include <string.h>

enum {
    UNRELATED_KERNELS = 3 /* on one card, before chance is no longer the simpler story */
};

/* The faults of one kernel from one line. */
struct place {
    const struct job_member *example;
    uint64_t faults;
    uint64_t cards;
};

struct tally {
    struct map seen; /* cards, kernels, and pairs of a place and a card */
    struct map places;
    const struct job_member *example;
    const struct place *widest; /* that failed on the most cards */
    uint64_t faults;
    uint64_t unplaced; /* on an unknown card */
    uint64_t cards;
    uint64_t kernels;
    uint64_t with_defects;
    uint64_t healthy_elsewhere; /* faults of a program that ran cleanly on another card */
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
    tally->kernels += is_new(tally, kernel, arena);
    struct place *place = map_get_pointer(&tally->places, key);
    if (!place)
        place = arena_alloc(arena, 1, sizeof(*place));
    if (!place || !map_put_pointer(&tally->places, key, place))
        return;
    place->example = member;
    place->faults++;
    place->cards += is_new(tally, hash_text(key, member->gpu_uuid), arena);
    if (!tally->widest || place->cards > tally->widest->cards)
        tally->widest = place;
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
    tally->faults++;
    if (!member->gpu_uuid) {
        tally->unplaced++;
        return;
    }
    tally->example = member;
    tally->with_defects += member->blames_hardware;
    tally->cards += is_new(tally, hash_text('c', member->gpu_uuid), arena);
    if (tally->cards == 1)
        tally->healthy_elsewhere += ran_cleanly_elsewhere(job, member);
    if (member->confidence >= CONFIDENCE_LIKELY && (member->kernel || member->location))
        count_place(tally, member, arena);
}

static const char *blame_code(const struct tally *tally, struct arena *arena)
{
    const struct place *place = tally->widest;
    const struct job_member *example = place->example;
    return words_format(
        arena, "The same line fails on %s (%s%s%s, in %s of %s): suspect the code.",
        place->cards == tally->cards
            ? words_format(arena, "every GPU of %s", words_count(arena, place->cards))
            : words_counted(arena, place->cards, "GPU", "GPUs"),
        name_bare(example->kernel).text, example->kernel && example->location ? " at " : "",
        example->location ? example->location : "", words_count(arena, place->faults),
        words_counted(arena, tally->faults, "fault", "faults"));
}

static const char *blame_card(const struct tally *tally, struct arena *arena)
{
    const struct job_member *example = tally->example;
    return words_format(
        arena, "%s, always on %s%s%s%s: suspect the card.",
        tally->kernels > 1
            ? words_format(arena, "%s unrelated kernels fail", words_count(arena, tally->kernels))
            : words_counted(arena, tally->faults, "fault", "faults"),
        example->gpu_uuid, example->host ? " in " : "", example->host ? example->host : "",
        tally->with_defects ? ", which reports hardware errors"
                            : ", while the same programs run cleanly on another GPU");
}

static const char *what_is_lacking(const struct tally *tally)
{
    if (tally->faults == 1)
        return "there is only one fault";
    if (tally->unplaced)
        return "some faults are on unknown GPUs";
    if (tally->cards > 1)
        return "the faults share neither a line nor a GPU";
    if (tally->healthy_elsewhere == tally->faults)
        return "all the faults are on one GPU, but in few kernels";
    return "all the faults are on one GPU, which showed no defect. Run the same on another GPU";
}

void job_find_cause(struct job *job, struct arena *arena)
{
    CLEANUP(tally_deinit) struct tally tally = {0};
    array_for_each(member, &job->members)
        count_fault(&tally, job, member, arena);
    if (!tally.faults)
        return;
    bool one_card = tally.cards == 1 && !tally.unplaced && tally.faults > 1;
    bool follows_card =
        tally.kernels >= UNRELATED_KERNELS && tally.healthy_elsewhere == tally.faults;
    if (tally.widest && tally.widest->cards > 1 && 2 * tally.widest->faults > tally.faults) {
        job->cause = JOB_CAUSE_CODE;
        job->cause_text = blame_code(&tally, arena);
    } else if (one_card && (follows_card || tally.with_defects)) {
        job->cause = JOB_CAUSE_CARD;
        job->cause_text = blame_card(&tally, arena);
    } else {
        job->cause = JOB_CAUSE_TOO_LITTLE;
        job->cause_text = words_format(arena, "Too little to tell the code from the card: %s.",
                                       what_is_lacking(&tally));
    }
}
