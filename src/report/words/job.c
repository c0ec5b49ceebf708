#include "report/words/job.h"

#include "analyze/common/frames.h"
#include "analyze/common/names.h"
#include "report/words/ending.h"
#include "report/words/names.h"
#include "report/words/things.h"
#include "report/words/verdict.h"
#include "support/words.h"
#include "trace/lookup.h"

#include <inttypes.h>

enum {
    MAX_NAMED = 8,
    MAX_FRAMES = 3,
    MAX_RANGES = 3,
};

static void keep_last_call(struct job_member *member, const struct summary *summary,
                           struct arena *arena)
{
    const struct trace_dictionary *dictionary = &summary->dictionary;
    const struct trace_signature *call = trace_signature(dictionary, summary->last_call);
    const char *what = trace_kind(call->kind)->synchronizes && call->call
                           ? call->call
                           : words_work(arena, dictionary, call);
    member->last_call = words_format(arena, "%s%s", what, site_at(arena, dictionary, call->site));
    member->last_call_ns = summary->last_call_ns;
}

static void keep_frames(struct job_stand *stand, const struct ending *ending, struct arena *arena)
{
    CLEANUP(arena_deinit) struct arena scratch = {0};
    frame_refs frames = shown_frames(&ending->incident->dictionary, ending_site(ending), &scratch);
    for (size_t i = frames.count > MAX_FRAMES ? frames.count - MAX_FRAMES : 0; i < frames.count;
         i++)
        (void)array_append(arena, &stand->frames,
                           (struct trace_frame){
                               .function = arena_strdup(arena, frames.items[i]->function),
                               .file = arena_strdup(arena, frames.items[i]->file),
                               .line = frames.items[i]->line,
                               .source = arena_strdup(arena, frames.items[i]->source),
                           });
}

struct job_member job_member_with_words(const char *path, const struct diagnosis *diagnosis,
                                        struct arena *arena)
{
    const struct summary *summary = diagnosis->facts.summary;
    struct job_member member = job_member_of(path, diagnosis, arena);
    member.headline = diagnosis_headline(diagnosis, arena);
    if (summary && summary->last_call)
        keep_last_call(&member, summary, arena);
    if (member.stand.key && !member.waits_for_peers)
        keep_frames(&member.stand, &diagnosis->ending, arena);
    return member;
}

const char *job_member_name(const struct job_member *member, struct arena *arena)
{
    const char *process = words_format(arena, "process %u", member->pid);
    if (!member->ranked)
        return process;
    const char *rank = words_format(arena, "rank %u", member->rank);
    return member->worker ? words_format(arena, "%s of %s", process, rank) : rank;
}

const char *job_group_name(const struct job_group *group, struct arena *arena)
{
    const struct job_member *const *members = group->members.items;
    size_t count = group->members.count, named = 0;
    if (count == 1)
        return job_member_name(*members, arena);
    const char *list = "";
    for (size_t ranges = 0; named < count && ranges < MAX_RANGES; ranges++) {
        uint32_t first = members[named++]->rank, last = first;
        while (named < count && members[named]->rank <= last + 1)
            last = members[named++]->rank;
        list = words_join(arena, list, ",",
                          last > first ? words_format(arena, "%u-%u", first, last)
                                       : words_format(arena, "%u", first));
    }
    return named < count ? words_format(arena, "ranks %s and %s more", list,
                                        words_count(arena, count - named))
                         : words_format(arena, "ranks %s", list);
}

/* Some of a job's members, in words: "rank 3", "rank 0, rank 1 and 5 more". */
struct member_group {
    const struct job_member *first;
    size_t count;
    const char *names;
};

static struct member_group group_where(const struct job *job, enum job_role role,
                                       bool (*wanted)(const struct job_member *),
                                       struct arena *arena)
{
    struct member_group group = {.names = ""};
    member_list current = job_current(job);
    array_for_each(member, &current) {
        if (member->role != role || (wanted && !wanted(member)))
            continue;
        if (!group.count++)
            group.first = member;
        if (group.count <= MAX_NAMED)
            group.names = words_join(arena, group.names, ", ", job_member_name(member, arena));
    }
    if (group.count > MAX_NAMED)
        group.names = words_format(arena, "%s and %s more", group.names,
                                   words_count(arena, group.count - MAX_NAMED));
    return group;
}

