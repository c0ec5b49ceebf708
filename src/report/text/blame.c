/* The suspects as text: the best in full, and the others briefly. */
#include "report/text/page.h"

#include "analyze/blame/reruns.h"
#include "analyze/common/frames.h"
#include "report/common/wording.h"
#include "support/demangle.h"
#include "support/units.h"
#include "trace/lookup.h"

#include <string.h>

enum {
    MAX_SUSPECTS = 6,
    MAX_BACKGROUND_FINDINGS = 2,
};

static const struct trace_signature *call_of(const struct trace_dictionary *dictionary,
                                             const struct suspect *suspect)
{
    return trace_signature(dictionary, suspect->operation->signature);
}

static void print_finding(const struct page *page, size_t indent,
                          const struct trace_dictionary *dictionary, const struct finding *finding)
{
    struct printer *out = page->out;
    bool accuses = finding_accuses(finding->kind);
    print_padding(out, indent);
    if (accuses)
        print_styled(out, STYLE_WARNING, "%s%s: ", finding_kind_name(finding->kind),
                     finding->guess ? " (a guess)" : "");
    print_wrapped(out, indent + 2, "%s%s", finding->guess && !accuses ? "A guess: " : "",
                  finding->text);
    if (!accuses && !page->full)
        return;
    array_for_each(place, &finding->places) {
        uint32_t site = place->site;
        if (!site)
            continue;
        print_padding(out, indent + 2);
        print(out, "%s:", place->role);
        if (page->full) {
            print(out, "\n");
            print_stack(page, indent + 4, dictionary, site);
        } else {
            print(out, " ");
            print_padding(out, indent + 2 + strlen("allocated: "));
            print_place(page, dictionary, site);
        }
    }
}

static void print_findings(const struct page *page, size_t indent,
                           const struct trace_dictionary *dictionary, const struct suspect *suspect,
                           size_t max_background)
{
    size_t background = 0;
    array_for_each(finding, &suspect->findings) {
        if (finding_accuses(finding->kind) || background++ < max_background || page->full)
            print_finding(page, indent, dictionary, finding);
    }
}

static void print_evidence(const struct page *page, size_t indent, const struct suspect *suspect)
{
    if (!suspect->evidence.count)
        return;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    array_for_each(item, &suspect->evidence)
        buffer_printf(&text, "%s%s", text.size ? "; " : "", *item);
    print_padding(page->out, indent);
    print_wrapped(page->out, indent + 2, "evidence: %s", buffer_text(&text));
}

static void print_in_full(const struct page *page, size_t indent,
                          const struct trace_dictionary *dictionary, const struct suspect *suspect)
{
    struct printer *out = page->out;
    const char *symbol = trace_kernel(dictionary, suspect->signature->kernel)->name;
    if (page->full && symbol) {
        print_padding(out, indent);
        print(out, "%s\n", name_demangle(page->arena, symbol));
    }
    print_padding(out, indent);
    print_wrapped(out, indent + 2, "%s", suspect_details(dictionary, suspect, page->arena));
    if (suspect->node) {
        print_padding(out, indent);
        print(out, "captured at\n");
        print_stack(page, indent + 2, dictionary, suspect->signature->site);
        print_padding(out, indent);
        print(out, "replayed at\n");
    }
    print_stack(page, indent + (suspect->node ? 2 : 0), dictionary,
                call_of(dictionary, suspect)->site);
}

static void print_briefly(const struct page *page, size_t indent,
                          const struct trace_dictionary *dictionary, const struct suspect *suspect)
{
    print_compiled_lines(page, indent, dictionary, suspect->signature->site);
    print_padding(page->out, indent);
    if (suspect->node) {
        print(page->out, "captured at ");
        print_place(page, dictionary, suspect->signature->site);
        print_padding(page->out, indent);
        print(page->out, "replayed at ");
    }
    print_place(page, dictionary, call_of(dictionary, suspect)->site);
}

