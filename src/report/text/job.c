/* Several traces as text: who failed first, and a table of those who matter. */
#include "report/text/page.h"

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

static void print_member(const struct page *page, const struct job_member *member, const char *role)
{
    struct printer *out = page->out;
    print(out, "  %s %u", member->ranked ? "rank" : "pid",
          member->ranked ? member->rank : member->pid);
    print_padding(out, 13);
    print(out, " %-14s  %s", role, member->path);
    const struct job_call *awaited = job_awaited_call(member);
    const char *location = awaited && awaited->location ? awaited->location : member->location;
    if (awaited && awaited->facts.name)
        print(out, "  %s", awaited->facts.name);
    else if (member->kernel)
        print(out, "  %s", name_short_function(page->arena, member->kernel));
    else if (member->verdict != VERDICT_CLEAN)
        print(out, "  %s", verdict_name(member->verdict));
    if (location) {
        print(out, " at ");
        print_styled(out, STYLE_PLACE, "%s", location);
    }
    print(out, "\n");
}

/* Other runs' faults are the evidence for blaming the code or the card. */
static bool is_listed(const struct page *page, const struct job *job,
                      const struct job_member *member)
{
    if (member->role == JOB_ROLE_OTHER_RUN)
        return page->full || (member->verdict == VERDICT_FAULT &&
                              (job->cause == JOB_CAUSE_CODE || job->cause == JOB_CAUSE_CARD));
    return page->full || member->role != JOB_ROLE_HEALTHY;
}

static bool is_guess(const struct job *job, const struct job_member *member)
{
    return member->role == JOB_ROLE_ABSENT && job->stall == JOB_STALL_MAYBE_ABSENT;
}

static void print_members(const struct page *page, const struct job *job)
{
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        array_for_each(member, &job->members) {
            if (member->role == roles[i].role && is_listed(page, job, member) &&
                (++count <= MAX_MEMBERS || page->full))
                print_member(page, member, is_guess(job, member) ? "may be late" : roles[i].words);
        }
    }
    print_left_out(page, count, page_limit(page, count, MAX_MEMBERS));
}

void print_job(const struct page *page, const struct job *job, const char *path)
{
    struct printer *out = page->out;
    print_styled(out, job->focus ? STYLE_BAD : STYLE_BOLD, "%s\n", job->headline);
    print_members(page, job);
    print_remarks(page, &job->remarks);
    if (job->cause_text)
        print_wrapped(out, 2, "%s", job->cause_text);
    print_styled(out, STYLE_DIM, "\nFrom %s:\n", path);
}
