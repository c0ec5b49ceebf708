/* Several traces: who failed first, and a table of those who matter. */
#include "report/blocks/parts.h"

#include "report/words/job.h"
#include "report/words/names.h"
#include "support/demangle.h"

#include <string.h>
#include <sys/param.h>

enum {
    MAX_MEMBERS = 6,
    NAME_WIDTH = 11,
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

/* A row of several leaves out their paths. */
static void add_group(struct block *row, const struct job_group *group, const char *role, int width)
{
    struct arena *arena = row->outline->arena;
    const struct job_member *member = *group->members.items;
    bool is_alone = group->members.count == 1;
    block_cell(row, -width,
               is_alone ? words_format(arena, "%s %u", member->ranked ? "rank" : "pid",
                                       member->ranked ? member->rank : member->pid)
                        : job_group_name(group, arena));
    block_cell(row, -15, role);
    if (is_alone)
        block_append(row, STYLE_PLAIN, "%s%s", member->path,
                     member->verdict == VERDICT_CLEAN && !member->waits_for_peers &&
                             !member->nan_unix_ns
                         ? ""
                         : "  ");
    const struct job_call *awaited = job_awaited_call(member);
    const char *location = awaited && awaited->location ? awaited->location : member->location;
    if (awaited && awaited->facts.name) {
        block_append(row, STYLE_PLAIN, "%s", awaited->facts.name);
    } else if (member->kernel) {
        block_append(row, STYLE_PLAIN, "%s", name_short_function(arena, member->kernel));
    } else if (member->stand.exception || member->stand.quiet_ns) {
        block_append(row, STYLE_PLAIN, "%s",
                     member->stand.exception ? member->stand.exception : "stood");
        location = member->stand.location;
    } else if (member->verdict != VERDICT_CLEAN) {
        block_append(row, STYLE_PLAIN, "%s", verdict_name(member->verdict));
    } else if (member->nan_unix_ns && is_alone) {
        block_append(row, STYLE_PLAIN, "NaN");
    }
    if (location)
        block_append(row, STYLE_PLACE, " at %s", location);
}

/* Other runs' faults are the evidence for blaming the code or the card. */
static bool is_listed(bool full, const struct job *job, const struct job_member *member)
{
    if (member->role == JOB_ROLE_OTHER_RUN)
        return full || (member->verdict == VERDICT_FAULT &&
                        (job->cause == JOB_CAUSE_CODE || job->cause == JOB_CAUSE_CARD));
    return full || member->role != JOB_ROLE_HEALTHY || member->stand.quiet_ns ||
           member->stand.exception;
}

static bool is_guess(const struct job *job, const struct job_member *member)
{
    return member->role == JOB_ROLE_ABSENT && job->standstill.kind == JOB_STALL_MAYBE_ABSENT;
}

static void add_rows(struct block *table, const struct job *job, const struct job_group *group,
                     const char *role, int width)
{
    bool full = table->outline->full;
    if (is_guess(job, *group->members.items))
        role = "may be late";
    else if ((*group->members.items)->raised_from_peers &&
             (*group->members.items)->role == JOB_ROLE_HEALTHY)
        role = "gave up";
    if (!full && ++table->count <= MAX_MEMBERS)
        add_group(
            block_add(table, BLOCK_ROW, item_priority(table->count > 2 ? table->count - 1 : 0)),
            group, role, width);
    for (size_t i = 0; full && i < group->members.count; i++, table->count++)
        add_group(block_add(table, BLOCK_ROW, PRIORITY_ESSENTIAL),
                  &(struct job_group){{&group->members.items[i], 1, 1}}, role, width);
}

static void add_members(struct block *table, const struct job *job)
{
    size_t width = NAME_WIDTH;
    array_for_each(group, &job->groups) {
        if (group->members.count > 1 && !table->outline->full &&
            is_listed(false, job, *group->members.items))
            width = MAX(width, strlen(job_group_name(group, table->outline->arena)) + 1);
    }
    table->count = 0;
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        array_for_each(group, &job->groups) {
            const struct job_member *member = *group->members.items;
            if (member->role == roles[i].role && is_listed(table->outline->full, job, member))
                add_rows(table, job, group, roles[i].words, (int)width);
        }
    }
}

static void add_stand(struct block *section, const struct job_member *member)
{
    struct arena *arena = section->outline->arena;
    static const struct trace_dictionary none;
    struct block *lead =
        block_text(section, PRIORITY_ESSENTIAL, "%s", job_stand_words(member, arena));
    array_for_each(frame, &member->stand.frames) {
        bool is_last = frame == &member->stand.frames.items[member->stand.frames.count - 1];
        struct block *line =
            block_add(lead, BLOCK_TEXT, is_last ? PRIORITY_ESSENTIAL : PRIORITY_USEFUL);
        block_append(line, STYLE_PLACE, "%s", frame_title(&none, frame, arena));
        if (frame->source)
            block_append(line, STYLE_SOURCE, "%s", frame->source);
    }
}

void add_job(struct block *root, const struct job *job)
{
    struct job_words words = job_words_of(job, root->outline->arena);
    struct block *section = block_section(root, "job");
    block_append(block_add(section, BLOCK_HEADING, PRIORITY_ESSENTIAL),
                 job->focus ? STYLE_BAD : STYLE_BOLD, "%s", words.headline);
    add_members(block_add(section, BLOCK_TABLE, PRIORITY_ESSENTIAL), job);
    if (words.standing)
        add_stand(section, words.standing);
    add_remarks(section, &words.remarks);
    block_sentence(section,
                   job->cause == JOB_CAUSE_TOO_LITTLE ? PRIORITY_LONG_LIST : PRIORITY_ESSENTIAL,
                   NULL, words.cause);
}
