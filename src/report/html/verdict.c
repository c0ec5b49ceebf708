#include "analyze/common/frames.h"
#include "analyze/common/operators.h"
#include "analyze/common/words.h"
#include "analyze/diagnosis/postmortem.h"
#include "analyze/values/describe.h"
#include "analyze/values/suspicion.h"
#include "report/common/wording.h"
#include "report/html/sections.h"
#include "support/demangle.h"
#include "support/units.h"
#include "trace/lookup.h"

#include <string.h>

enum {
    MAX_SUSPECTS = 12,
    MAX_HOLDERS = 8,
    MAX_ERRORS = 5,
    CONCLUSION_BYTES = 200 * 1000,
};

static void write_header(struct html *html, const struct diagnosis *diagnosis)
{
    const char *verdict = verdict_name(diagnosis->verdict);
    bool is_error = rejection_is_headline(diagnosis);
    html_markup(html, "<header><span class=\"badge %s\">%s</span>", is_error ? "fault" : verdict,
                is_error ? "error" : verdict);
    html_element(html, "h1", NULL, diagnosis->headline);
    if (diagnosis->device)
        html_element(
            html, "p", "quiet",
            words_format(&html->arena, "on %s", device_title(diagnosis->device, &html->arena)));
    html_markup(html, "</header>\n");
}

static void write_operator(struct html *html, const struct trace_dictionary *dictionary,
                           uint32_t site)
{
    const char *names[] = {
        site_autograd_node(dictionary, site, &html->arena),
        site_operator(dictionary, site, &html->arena),
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (names[i])
            html_element(html, "p", "quiet", words_format(&html->arena, "in %s", names[i]));
    }
}

static void write_sentence(struct html *html, const char *class_name, const char *label,
                           const char *text)
{
    if (!text || !html_has_room(html))
        return;
    html_markup(html, "<p class=\"%s\">", class_name);
    if (label)
        html_markup(html, "<b>%s:</b> ", label);
    html_text(html, text, HTML_PROSE_LENGTH);
    html_markup(html, "</p>\n");
}

static void write_finding(struct html *html, const struct trace_dictionary *dictionary,
                          const struct finding *finding)
{
    bool accuses = finding_accuses(finding->kind);
    const char *label = words_format(&html->arena, "%s%s", finding_kind_name(finding->kind),
                                     finding->guess ? " (a guess)" : "");
    write_sentence(html, accuses ? "finding" : "plain", label, finding->text);
    array_for_each(place, &finding->places) {
        uint32_t site = place->site;
        if (accuses && site && html_has_room(html)) {
            html_element(html, "h4", NULL, words_capital(&html->arena, place->role));
            html_stack(html, dictionary, site);
        }
    }
}

static void write_compiled(struct html *html, const struct trace_dictionary *dictionary,
                           uint32_t site)
{
    if (site_lacks_provenance(dictionary, site))
        html_element(html, "p", "quiet", words_capital(&html->arena, PROVENANCE_HINT "."));
    if (!site_compiled_from(dictionary, site).count)
        return;
    html_markup(html, "<h4>Compiled from</h4>");
    struct site_sources lines = site_source_lines(dictionary, site);
    for (size_t i = 0; i < lines.count && html_has_room(html); i++)
        html_stack(html, dictionary, lines.sites[i]);
}

static void write_frames(struct html *html, const struct trace_instruction *instruction)
{
    for (size_t i = instruction->frames.count; i-- > 0;) {
        const struct trace_frame *frame = &instruction->frames.items[i];
        write_sentence(html, "plain", NULL,
                       words_format(&html->arena, "%s%s%s", device_frame_title(frame, &html->arena),
                                    frame->source ? ": " : "", frame->source ? frame->source : ""));
    }
}

static void write_rerun(struct html *html, const struct trace_incident *incident,
                        const struct trace_rerun *rerun)
{
    struct arena *arena = &html->arena;
    const struct trace_values *guilty = values_most_guilty(rerun, incident->error);
    array_for_each(values, &rerun->values)
        write_sentence(html, values == guilty ? "finding" : "quiet", NULL,
                       values_sentence(values, arena));
    write_sentence(html, "plain", NULL, rerun_sentence(rerun, incident, arena));
    write_sentence(html, "plain", NULL, instruction_sentence(&rerun->instruction, arena));
    write_frames(html, &rerun->instruction);
}

