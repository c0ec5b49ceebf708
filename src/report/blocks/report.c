/* The order of a report: the answer first, then why, then what to do. */
#include "report/blocks/parts.h"

#include "analyze/common/frames.h"
#include "report/words/advice.h"
#include "report/words/commands.h"
#include "report/words/gaps.h"
#include "report/words/hardware.h"
#include "report/words/job.h"
#include "report/words/memory.h"
#include "report/words/names.h"
#include "report/words/things.h"
#include "report/words/verdict.h"
#include "support/units.h"
#include "trace/lookup.h"

#include <inttypes.h>
#include <signal.h>

enum {
    MAX_THREADS = 6,
    MAX_NOTES = 5,
    MAX_DEVICES = 2,
};

void add_remarks(struct block *parent, const remark_list *remarks)
{
    array_for_each(remark, remarks) {
        bool leads = remark->blames_hardware || remark == remarks->items;
        block_text(parent, leads ? PRIORITY_ESSENTIAL : PRIORITY_USEFUL, "%s%s",
                   remark->guess ? "A guess: " : "", remark->text)
            ->name = remark->blames_hardware ? "finding" : NULL;
    }
}

static void add_headline(struct block *section, const struct diagnosis *diagnosis)
{
    struct arena *arena = section->outline->arena;
    const struct trace_facts *facts = &diagnosis->facts;
    enum style style = diagnosis->verdict == VERDICT_CLEAN ? STYLE_GOOD : STYLE_WARNING;
    if (verdict_is_failure(diagnosis->verdict) || diagnosis->out_of_memory == OUT_OF_MEMORY_YES ||
        diagnosis->rejection.kind || diagnosis->verdict == VERDICT_FAILED ||
        nan_is_headline(diagnosis))
        style = STYLE_BAD;
    struct block *headline = block_add(section, BLOCK_HEADLINE, PRIORITY_ESSENTIAL);
    headline->name = rejection_is_headline(diagnosis) || nan_is_headline(diagnosis)
                         ? "error"
                         : verdict_name(diagnosis->verdict);
    block_append(headline, style, "%s", diagnosis_headline(diagnosis, arena));
    if (diagnosis->device) {
        struct block *line =
            block_text(section, PRIORITY_USEFUL, "on %s", device_title(diagnosis->device, arena));
        if (facts->process->ranked)
            block_append(line, STYLE_PLAIN, ", rank %u", facts->process->rank);
        if (facts->process->ranked && facts->process->host)
            block_append(line, STYLE_PLAIN, " on %s", facts->process->host);
    } else if (facts->device_count > MAX_DEVICES) {
        block_text(section, PRIORITY_BACKGROUND, "on %zu GPUs", facts->device_count);
    } else {
        for (size_t i = 0; i < facts->device_count; i++)
            block_text(section, PRIORITY_BACKGROUND, "on %s",
                       device_title(&facts->devices[i], arena));
    }
}

static void add_signal(struct block *root, const struct trace_incident *incident)
{
    struct arena *arena = root->outline->arena;
    const struct trace_dictionary *dictionary = &incident->dictionary;
    struct block *line = block_text(block_section(root, "signal"), PRIORITY_ESSENTIAL, "%s in %s",
                                    words_signal(arena, incident->signal),
                                    words_thread(arena, dictionary, incident->signal_thread));
    if (incident->signal == SIGSEGV || incident->signal == SIGBUS)
        block_append(line, STYLE_PLAIN, ", at address 0x%" PRIx64, incident->signal_address);
    add_stack(line, dictionary, incident->signal_site);
}

static void add_thread(struct block *line, const struct trace_dictionary *dictionary,
                       const struct trace_thread_state *thread)
{
    struct arena *arena = line->outline->arena;
    const struct trace_signature *call = trace_signature(dictionary, thread->last.signature);
    block_append(line, STYLE_PLAIN, "%s: ", words_thread(arena, dictionary, thread->thread));
    if (!thread->last.signature) {
        block_append(line, STYLE_PLAIN, "nothing");
        return;
    }
    const char *work = call->kind == GTRACE_KIND_LAUNCH || !call->call
                           ? work_name(dictionary, call, thread->last.values, arena)
                           : call->call;
    block_append(line, STYLE_PLAIN, "%s%s, %s %s into the run",
                 call->kind == GTRACE_KIND_LAUNCH ? "launch of " : "", work,
                 thread->last.returned_ns ? "at" : "still in the call that began",
                 format_duration(thread->last.entered_ns).text);
    if (call->site)
        append_place(block_add(line, BLOCK_TEXT, PRIORITY_ESSENTIAL), dictionary, call->site);
}