static void say(struct job_words *words, const char *sentence, struct arena *arena)
{
    sentence = words_capital(arena, sentence);
    if (words->headline)
        remark_fact(&words->remarks, words_format(arena, "%s.", sentence), arena);
    else
        words->headline = sentence;
}

static void describe_failures(struct job_words *words, struct arena *arena)
{
    struct member_group first = group_where(words->job, JOB_ROLE_FIRST, NULL, arena);
    struct member_group followers = group_where(words->job, JOB_ROLE_FOLLOWED, NULL, arena);
    if (!first.count)
        return;
    if (first.count > 1)
        say(words,
            words_format(arena, "%s failed first, too close together for the clocks to order them",
                         first.names),
            arena);
    else
        say(words,
            words_format(arena, "%s failed%s%s%s", first.names,
                         words->job->current_count > 1 ? " first" : "",
                         first.first->host ? ", on " : "",
                         first.first->host ? first.first->host : ""),
            arena);
    if (followers.count)
        say(words, words_format(arena, "%s only followed", followers.names), arena);
}

/* "ncclAllReduce of 8 bytes at train.py:12" */
static const char *call_words(const struct job_call *call, struct arena *arena)
{
    return words_format(arena, "%s%s%s", collective_words(&call->facts, arena),
                        call->location ? " at " : "", call->location ? call->location : "");
}

static const char *sequence_words(const struct job_call *call, struct arena *arena)
{
    return words_format(arena, "the %s %s on their communicator",
                        words_ordinal(arena, call->facts.sequence),
                        call->facts.peer ? "such transfer" : "collective");
}

static void describe_last_call(struct job_words *words, const struct job_member *absent,
                               struct arena *arena)
{
    if (!absent)
        return;
    words->standing = absent->stand.frames.count ? absent : NULL;
    const char *name = job_member_name(absent, arena), *fate = "";
    if (absent->came_too_late)
        say(words, words_format(arena, "%s came only after that rank had gone", name), arena);
    if (absent->came_too_late)
        words->standing = NULL;
    if (absent->came_too_late || !absent->last_call)
        return;
    if (absent->exit_status)
        fate = words_format(arena, ", and then it exited with status %u", absent->exit_status);
    else if (!absent->running && !words->standing)
        fate = absent->ended ? ", and then it exited" : ", and then it was stopped";
    say(words,
        words_format(arena, "%s's last CUDA call was %s, %s into its run%s", name,
                     absent->last_call, words_duration(arena, absent->last_call_ns), fate),
        arena);
}

static void describe_absent(struct job_words *words, struct rank_call waiting, struct arena *arena)
{
    struct member_group absent = group_where(words->job, JOB_ROLE_ABSENT, NULL, arena);
    say(words,
        words_format(arena, "%s did not arrive at %s", absent.names,
                     waiting.call->facts.peer ? "a transfer" : "a collective"),
        arena);
    say(words,
        words_format(arena, "%s waits in %s, %s", job_member_name(waiting.member, arena),
                     call_words(waiting.call, arena), sequence_words(waiting.call, arena)),
        arena);
    describe_last_call(words, absent.first, arena);
}

static void describe_guess(struct job_words *words, struct arena *arena)
{
    struct member_group absent = group_where(words->job, JOB_ROLE_ABSENT, NULL, arena);
    say(words, words_format(arena, "%s may not have arrived (a guess)", absent.names), arena);
    remark_guess(&words->remarks,
                 "The calls that are awaited are not all known. This rests on who is not waiting, "
                 "and on counts of NCCL's kernels.",
                 arena);
    describe_last_call(words, absent.first, arena);
}

static void describe_pair(struct job_words *words, const struct standstill *standstill,
                          const char *verb, struct arena *arena)
{
    const struct rank_call *pair[] = {&standstill->waiting, &standstill->other};
    for (size_t i = 0; i < COUNT_OF(pair); i++)
        say(words,
            words_format(arena, "%s %s %s", job_member_name(pair[i]->member, arena), verb,
                         call_words(pair[i]->call, arena)),
            arena);
}

