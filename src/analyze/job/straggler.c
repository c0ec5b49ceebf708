/*
 * Ranks that exchange data all take as long over a step. The fast ones spend the difference in a
 * collective, so the straggler is the rank that takes longest over its own part.
 */
#include "analyze/job/straggler.h"

#include <stdlib.h>

enum {
    SAME_PERCENT = 15, /* figures of two ranks that differ by less are the same */
    WAITING_PERCENT = 10,
};

static bool is_same(uint64_t a, uint64_t b)
{
    return a > b ? a - b <= a / 100 * SAME_PERCENT : b - a <= b / 100 * SAME_PERCENT;
}

/* Ranks that do different work at different rates have steps that cannot be compared. */
static bool is_peer(const struct job_member *slowest, const struct job_member *other)
{
    return other != slowest && other->pace.step_ns &&
           (is_same(other->pace.step_ns, slowest->pace.step_ns) ||
            (other->program == slowest->program && other->pace.launches == slowest->pace.launches));
}

static int compare_own_times(const void *left, const void *right)
{
    uint64_t a = member_own_ns(*(const struct job_member *const *)left);
    uint64_t b = member_own_ns(*(const struct job_member *const *)right);
    return (a > b) - (a < b);
}

/* The median peer, by the time of its own part, or NULL. */
static const struct job_member *usual_peer(const struct job *job, const struct job_member *slowest,
                                           struct arena *arena)
{
    ARRAY(const struct job_member *) peers = {0};
    for (size_t i = 0; i < job->current_count; i++) {
        if (is_peer(slowest, &job->members.items[i]))
            (void)array_append(arena, &peers, &job->members.items[i]);
    }
    if (!peers.count)
        return NULL;
    qsort(peers.items, peers.count, sizeof(*peers.items), compare_own_times);
    return peers.items[(peers.count - 1) / 2];
}

void job_find_straggler(struct job *job, struct arena *arena)
{
    const struct job_member *slowest = NULL;
    for (size_t i = 0; i < job->current_count; i++) {
        const struct job_member *member = &job->members.items[i];
        if (member->pace.step_ns && (!slowest || member_own_ns(member) > member_own_ns(slowest)))
            slowest = member;
    }
    const struct job_member *peer = slowest ? usual_peer(job, slowest, arena) : NULL;
    if (!peer)
        return;
    job->usual_peer = peer;
    job->peers_wait = peer->pace.collective_ns >= peer->pace.step_ns / 100 * WAITING_PERCENT;
    if (member_own_ns(slowest) - member_own_ns(peer) > slowest->pace.step_ns / 100 * SAME_PERCENT)
        job->straggler = slowest;
}
