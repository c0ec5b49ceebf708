#include "analyze/job/prune.h"

#include "support/map.h"

/* 0 if the trace has lost its process block, and so may be anyone's. */
static uint64_t identity_of(const struct job_member *member)
{
    if (!member->pid || !member->started_unix_ns)
        return 0;
    uint64_t key = hash_text(hash_text(0, member->host), member->job);
    key = hash_mix(hash_mix(key, member->pid), member->started_unix_ns);
    return hash_mix(key, member->ranked ? member->rank + 1ULL : 0);
}

/* A copy may have been taken while the process ran, or have been cut short on its way. */
static bool is_fuller(const struct job_member *a, const struct job_member *b)
{
    if (a->last_unix_ns != b->last_unix_ns)
        return a->last_unix_ns > b->last_unix_ns;
    if (verdict_is_failure(a->verdict) != verdict_is_failure(b->verdict))
        return verdict_is_failure(a->verdict);
    if (a->has_postmortem != b->has_postmortem)
        return a->has_postmortem;
    if (a->ended != b->ended)
        return a->ended;
    return b->cut_off && !a->cut_off;
}

const char *job_drop_copies(struct job *job, const char *anchor, bool keeps_anchor,
                            struct arena *arena)
{
    CLEANUP(map_deinit) struct map originals = {0};
    size_t count = 0;
    array_for_each(member, &job->members) {
        uint64_t identity = identity_of(member);
        struct job_member *kept = identity ? map_get_pointer(&originals, identity) : NULL;
        if (!kept) {
            kept = &job->members.items[count++];
            *kept = *member;
            if (identity && !map_put_pointer(&originals, identity, kept))
                arena->failed = true;
        } else if (job_member_is_at(member, anchor)) {
            if (keeps_anchor || !is_fuller(kept, member))
                *kept = *member;
            anchor = kept->path;
        } else if (is_fuller(member, kept) && !(keeps_anchor && job_member_is_at(kept, anchor))) {
            anchor = job_member_is_at(kept, anchor) ? member->path : anchor;
            *kept = *member;
        }
    }
    job->members.count = count;
    return anchor;
}

/* A worker only inherited its rank. */
static bool is_helper(const struct job_member *member)
{
    return member->is_idle && (!member->ranked || member->worker) && !member->was_asked_for;
}

/* A run of helpers alone keeps one, or an earlier run would pass for the latest. Else NULL. */
static const struct job_member *find_stand_in(const struct job *job)
{
    const struct job_member *best = NULL;
    for (size_t i = 0; i < job->current_count; i++) {
        const struct job_member *member = &job->members.items[i];
        if (!is_helper(member))
            return NULL;
        if (!best || member->allocations > best->allocations)
            best = member;
    }
    return best;
}

void job_drop_helpers(struct job *job)
{
    const struct job_member *stand_in = find_stand_in(job);
    size_t count = 0, current_count = 0;
    for (size_t i = 0; i < job->members.count; i++) {
        if (is_helper(&job->members.items[i]) && &job->members.items[i] != stand_in)
            continue;
        job->members.items[count++] = job->members.items[i];
        current_count += i < job->current_count;
    }
    job->members.count = count;
    job->current_count = current_count;
}