static void add_threads(struct block *root, const struct trace_incident *incident)
{
    struct block *list = block_add(block_section(root, "threads"), BLOCK_LIST, PRIORITY_BACKGROUND);
    block_append(list, STYLE_PLAIN, "What each thread last did in CUDA:");
    list->count = incident->threads.count;
    for (size_t i = 0; i < block_room(list, MAX_THREADS); i++)
        add_thread(block_add(list, BLOCK_TEXT, i ? PRIORITY_LONG_LIST : PRIORITY_ESSENTIAL),
                   &incident->dictionary, &incident->threads.items[i]);
}

static void add_failure(struct block *root, const struct diagnosis *diagnosis)
{
    bool full = root->outline->full;
    if (diagnosis->verdict != VERDICT_CRASH)
        add_blame(root, diagnosis);
    if (diagnosis->verdict == VERDICT_CRASH || (full && diagnosis->incident->signal))
        add_signal(root, diagnosis->incident);
    if (diagnosis->ending.lead)
        add_stacks(root, &diagnosis->ending);
    if ((diagnosis->verdict != VERDICT_FAULT && !diagnosis->ending.lead) || full)
        add_threads(root, diagnosis->incident);
}

static void add_next_step(struct block *root, const struct diagnosis *diagnosis, const char *advice)
{
    struct arena *arena = root->outline->arena;
    const char *command = command_to_sanitize(diagnosis, arena);
    if (!advice && !command)
        return;
    struct block *next = block_add(block_section(root, "next"), BLOCK_TEXT, PRIORITY_ESSENTIAL);
    next->name = "next";
    block_append(next, STYLE_BOLD, "Next: ");
    if (advice)
        block_append(next, STYLE_PLAIN, "%s", advice);
    if (!command)
        return;
    struct block *lead = advice ? block_add(next, BLOCK_TEXT, PRIORITY_USEFUL) : next;
    block_append(lead, STYLE_PLAIN, "%s:",
                 command_to_replay(diagnosis, arena)
                     ? "To find any bad address, run the saved launch with its accesses checked"
                     : "To find the instruction, rerun with only this kernel checked");
    lead->indent = advice ? 2 : 4;
    block_append(block_add(lead, BLOCK_COMMAND, PRIORITY_ESSENTIAL), STYLE_PLAIN, "%s", command);
}

void add_fault(struct block *root, const struct diagnosis *diagnosis)
{
    add_headline(block_section(root, NULL), diagnosis);
    add_blame(root, diagnosis);
    add_next_step(root, diagnosis, advice_for(diagnosis, root->outline->arena));
}

static void add_note(struct block *parent, enum priority priority, const char *text,
                     const char *remedy)
{
    struct block *note = block_add(parent, BLOCK_TEXT, priority);
    note->name = "note";
    block_append(note, STYLE_WARNING, "Note:");
    block_append(note, STYLE_PLAIN, " %s", text ? text : "");
    block_sentence(note, PRIORITY_BACKGROUND, NULL, remedy);
}

static struct block *add_note_list(struct block *section, size_t count)
{
    struct block *list = block_add(section, BLOCK_LIST, PRIORITY_ESSENTIAL);
    list->indent = 0;
    list->count = count;
    return list;
}

static void add_notes(struct block *root, const struct report *report)
{
    const struct trace_facts *facts = &report->diagnosis->facts;
    struct block *section = block_section(root, "notes");
    trace_strings gaps =
        describe_gaps(report->condition, &report->diagnosis->counts, root->outline->arena);
    array_for_each(gap, &gaps)
        add_note(section, PRIORITY_ESSENTIAL, *gap, NULL);
    struct block *list = add_note_list(section, facts->note_count);
    for (size_t i = 0; i < block_room(list, MAX_NOTES); i++)
        add_note(list, item_priority(i), facts->notes[i].text, facts->notes[i].remedy);
    list = add_note_list(section, report->asides.count);
    for (size_t i = 0; i < block_room(list, MAX_NOTES); i++)
        add_note(list, item_priority(i), report->asides.items[i], NULL);
}

static void add_reporter(struct block *section, const struct diagnosis *diagnosis)
{
    struct arena *arena = section->outline->arena;
    const char *reported = reporter_words(diagnosis, arena);
    if (!reported)
        return;
    const struct trace_dictionary *dictionary = &diagnosis->incident->dictionary;
    uint32_t site = trace_signature(dictionary, diagnosis->incident->reported_by.signature)->site;
    const char *place = site_location(dictionary, site, arena);
    struct block *line = block_text(section, PRIORITY_BACKGROUND, "%s", reported);
    if (!section->outline->full)
        block_append(line, STYLE_PLAIN, "%s%s.", place ? ", at " : "", place ? place : "");
    else if (site)
        add_stack(line, dictionary, site);
}