static void write_suspect(struct html *html, const struct diagnosis *diagnosis,
                          const struct suspect *suspect)
{
    const struct trace_incident *incident = diagnosis->incident;
    bool is_first = suspect == diagnosis->blame.suspects.items;
    const struct trace_dictionary *dictionary = &incident->dictionary;
    html_markup(html, "<article class=\"suspect\">");
    html_element(html, "h3", "name",
                 words_format(&html->arena, "%s%s", suspect_name(dictionary, suspect, &html->arena),
                              is_first ? occurrence_words(diagnosis, &html->arena) : ""));
    html_element(html, "p", "quiet", suspect_details(dictionary, suspect, &html->arena));
    if (suspect->node) {
        html_markup(html, "<h4>Captured at</h4>");
        html_stack(html, dictionary, suspect->signature->site);
        html_markup(html, "<h4>Replayed at</h4>");
    }
    html_stack(html, dictionary, trace_signature(dictionary, suspect->operation->signature)->site);
    write_operator(html, dictionary, suspect->signature->site);
    uint32_t forward = site_forward(dictionary, suspect->signature->site);
    if (forward) {
        html_markup(html, "<h4>The backward of</h4>");
        html_stack(html, dictionary, forward);
    }
    write_compiled(html, dictionary, suspect->signature->site);
    if (suspect->rerun)
        write_rerun(html, incident, suspect->rerun);
    array_for_each(finding, &suspect->findings)
        write_finding(html, dictionary, finding);
    array_for_each(evidence, &suspect->evidence)
        write_sentence(html, "plain", "Evidence", *evidence);

    const char *kernel = trace_kernel(dictionary, suspect->signature->kernel)->name;
    if (kernel) {
        html_markup(html, "<details><summary>Full name</summary>");
        html_element(html, "pre", NULL, name_demangle(&html->arena, kernel));
        html_markup(html, "</details>");
    }
    html_markup(html, "</article>\n");
}

static void write_suspects(struct html *html, const struct diagnosis *diagnosis)
{
    const struct blame *blame = &diagnosis->blame;
    const char *title =
        blame->confidence >= CONFIDENCE_LIKELY
            ? suspect_title(diagnosis, &html->arena)
            : words_format(&html->arena, "Suspects (%s)", confidence_name(blame->confidence));
    html_markup(html, "<section id=\"suspects\">");
    html_element(html, "h2", NULL, title);
    write_sentence(html, "quiet", NULL, blame->why);
    write_sentence(html, "finding", NULL, diagnosis->access);
    write_frames(html, &diagnosis->incident->postmortem.instruction);
    size_t shown = 0;
    for (; shown < blame->suspects.count && shown < MAX_SUSPECTS && html_has_room(html); shown++) {
        if (shown == 1 && blame->confidence >= CONFIDENCE_LIKELY)
            html_markup(html, "<h2>Other suspects</h2>");
        write_suspect(html, diagnosis, &blame->suspects.items[shown]);
    }
    html_omission(html, blame->suspects.count - shown, "more suspect is", "more suspects are");
    html_markup(html, "</section>\n");
}

static void write_site_section(struct html *html, const char *title, const char *sentence,
                               const struct trace_dictionary *dictionary, uint32_t site)
{
    html_markup(html, "<section><h2>%s</h2>", title);
    html_element(html, "p", NULL, sentence);
    html_stack(html, dictionary, site);
    html_markup(html, "</section>\n");
}

static void write_cause(struct html *html, const struct diagnosis *diagnosis)
{
    if (diagnosis->verdict != VERDICT_CRASH) {
        write_sentence(html, "finding", NULL, assertion_words(diagnosis, &html->arena));
        write_sentence(html, "plain", NULL, diagnosis->postmortem_remark);
        write_suspects(html, diagnosis);
        return;
    }
    const struct trace_incident *incident = diagnosis->incident;
    const char *thread = words_thread(&html->arena, &incident->dictionary, incident->signal_thread);
    write_site_section(html, "Where it crashed", words_format(&html->arena, "In %s.", thread),
                       &incident->dictionary, incident->signal_site);
}

static void write_rejection(struct html *html, const struct diagnosis *diagnosis)
{
    const struct rejection *rejection = &diagnosis->rejection;
    const struct trace_dictionary *dictionary = &diagnosis->facts.summary->dictionary;
    write_site_section(html, "The call that failed", rejection->call, dictionary,
                       trace_signature(dictionary, rejection->detail.signature)->site);
    write_sentence(html, "finding", "The driver says", rejection->explanation);
    write_sentence(html, "finding", NULL, rejection->cause);
    if (!rejection->detail.capture)
        return;
    const struct trace_signature *capture = trace_signature(dictionary, rejection->detail.capture);
    const char *thread = words_thread(&html->arena, dictionary, capture->thread);
    write_site_section(html, "Where the capture began",
                       words_format(&html->arena, "In %s.", thread), dictionary, capture->site);
}

