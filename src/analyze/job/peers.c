#include "analyze/job/peers.h"

#include "analyze/incident/collectives.h"
#include "support/map.h"

enum {
    MAX_WAITS_COMPARED = 4096
};

struct peer_comparison {
    member_list members;
    struct map seen; /* collectives that have been compared */
    struct standstill mismatch;
    struct rank_call missed; /* by an absent rank */
    bool has_unknown_peer;
};

static void comparison_deinit(struct peer_comparison *comparison)
{
    map_deinit(&comparison->seen);
}

static const struct trace_membership *membership_of(const struct job_member *member, uint64_t id)
{
    array_for_each(membership, &member->memberships) {
        if (membership->communicator == id)
            return membership;
    }
    return NULL;
}

static bool has_every_rank(const member_list *members)
{
    size_t ranks = 0, world_size = 0;
    array_for_each(member, members) {
        ranks += member->ranked && !member->worker;
        world_size = member->world_size > world_size ? member->world_size : world_size;
    }
    return world_size && ranks >= world_size;
}

/* Its rank in the communicator plus one, or 0 if that is not known. */
static uint32_t peer_number(const member_list *members, const struct trace_membership *own)
{
    if (own->size)
        return own->rank + 1;
    if (!own->split_order || !has_every_rank(members))
        return 0;
    uint32_t number = 1;
    array_for_each(member, members) {
        const struct trace_membership *other = membership_of(member, own->communicator);
        if (other && !other->split_order)
            return 0;
        number += other && other->split_order < own->split_order;
    }
    return number;
}

/* The call with this number, if it is recorded. Sets whether the member has come so far. */
static const struct job_call *call_at(const struct job_member *member, uint64_t communicator,
                                      uint64_t channel, uint64_t sequence, bool *has_arrived)
{
    const struct job_call *found = NULL;
    *has_arrived = false;
    array_for_each(call, &member->calls) {
        if (call->communicator != communicator || collective_channel(&call->facts) != channel)
            continue;
        *has_arrived |= call->facts.sequence >= sequence;
        if (call->facts.sequence == sequence)
            found = call;
    }
    return found;
}

static bool calls_match(const struct trace_collective *a, const struct trace_collective *b)
{
    return a->bytes == b->bytes &&
           (a->peer || (a->root == b->root && hash_text(0, a->name) == hash_text(0, b->name)));
}

/* A collective whose sizes differ may well return, and leave a later one to hang. */
static void find_mismatch(struct peer_comparison *comparison, struct rank_call waiting,
                          const struct job_member *peer, uint64_t channel)
{
    const struct trace_collective *stalled = &waiting.call->facts;
    struct standstill *found = &comparison->mismatch;
    if (found->kind)
        return;
    array_for_each(own, &waiting.member->calls) {
        if (own->communicator != waiting.call->communicator ||
            collective_channel(&own->facts) != collective_channel(stalled) ||
            own->facts.sequence > stalled->sequence || (stalled->peer && own != waiting.call) ||
            (found->kind && own->facts.sequence > found->waiting.call->facts.sequence))
            continue;
        bool has_arrived;
        const struct job_call *its =
            call_at(peer, own->communicator, channel, own->facts.sequence, &has_arrived);
        if (its && !calls_match(&own->facts, &its->facts))
            *found = (struct standstill){JOB_STALL_MISMATCH, {waiting.member, own}, {peer, its}};
    }
}

/* A rank that waits elsewhere is only held up itself, unless the other had gone when it came. */
static void compare_with(struct peer_comparison *comparison, struct rank_call waiting,
                         struct job_member *peer, uint64_t channel)
{
    bool has_arrived;
    const struct job_call *its = call_at(peer, waiting.call->communicator, channel,
                                         waiting.call->facts.sequence, &has_arrived);
    bool came_too_late = its && !waiting.member->running &&
                         peer->started_unix_ns + its->facts.time_ns >
                             waiting.member->last_unix_ns + COLLECTIVE_LONG_WAIT_NS / 2;
    bool is_elsewhere = peer->role == JOB_ROLE_HEALTHY || peer->role == JOB_ROLE_ABSENT;
    find_mismatch(comparison, waiting, peer, channel);
    if ((has_arrived || !is_elsewhere) && !came_too_late)
        return;
    peer->role = JOB_ROLE_ABSENT;
    peer->came_too_late = came_too_late;
    /* Of the calls of one group or graph, the first that it missed. */
    const struct rank_call *missed = &comparison->missed;
    if (!missed->call || (missed->member == waiting.member &&
                          missed->call->communicator == waiting.call->communicator &&
                          waiting.call->facts.sequence < missed->call->facts.sequence))
        comparison->missed = waiting;
}