/* Memory and the hardware share a line, unless one has more to say than its short form can. */
static void add_circumstances(struct block *section, const struct diagnosis *diagnosis)
{
    struct arena *arena = section->outline->arena;
    bool full = section->outline->full;
    const char *memory = full ? NULL : memory_in_brief(diagnosis);
    const char *hardware = full ? NULL : hardware_in_brief(diagnosis, arena);
    const char *line = memory ? memory : "";
    if (!memory)
        block_sentence(section,
                       diagnosis->out_of_memory == OUT_OF_MEMORY_YES ? PRIORITY_ESSENTIAL
                                                                     : PRIORITY_USEFUL,
                       NULL, memory_answer(diagnosis, arena));
    if (!hardware) {
        remark_list remarks = hardware_remarks(diagnosis, arena);
        add_remarks(section, &remarks);
    } else if (*hardware) {
        line = words_join(arena, line, "; ", hardware);
    }
    /* An assertion names its own cause, so there is nothing to rule out. */
    bool is_explained = diagnosis->assertion && diagnosis->incident->error == ERROR_ASSERT;
    if (*line && !is_explained)
        block_text(section, PRIORITY_BACKGROUND, "%s.", words_capital(arena, line));
}

static bool is_healthy(const struct diagnosis *diagnosis)
{
    return !diagnosis->incident && diagnosis->out_of_memory != OUT_OF_MEMORY_YES &&
           !diagnosis->rejection.kind && diagnosis->verdict != VERDICT_FAILED &&
           !diagnosis->ending.quiet_ns && !nan_is_headline(diagnosis);
}

bool report_is_urgent(const struct report *report)
{
    return report->job || !is_healthy(report->diagnosis);
}

const char *report_advice(const struct report *report, struct arena *arena)
{
    const struct job_member *focus = report->job ? report->job->focus : NULL;
    if (focus && focus->waits_for_peers && job_member_is_at(focus, report->path))
        return job_advice(report->job, arena);
    return advice_for(report->diagnosis, arena);
}

void add_report(struct block *root, const struct report *report, bool with_profile)
{
    struct arena *arena = root->outline->arena;
    const struct diagnosis *diagnosis = report->diagnosis;
    bool full = root->outline->full, tells_of_run = full || is_healthy(diagnosis);
    bool is_rejection = rejection_is_headline(diagnosis),
         is_crash = diagnosis->verdict == VERDICT_CRASH;
    bool is_hosts = diagnosis->verdict == VERDICT_FAILED || ending_is_stuck(&diagnosis->ending);

    if (report->newer_run)
        block_append(block_add(block_section(root, NULL), BLOCK_TEXT, PRIORITY_ESSENTIAL),
                     STYLE_WARNING, "%s", report->newer_run);
    if (report->job)
        add_job(root, report->job);
    struct block *section = block_section(root, "verdict");
    if (report->job)
        block_append(block_add(section, BLOCK_TEXT, PRIORITY_ESSENTIAL), STYLE_DIM,
                     "From %s:", report->path);
    add_headline(section, diagnosis);
    if (diagnosis->incident)
        add_failure(root, diagnosis);
    /* CUDA's own account of running out of memory, or of a refusal, says more. */
    if (full || (!is_rejection && diagnosis->out_of_memory != OUT_OF_MEMORY_YES))
        add_exception(root, diagnosis);
    if (diagnosis->ending.quiet_ns && !diagnosis->incident)
        add_stacks(root, &diagnosis->ending);
    if (diagnosis->rejection.kind && (is_rejection || is_crash || is_hosts || full))
        add_rejection(root, diagnosis);
    add_nans(root, diagnosis);
    if (tells_of_run && with_profile)
        add_time(root, report->steps);

    section = block_section(root, "circumstances");
    add_reporter(section, diagnosis);
    if (tells_of_run)
        add_counts(section, diagnosis);
    remark_list remarks = diagnosis_remarks(diagnosis, arena);
    add_remarks(section, &remarks);
    if ((!is_rejection && !is_hosts && !nan_is_headline(diagnosis)) || full)
        add_circumstances(section, diagnosis);

    if (diagnosis->out_of_memory == OUT_OF_MEMORY_YES || full)
        add_refusal(root, diagnosis->facts.summary);
    if (tells_of_run || is_rejection || is_crash || diagnosis->verdict == VERDICT_FAILED)
        add_errors(root, diagnosis);
    if (tells_of_run && with_profile)
        add_top_kernels(root, report);
    if (full && with_profile)
        add_copies(root, &report->steps->copies, REPORT_COPY_ROWS);
    add_next_step(root, diagnosis, report_advice(report, arena));
    add_notes(root, report);
    if (full && with_profile)
        add_process(root, &diagnosis->facts);
}
