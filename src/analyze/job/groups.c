#include "analyze/job/groups.h"

#include "support/map.h"

/* A fault is evidence about its own GPU, so each has a group to itself. */
static uint64_t key_of(const struct job_member *member)
{
    if (member->verdict == VERDICT_FAULT || member->role == JOB_ROLE_OTHER_RUN || !member->ranked ||
        member->worker)
        return hash_mix(0, (uintptr_t)member);
    uint64_t key = hash_mix(0, member->role);
    const struct job_call *awaited = job_awaited_call(member);
    if (awaited)
        return hash_text(hash_text(key, awaited->facts.name), awaited->location);
    key = hash_text(hash_text(hash_mix(key, member->verdict), member->kernel), member->location);
    bool stands = member->stand.quiet_ns || member->stand.exception;
    return stands ? hash_text(hash_mix(key, member->stand.key), member->stand.exception) : key;
}

static int compare_groups(const void *left, const void *right)
{
    const struct job_group *a = left, *b = right;
    if (a->members.count != b->members.count)
        return a->members.count < b->members.count ? -1 : 1;
    return (*a->members.items > *b->members.items) - (*a->members.items < *b->members.items);
}

void job_find_groups(struct job *job, struct arena *arena)
{
    CLEANUP(map_deinit) struct map numbers = {0};
    array_for_each(member, &job->members) {
        uint64_t key = key_of(member), number = map_get(&numbers, key);
        if (!number && array_push(arena, &job->groups))
            arena->failed |= !map_put(&numbers, key, number = job->groups.count);
        if (!number || !array_append(arena, &job->groups.items[number - 1].members, member)) {
            job->groups.count = 0;
            return;
        }
    }
    sort_unless_sorted(job->groups.items, job->groups.count, sizeof(*job->groups.items),
                       compare_groups);
    array_for_each(group, &job->groups) {
        const struct job_member *member = *group->members.items;
        if (!job->focus && !job->stuck && member->role == JOB_ROLE_HEALTHY &&
            member->stand.quiet_ns)
            job->stuck = group;
    }
}