static void compare_transfer(struct peer_comparison *comparison, struct rank_call waiting)
{
    const struct trace_collective *call = &waiting.call->facts;
    const struct trace_membership *own = membership_of(waiting.member, waiting.call->communicator);
    struct trace_collective answer = {
        .name = collective_is_send(call) ? "ncclRecv" : "ncclSend",
        .peer = own ? peer_number(&comparison->members, own) : 0,
    };
    array_for_each(peer, &comparison->members) {
        const struct trace_membership *its = membership_of(peer, waiting.call->communicator);
        if (answer.peer && its && peer_number(&comparison->members, its) == call->peer) {
            compare_with(comparison, waiting, peer, collective_channel(&answer));
            return;
        }
    }
    comparison->has_unknown_peer = true;
}

static uint64_t identity_of(const struct job_call *call)
{
    return hash_mix(hash_mix(0, call->communicator), call->facts.peer ? 0 : call->facts.sequence);
}

static void compare_collective(struct peer_comparison *comparison, struct rank_call waiting)
{
    uint64_t id = waiting.call->communicator, key = identity_of(waiting.call);
    if (map_get(&comparison->seen, key) || !map_put(&comparison->seen, key, true))
        return;
    uint32_t present = 0, size = 0;
    array_for_each(peer, &comparison->members) {
        const struct trace_membership *membership = id ? membership_of(peer, id) : NULL;
        if (!membership)
            continue;
        present++;
        size = membership->size ? membership->size : size;
        if (peer != waiting.member)
            compare_with(comparison, waiting, peer, 0);
    }
    comparison->has_unknown_peer |= !size || present != size;
}

static bool awaits_too(const struct job_member *member, const struct job_call *call)
{
    bool has_arrived;
    const struct job_call *own = call->facts.peer ? NULL
                                                  : call_at(member, call->communicator, 0,
                                                            call->facts.sequence, &has_arrived);
    return own && own->is_awaited;
}

/* Gives the first call that a rank waits in, and one that another waits in, if that differs. */
static struct standstill compare_waits(struct peer_comparison *comparison)
{
    struct standstill waits = {0};
    size_t compared = 0;
    array_for_each(member, &comparison->members) {
        array_for_each(call, &member->calls) {
            if (!member->waits_for_peers || !call->is_awaited || compared++ >= MAX_WAITS_COMPARED)
                continue;
            struct rank_call waiting = {member, call};
            (call->facts.peer ? compare_transfer : compare_collective)(comparison, waiting);
            if (!waits.waiting.call)
                waits.waiting = waiting;
            else if (!waits.other.call && member != waits.waiting.member &&
                     !awaits_too(waits.waiting.member, call))
                waits.other = waiting;
        }
    }
    return waits;
}

/* With no record of the calls, a rank that launched as many NCCL kernels may have arrived. */
static bool guess_absent(const member_list *members)
{
    uint64_t awaited = 0;
    bool found = false;
    array_for_each(member, members)
        awaited = member->waiting_in > awaited ? member->waiting_in : awaited;
    array_for_each(member, members) {
        if (member->role == JOB_ROLE_HEALTHY && member->ranked && !member->worker &&
            (!awaited || member->collectives < awaited)) {
            member->role = JOB_ROLE_ABSENT;
            found = true;
        }
    }
    return found;
}

static size_t count_role(const member_list *members, enum job_role role)
{
    size_t count = 0;
    array_for_each(member, members)
        count += member->role == role;
    return count;
}

struct standstill peers_compare(struct job *job)
{
    CLEANUP(comparison_deinit)
    struct peer_comparison comparison = {.members = {job->members.items, job->current_count, 0}};
    const member_list *members = &comparison.members;
    if (!count_role(members, JOB_ROLE_WAITING))
        return (struct standstill){0};
    struct standstill waits = compare_waits(&comparison);
    if (comparison.mismatch.kind) {
        array_for_each(member, members) {
            if (member->role == JOB_ROLE_ABSENT)
                member->role = member->waits_for_peers ? JOB_ROLE_WAITING : JOB_ROLE_HEALTHY;
        }
        return comparison.mismatch;
    }
    if (comparison.missed.call)
        return (struct standstill){.kind = JOB_STALL_ABSENT, .waiting = comparison.missed};
    bool is_unknown = !waits.waiting.call || comparison.has_unknown_peer;
    if (job->focus)
        waits.kind = JOB_STALL_FAILURE;
    else if (is_unknown && guess_absent(members))
        waits.kind = JOB_STALL_MAYBE_ABSENT;
    else if (waits.other.call && has_every_rank(members))
        waits.kind = JOB_STALL_ORDER;
    else
        waits.kind = JOB_STALL_UNKNOWN;
    return waits;
}