static void write_holders(struct html *html, const struct summary *summary)
{
    html_markup(html, "<table><tr><th>held</th><th>allocations</th><th>line</th></tr>\n");
    for (size_t i = 0; i < summary->refusal.holders.count && i < MAX_HOLDERS; i++) {
        const struct memory_holder *holder = &summary->refusal.holders.items[i];
        html_markup(html, "<tr><td>%s</td><td>%s</td><td>", format_bytes(holder->bytes).text,
                    format_count(holder->count).text);
        html_text(html,
                  holder->pool ? pool_title(holder, &html->arena)
                               : site_title(&summary->dictionary, holder->site, &html->arena),
                  HTML_NAME_LENGTH);
        html_markup(html, "</td></tr>\n");
    }
    html_markup(html, "</table>\n");
}

/* The errors that a program can survive, the latest first. */
static void write_other_errors(struct html *html, const struct diagnosis *diagnosis)
{
    const struct summary *summary = diagnosis->facts.summary;
    const struct trace_dictionary *dictionary = &summary->dictionary;
    size_t count = 0;
    for (size_t i = summary->errors.count; i-- > 0;) {
        const struct trace_error_total *error = &summary->errors.items[i];
        const struct error_info *info = error_info(error->code);
        if (info->sticky || !error_is_other_news(summary, &diagnosis->rejection, error) ||
            count++ >= MAX_ERRORS)
            continue;
        const struct trace_signature *call = trace_signature(dictionary, error->signature);
        write_sentence(html, "plain", "Not a fault",
                       words_format(&html->arena, "%s failed %s%s: %s (CUDA error %u).",
                                    call->call ? call->call : "a call",
                                    words_counted(&html->arena, error->count, "time", "times"),
                                    site_at(&html->arena, dictionary, call->site), info->words,
                                    error->code));
    }
    html_omission(html, count > MAX_ERRORS ? count - MAX_ERRORS : 0, "more error is",
                  "more errors are");
}

static void write_remarks(struct html *html, const remark_list *remarks)
{
    array_for_each(remark, remarks) {
        write_sentence(html, remark->blames_hardware ? "finding" : "plain",
                       remark->guess ? "A guess" : NULL, remark->text);
    }
}

static void write_conclusions(struct html *html, const struct diagnosis *diagnosis)
{
    html_markup(html, "<section id=\"conclusions\">");
    write_sentence(html, "next", "Next", diagnosis->advice);
    write_remarks(html, &diagnosis->remarks);
    write_remarks(html, &diagnosis->hardware);
    write_sentence(html, "plain", NULL, diagnosis->memory_answer);
    if (diagnosis->out_of_memory == OUT_OF_MEMORY_YES)
        write_holders(html, diagnosis->facts.summary);
    write_other_errors(html, diagnosis);
    html_markup(html, "</section>\n");
}

static void write_job(struct html *html, const struct report *report)
{
    html_markup(html, "<section id=\"job\">");
    write_sentence(html, "note", "The job", report->job->headline);
    write_remarks(html, &report->job->remarks);
    write_sentence(html, "plain", NULL, report->job->cause_text);
    write_sentence(html, "quiet", "The rest of this page is about", report->path);
    html_markup(html, "</section>\n");
}

void html_verdict(struct html *html, const struct report *report)
{
    const struct diagnosis *diagnosis = report->diagnosis;
    if (report->job)
        write_job(html, report);
    write_header(html, diagnosis);
    if (diagnosis->incident)
        write_cause(html, diagnosis);
    html_allow(html, CONCLUSION_BYTES);
    if (diagnosis->rejection.kind)
        write_rejection(html, diagnosis);
    write_conclusions(html, diagnosis);
    if (diagnosis->incident && diagnosis->reported) {
        const struct trace_incident *incident = diagnosis->incident;
        write_site_section(
            html, "Where it was reported", diagnosis->reported, &incident->dictionary,
            trace_signature(&incident->dictionary, incident->reported_by.signature)->site);
    }
    /* A command that was cut short would do something else. */
    if (diagnosis->sanitizer_command && strlen(diagnosis->sanitizer_command) < HTML_PROSE_LENGTH) {
        html_markup(html, "<section><h2>To look closer</h2>");
        html_element(html, "pre", NULL, diagnosis->sanitizer_command);
        html_markup(html, "</section>\n");
    }
}