static void print_position(const struct page *page, const struct trace_dictionary *dictionary,
                           const struct suspect *suspect)
{
    print(page->out, " (");
    if (suspect->node)
        print(page->out, "node %s, replay %s, ", format_count(suspect->node->number).text,
              format_count(suspect->replay).text);
    else if (suspect->launch)
        print(page->out, "launch %s, ", format_count(suspect->launch).text);
    print(page->out, "stream %u)", trace_stream(dictionary, suspect->stream->stream)->number);
}

static void print_numbered(const struct page *page, const struct diagnosis *diagnosis, size_t first)
{
    const struct trace_dictionary *dictionary = &diagnosis->incident->dictionary;
    size_t count = diagnosis->blame.suspects.count, shown = page_limit(page, count, MAX_SUSPECTS);
    for (size_t i = first; i < shown; i++) {
        const struct suspect *suspect = &diagnosis->blame.suspects.items[i];
        bool whole = page->full || count == 1;
        print(page->out, "  %zu. ", i + 1);
        size_t indent = page->out->column;
        print_styled(page->out, STYLE_BOLD, "%s", suspect_name(dictionary, suspect, page->arena));
        if (!whole)
            print_position(page, dictionary, suspect);
        print(page->out, "\n");
        (whole ? print_in_full : print_briefly)(page, indent, dictionary, suspect);
        print_evidence(page, indent, suspect);
        if (whole || (i == 0 && rerun_matches(suspect->rerun, diagnosis->incident)))
            print_rerun(page, indent, diagnosis->incident, suspect->rerun);
        print_findings(page, indent, dictionary, suspect, diagnosis->verdict == VERDICT_HANG);
    }
    print_left_out(page, count, shown);
}

static void print_debug_hint(const struct page *page, const struct trace_dictionary *dictionary,
                             const struct suspect *suspect)
{
    const struct trace_frame *frame = site_user_frame(dictionary, suspect->signature->site);
    if (frame && frame->module && !frame->file)
        print_styled(page->out, STYLE_DIM,
                     "  (for lines, build with -g and read the trace where that build is)\n");
}

static void print_best(const struct page *page, const struct diagnosis *diagnosis)
{
    const struct trace_dictionary *dictionary = &diagnosis->incident->dictionary;
    const struct blame *blame = &diagnosis->blame;
    const struct suspect *best = &blame->suspects.items[0];
    print(page->out, "\n%s: ", suspect_title(diagnosis, page->arena));
    print_styled(page->out, STYLE_BOLD, "%s", suspect_name(dictionary, best, page->arena));
    print(page->out, "%s\n", occurrence_words(diagnosis, page->arena));
    print_in_full(page, 2, dictionary, best);
    print_debug_hint(page, dictionary, best);
    if (blame->confidence != CONFIDENCE_EXACT)
        print_evidence(page, 2, best);
    print_cause(page, diagnosis);
    if (best->findings.count) {
        print(page->out, "\n");
        print_findings(page, 0, dictionary, best, MAX_BACKGROUND_FINDINGS);
    }
    if (blame->confidence != CONFIDENCE_EXACT || page->full) {
        print(page->out, "\n");
        print_wrapped(page->out, 0, "%s", blame->why);
    }
    if (blame->suspects.count > 1) {
        print(page->out, "Other suspects:\n");
        print_numbered(page, diagnosis, 1);
    }
}

void print_blame(const struct page *page, const struct diagnosis *diagnosis)
{
    const struct blame *blame = &diagnosis->blame;
    size_t count = blame->suspects.count;
    if (count && blame->confidence >= CONFIDENCE_LIKELY) {
        print_best(page, diagnosis);
        return;
    }
    print_cause(page, diagnosis);
    if (count && blame->confidence == CONFIDENCE_RANGE)
        print_styled(page->out, STYLE_BOLD, "\n%s (range):", count > 1 ? "Suspects" : "Suspect");
    else
        print_styled(page->out, STYLE_BOLD, "\nNo operation can be blamed (none):");
    print_wrapped(page->out, 0, " %s", blame->why);
    print_numbered(page, diagnosis, 0);
}
