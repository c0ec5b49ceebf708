/* Several traces: who failed first, and a table of those who matter. */
#include "report/blocks/parts.h"

#include "report/words/job.h"
#include "support/demangle.h"

enum {
    MAX_MEMBERS = 6
};

/* In the order in which they are listed. */
static const struct {
    enum job_role role;
    const char *words;
} roles[] = {
    {JOB_ROLE_FIRST, "failed first"}, {JOB_ROLE_ABSENT, "did not arrive"},
    {JOB_ROLE_FOLLOWED, "followed"},  {JOB_ROLE_WAITING, "waiting"},
    {JOB_ROLE_HEALTHY, "no failure"}, {JOB_ROLE_OTHER_RUN, "another run"},
};

static void add_member(struct block *row, const struct job_member *member, const char *role)
{
    struct arena *arena = row->outline->arena;
    block_cell(row, -11,
               words_format(arena, "%s %u", member->ranked ? "rank" : "pid",
                            member->ranked ? member->rank : member->pid));
    block_cell(row, -15, role);
    block_append(row, STYLE_PLAIN, "%s", member->path);
    const struct job_call *awaited = job_awaited_call(member);
    const char *location = awaited && awaited->location ? awaited->location : member->location;
    if (awaited && awaited->facts.name)
        block_append(row, STYLE_PLAIN, "  %s", awaited->facts.name);
    else if (member->kernel)
        block_append(row, STYLE_PLAIN, "  %s", name_short_function(arena, member->kernel));
    else if (member->verdict != VERDICT_CLEAN)
        block_append(row, STYLE_PLAIN, "  %s", verdict_name(member->verdict));
    if (location)
        block_append(row, STYLE_PLACE, " at %s", location);
}

/* Other runs' faults are the evidence for blaming the code or the card. */
static bool is_listed(bool full, const struct job *job, const struct job_member *member)
{
    if (member->role == JOB_ROLE_OTHER_RUN)
        return full || (member->verdict == VERDICT_FAULT &&
                        (job->cause == JOB_CAUSE_CODE || job->cause == JOB_CAUSE_CARD));
    return full || member->role != JOB_ROLE_HEALTHY;
}

static bool is_guess(const struct job *job, const struct job_member *member)
{
    return member->role == JOB_ROLE_ABSENT && job->standstill.kind == JOB_STALL_MAYBE_ABSENT;
}

static void add_members(struct block *table, const struct job *job)
{
    bool full = table->outline->full;
    table->count = 0;
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        array_for_each(member, &job->members) {
            if (member->role == roles[i].role && is_listed(full, job, member) &&
                (++table->count <= MAX_MEMBERS || full))
                add_member(block_add(table, BLOCK_ROW, item_priority(table->count - 1)), member,
                           is_guess(job, member) ? "may be late" : roles[i].words);
        }
    }
}

void add_job(struct block *root, const struct job *job)
{
    struct job_words words = job_words_of(job, root->outline->arena);
    struct block *section = block_section(root, "job");
    block_append(block_add(section, BLOCK_HEADING, PRIORITY_ESSENTIAL),
                 job->focus ? STYLE_BAD : STYLE_BOLD, "%s", words.headline);
    add_members(block_add(section, BLOCK_TABLE, PRIORITY_ESSENTIAL), job);
    add_remarks(section, &words.remarks);
    block_sentence(section,
                   job->cause == JOB_CAUSE_TOO_LITTLE ? PRIORITY_LONG_LIST : PRIORITY_ESSENTIAL,
                   NULL, words.cause);
}