static void describe_waiting(struct job_words *words, const struct standstill *standstill,
                             struct arena *arena)
{
    struct member_group waiting = group_where(words->job, JOB_ROLE_WAITING, NULL, arena);
    if (standstill->kind == JOB_STALL_ABSENT) {
        describe_absent(words, standstill->waiting, arena);
    } else if (standstill->kind == JOB_STALL_MISMATCH) {
        say(words,
            words_format(arena, "%s and %s disagree on %s",
                         job_member_name(standstill->waiting.member, arena),
                         job_member_name(standstill->other.member, arena),
                         sequence_words(standstill->waiting.call, arena)),
            arena);
        describe_pair(words, standstill, "called", arena);
    } else if (standstill->kind == JOB_STALL_ORDER) {
        say(words,
            words_format(arena, "%s and %s wait for each other in different calls",
                         job_member_name(standstill->waiting.member, arena),
                         job_member_name(standstill->other.member, arena)),
            arena);
    } else if (waiting.count) {
        if (standstill->kind == JOB_STALL_MAYBE_ABSENT)
            describe_guess(words, arena);
        say(words,
            words_format(arena, "%s %s waiting for peers", waiting.names,
                         waiting.count > 1 ? "were" : "was"),
            arena);
    }
    if (standstill->kind == JOB_STALL_ORDER) {
        describe_pair(words, standstill, "waits in", arena);
        remark_guess(&words->remarks,
                     "They took different branches, or made these calls in different orders.",
                     arena);
    } else if (standstill->kind == JOB_STALL_UNKNOWN) {
        remark_guess(
            &words->remarks,
            standstill->waiting.call
                ? "No rank with a trace is behind or disagrees. The network may have failed."
                : "No rank with a trace is behind the others. They may have called "
                  "different collectives, or the network may have failed.",
            arena);
    }
}

/* The current members are in order of rank. */
static void describe_missing(struct job_words *words, struct arena *arena)
{
    uint64_t world_size = 0, present = 0, next = 0;
    const char *names = "";
    size_t named = 0;
    member_list current = job_current(words->job);
    array_for_each(member, &current)
        world_size = member->world_size > world_size ? member->world_size : world_size;
    for (size_t i = 0; i <= words->job->current_count && world_size; i++) {
        const struct job_member *member =
            i < words->job->current_count ? &words->job->members.items[i] : NULL;
        if (member && (!member->ranked || member->rank < next || member->rank >= world_size))
            continue;
        uint64_t rank = member ? member->rank : world_size;
        for (; next < rank && named < MAX_NAMED; next++, named++)
            names = words_join(arena, names, ", ", words_format(arena, "rank %" PRIu64, next));
        next = rank + 1;
        present += member != NULL;
    }
    if (present < world_size)
        say(words,
            words_format(arena, "no trace was read for %s of %s ranks (%s%s)",
                         words_count(arena, world_size - present), words_count(arena, world_size),
                         names, world_size - present > named ? "..." : ""),
            arena);
}

static void describe_stuck(struct job_words *words, struct arena *arena)
{
    const struct job_group *group = words->job->stuck;
    if (!group)
        return;
    const struct job_member *first = *group->members.items;
    bool is_alone = group->members.count == words->job->current_count;
    say(words,
        words_format(arena, "%s made no CUDA call for %s%s", job_group_name(group, arena),
                     words_duration(arena, first->stand.quiet_ns),
                     is_alone ? ", all at one line" : ", and stood apart from the rest"),
        arena);
}

static bool was_stopped(const struct job_member *member)
{
    return !member->ended && !member->running && !member->stand.quiet_ns &&
           !member->stand.exception;
}

