#include "analyze/job/runs.h"

#include "support/map.h"

#include <stdlib.h>
#include <string.h>

/* Ranks of one run wait for each other, so none ends this long before the rest have begun. */
#define LONGEST_GAP_NS (60 * NS_PER_SECOND)

/* A run, gathered from its latest member backwards. */
struct job_run {
    size_t first;
    struct map ranks; /* the earliest member of each */
    uint64_t started_unix_ns;
    uint32_t world_size;
};

static void run_deinit(struct job_run *run)
{
    map_deinit(&run->ranks);
}

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int latest_first(const void *left, const void *right)
{
    const struct job_member *a = left, *b = right;
    int order = compare_numbers(b->started_unix_ns, a->started_unix_ns);
    return order ? order : compare_numbers(b->pid, a->pid);
}

static int current_first(const void *left, const void *right)
{
    const struct job_member *a = left, *b = right;
    int order = compare_numbers(a->role == JOB_ROLE_OTHER_RUN, b->role == JOB_ROLE_OTHER_RUN);
    if (!order)
        order = compare_numbers(a->ranked ? a->rank + 1ULL : 0, b->ranked ? b->rank + 1ULL : 0);
    return order ? order : latest_first(right, left);
}

static uint64_t process_key(const char *host, uint32_t pid)
{
    return hash_mix(hash_text(0, host), pid);
}

static void find_workers(struct job *job, struct arena *arena)
{
    CLEANUP(map_deinit) struct map processes = {0};
    array_for_each(member, &job->members) {
        if (!map_put_pointer(&processes, process_key(member->host, member->pid), member))
            arena->failed = true;
    }
    array_for_each(member, &job->members) {
        const struct job_member *parent =
            map_get_pointer(&processes, process_key(member->host, member->parent_pid));
        member->worker = parent && parent != member && parent->ranked == member->ranked &&
                         parent->rank == member->rank &&
                         parent->started_unix_ns <= member->started_unix_ns;
    }
}

static bool is_same_job(const struct job_member *a, const struct job_member *b)
{
    if (a->job && b->job)
        return strcmp(a->job, b->job) == 0;
    bool kin = hash_text(0, a->host) == hash_text(0, b->host) &&
               (a->pid == b->parent_pid || b->pid == a->parent_pid);
    return a == b || (!a->job && !b->job && ((a->ranked && b->ranked) || kin));
}

static bool is_from_earlier_run(const struct job_run *run, const struct job_member *member)
{
    if (!member->job_reusable || !member->ranked || member->worker || !run->ranks.count)
        return false;
    if (member->world_size && run->world_size && member->world_size != run->world_size)
        return true;
    const struct job_member *successor = map_get_pointer(&run->ranks, member->rank);
    if (successor && successor->lineage && member->lineage)
        return strcmp(successor->lineage, member->lineage) != 0;
    return !member->running && ((successor && member->last_unix_ns < successor->started_unix_ns) ||
                                member->last_unix_ns + LONGEST_GAP_NS < run->started_unix_ns);
}

static void add_to_run(struct job_run *run, struct job_member *member, struct arena *arena)
{
    member->role = JOB_ROLE_HEALTHY;
    if (!member->ranked || member->worker)
        return;
    run->started_unix_ns = member->started_unix_ns;
    run->world_size = member->world_size ? member->world_size : run->world_size;
    if (!map_put_pointer(&run->ranks, member->rank, member))
        arena->failed = true;
}

static void mark_run_of(struct job *job, size_t anchor, struct arena *arena)
{
    struct job_member *members = job->members.items;
    CLEANUP(run_deinit) struct job_run run = {0};
    for (size_t i = 0; i < job->members.count; i++) {
        if (!is_same_job(&members[anchor], &members[i]))
            continue;
        if (is_from_earlier_run(&run, &members[i])) {
            if (i > anchor)
                return;
            for (size_t later = run.first; later < i; later++)
                members[later].role = JOB_ROLE_OTHER_RUN;
            run_deinit(&run);
            run = (struct job_run){.first = i};
        }
        add_to_run(&run, &members[i], arena);
    }
}

/* Only if all have the same largest communicator, since otherwise none holds the whole job. */
static void take_ranks_from_nccl(struct job *job)
{
    uint64_t world = 0;
    array_for_each(member, &job->members) {
        if (member->role == JOB_ROLE_OTHER_RUN || !member->world.size)
            continue;
        if (member->ranked || (world && member->world.communicator != world))
            return;
        world = member->world.communicator;
    }
    array_for_each(member, &job->members) {
        if (member->role == JOB_ROLE_OTHER_RUN || member->world.size < 2)
            continue;
        member->ranked = true;
        member->worker = false;
        member->rank = member->world.rank;
        member->world_size = member->world.size;
    }
}

void job_select_run(struct job *job, const char *anchor_path, struct arena *arena)
{
    job->current_count = 0;
    if (!job->members.count)
        return;
    qsort(job->members.items, job->members.count, sizeof(struct job_member), latest_first);
    size_t anchor = 0;
    for (size_t i = 0; i < job->members.count; i++) {
        struct job_member *member = &job->members.items[i];
        member->role = JOB_ROLE_OTHER_RUN;
        if (anchor_path && member->path && strcmp(member->path, anchor_path) == 0)
            anchor = i;
    }
    find_workers(job, arena);
    mark_run_of(job, anchor, arena);
    take_ranks_from_nccl(job);
    qsort(job->members.items, job->members.count, sizeof(struct job_member), current_first);
    array_for_each(member, &job->members)
        job->current_count += member->role != JOB_ROLE_OTHER_RUN;
}