static void describe_the_rest(struct job_words *words, struct arena *arena)
{
    const struct job_member *nan = job_first_nan(words->job);
    if (!words->headline && nan)
        words->headline =
            words_format(arena, "NaN, first seen by %s %u; no failure is recorded in %s",
                         nan->ranked ? "rank" : "pid", nan->ranked ? nan->rank : nan->pid,
                         words_counted(arena, words->job->current_count, "trace", "traces"));
    if (!words->headline)
        words->headline =
            words_format(arena, "No failure is recorded in %s",
                         words_counted(arena, words->job->current_count, "trace", "traces"));
    struct member_group stopped = group_where(words->job, JOB_ROLE_HEALTHY, was_stopped, arena);
    if (stopped.count)
        say(words,
            words_format(arena, "%s stopped with no failure recorded, as a killed process does",
                         stopped.names),
            arena);
    describe_missing(words, arena);
    size_t others = words->job->members.count - words->job->current_count;
    if (others)
        say(words,
            words_format(arena, "%s left out",
                         words_counted(arena, others, "trace of another run is",
                                       "traces of other runs are")),
            arena);
}

static void describe_pace(struct job_words *words, struct arena *arena)
{
    const struct job *job = words->job;
    const struct job_member *slowest = job->straggler, *peer = job->usual_peer;
    if (job->is_too_large_to_pace)
        say(words, "to look for a straggler among so many ranks, add --full", arena);
    if (!slowest && job->peers_wait)
        say(words,
            "no rank is much slower than the rest, so the time in collectives is the "
            "network's, or goes to a different rank in each step",
            arena);
    if (!slowest)
        return;
    const char *waiting = words_format(arena, " and then waits %s in collectives",
                                       words_duration(arena, peer->pace.collective_ns));
    say(words,
        words_format(arena,
                     "the straggler is %s%s%s: its own part of a step takes %s, where a "
                     "typical rank takes %s%s",
                     job_member_name(slowest, arena), slowest->host ? " on " : "",
                     slowest->host ? slowest->host : "",
                     words_duration(arena, member_own_ns(slowest)),
                     words_duration(arena, member_own_ns(peer)), job->peers_wait ? waiting : ""),
        arena);
}

static const char *blame_code(const struct fault_tally *tally, struct arena *arena)
{
    const struct failing_line *place = &tally->widest;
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

static const char *blame_card(const struct fault_tally *tally, struct arena *arena)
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

static const char *what_is_lacking(const struct fault_tally *tally)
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

struct job_words job_words_of(const struct job *job, struct arena *arena)
{
    struct job_words words = {.job = job};
    describe_failures(&words, arena);
    describe_waiting(&words, &job->standstill, arena);
    describe_stuck(&words, arena);
    describe_the_rest(&words, arena);
    describe_pace(&words, arena);
    if (job->cause == JOB_CAUSE_CODE)
        words.cause = blame_code(&job->tally, arena);
    else if (job->cause == JOB_CAUSE_CARD)
        words.cause = blame_card(&job->tally, arena);
    else if (job->cause)
        words.cause = words_format(arena, "Too little to tell the code from the card: %s.",
                                   what_is_lacking(&job->tally));
    return words;
}

const char *job_advice(const struct job *job, struct arena *arena)
{
    struct member_group absent = group_where(job, JOB_ROLE_ABSENT, NULL, arena);
    if (job->standstill.kind == JOB_STALL_MISMATCH)
        return "Find why the ranks took different branches, or have tensors of different sizes.";
    if (job->standstill.kind == JOB_STALL_ORDER)
        return "Make every rank call its collectives, sends and receives in a matching order.";
    if (!absent.first)
        return NULL;
    const struct job_stand *stand = &absent.first->stand;
    if (stand->location && !stand->exception && !absent.first->came_too_late)
        return stuck_advice(stand->wait, job_member_name(absent.first, arena),
                            words_format(arena, " at %s", stand->location), arena);
    return words_format(arena, "Find what %s did after its last CUDA call.",
                        job_member_name(absent.first, arena));
}

const char *job_stand_words(const struct job_member *member, struct arena *arena)
{
    const struct job_stand *stand = &member->stand;
    const char *name = words_capital(arena, job_member_name(member, arena));
    const char *doing = stand->exception ? words_format(arena, "ended by %s", stand->exception)
                                         : wait_words(stand->wait);
    if (!stand->quiet_ns)
        return words_format(arena, "%s was %s at", name, doing);
    return words_format(arena, "%s made no CUDA call for %s, and was %s at", name,
                        words_duration(arena, stand->quiet_ns), doing);
}
