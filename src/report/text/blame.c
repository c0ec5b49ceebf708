/* The suspects as text: the best in full, and the others briefly. */
#include "report/text/page.h"

#include "analyze/blame/reruns.h"
#include "analyze/common/frames.h"
#include "analyze/common/operators.h"
#include "analyze/values/suspicion.h"
#include "report/common/wording.h"
#include "support/demangle.h"
#include "support/units.h"
#include "trace/lookup.h"

#include <string.h>

enum {
    MAX_SUSPECTS = 6,
    MAX_BACKGROUND_FINDINGS = 2,
    MAX_ACCUSATIONS = 4,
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
    if ((!accuses && !page->full) || page->brevity >= BREVITY_SHORT_LISTS)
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
    size_t background = 0, accusations = 0;
    if (page->brevity >= (suspect_accusation(suspect) ? BREVITY_NO_REPEATS : BREVITY_NO_BACKGROUND))
        max_background = 0;
    array_for_each(finding, &suspect->findings) {
        bool shown = finding_accuses(finding->kind)
                         ? accusations++ < page_room(page, MAX_ACCUSATIONS)
                         : finding->kind != FINDING_SHARED_BUFFER && background++ < max_background;
        if (!shown && !page->full)
            continue;
        /* The origin belongs with the values above it. */
        if (!indent && finding == suspect->findings.items && finding->kind != FINDING_ORIGIN)
            print(page->out, "\n");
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

static bool is_replayed_where_captured(const struct page *page,
                                       const struct trace_dictionary *dictionary,
                                       const struct suspect *suspect)
{
    const char *captured = site_location(dictionary, suspect->signature->site, page->arena);
    const char *replayed =
        site_location(dictionary, call_of(dictionary, suspect)->site, page->arena);
    return captured && replayed && strcmp(captured, replayed) == 0;
}

static void print_briefly(const struct page *page, size_t indent,
                          const struct trace_dictionary *dictionary, const struct suspect *suspect)
{
    print_compiled_lines(page, indent, dictionary, suspect->signature->site);
    print_padding(page->out, indent);
    if (suspect->node && is_replayed_where_captured(page, dictionary, suspect)) {
        print(page->out, "captured and replayed at ");
    } else if (suspect->node) {
        print(page->out, "captured at ");
        print_place(page, dictionary, suspect->signature->site);
        print_padding(page->out, indent);
        print(page->out, "replayed at ");
    }
    print_place(page, dictionary, call_of(dictionary, suspect)->site);
}

/*
 * The user did not choose the grid of a framework's kernel. Its launch number and stream matter
 * beside other work: other suspects, or that of an accusation.
 */
static bool shows_details(const struct page *page, const struct diagnosis *diagnosis,
                          const struct suspect *suspect)
{
    if (page->full || suspect->node ||
        !launch_is_vendors(&diagnosis->incident->dictionary, suspect->signature))
        return page->brevity < BREVITY_NO_BACKGROUND;
    bool stands_alone = diagnosis->verdict == VERDICT_FAULT &&
                        diagnosis->blame.suspects.count == 1 && !suspect_accusation(suspect);
    return !stands_alone && page->brevity < BREVITY_NO_REPEATS;
}

static void print_in_full(const struct page *page, size_t indent, const struct diagnosis *diagnosis,
                          const struct suspect *suspect)
{
    const struct trace_dictionary *dictionary = &diagnosis->incident->dictionary;
    struct printer *out = page->out;
    const char *symbol = trace_kernel(dictionary, suspect->signature->kernel)->name;
    if (page->full && symbol) {
        print_padding(out, indent);
        print(out, "%s\n", name_demangle(page->arena, symbol));
    }
    if (shows_details(page, diagnosis, suspect)) {
        print_padding(out, indent);
        print_wrapped(out, indent + 2, "%s", suspect_details(dictionary, suspect, page->arena));
    }
    if (suspect->node && page->brevity) {
        print_briefly(page, indent, dictionary, suspect);
        return;
    }
    struct page below = *page;
    below.operator_is_named = suspect->signature->kind == GTRACE_KIND_LAUNCH &&
                              site_operator_name(dictionary, suspect->signature->site, page->arena);
    page = &below;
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

static bool has_same_evidence(const struct suspect *a, const struct suspect *b)
{
    for (size_t i = 0; i < a->evidence.count && a->evidence.count == b->evidence.count; i++) {
        if (strcmp(a->evidence.items[i], b->evidence.items[i]) != 0)
            return false;
    }
    return a->evidence.count == b->evidence.count;
}

/* They differ only in their launch number, as far as a brief entry shows. */
static bool are_alike(const struct trace_dictionary *dictionary, const struct suspect *a,
                      const struct suspect *b)
{
    return a->launch && b->launch && a->node == b->node && a->stream == b->stream &&
           a->signature->kind == b->signature->kind &&
           a->signature->kernel == b->signature->kernel &&
           a->signature->site == b->signature->site &&
           call_of(dictionary, a)->site == call_of(dictionary, b)->site && !suspect_accusation(a) &&
           !suspect_accusation(b) && has_same_evidence(a, b);
}

/* Suspects that share an entry. */
struct suspect_entry {
    const struct suspect *first;
    size_t count;
    uint64_t lowest_launch;
    uint64_t highest_launch;
};

static void print_position(const struct page *page, const struct trace_dictionary *dictionary,
                           const struct suspect_entry *entry)
{
    const struct suspect *suspect = entry->first;
    print(page->out, " (");
    if (suspect->node)
        print(page->out, "node %s, ", format_count(suspect->node->number).text);
    if (entry->count > 1)
        print(page->out, "%s launches from %s to %s, ", format_count(entry->count).text,
              format_count(entry->lowest_launch).text, format_count(entry->highest_launch).text);
    else if (suspect->node)
        print(page->out, "replay %s, ", format_count(suspect->replay).text);
    else if (suspect->launch)
        print(page->out, "launch %s, ", format_count(suspect->launch).text);
    print(page->out, "stream %u)", trace_stream(dictionary, suspect->stream->stream)->number);
}

static bool has_answer(const struct trace_rerun *rerun, const struct trace_incident *incident)
{
    const struct trace_values *guilty = rerun ? values_most_guilty(rerun, incident->error) : NULL;
    return rerun_matches(rerun, incident) || (guilty && guilty->outlier_count);
}

static void print_entry(const struct page *page, const struct diagnosis *diagnosis, size_t number,
                        const struct suspect_entry *entry)
{
    const struct trace_dictionary *dictionary = &diagnosis->incident->dictionary;
    const struct suspect *suspect = entry->first;
    bool whole = page->full || diagnosis->blame.suspects.count == 1;
    bool is_first = suspect == diagnosis->blame.suspects.items;
    print(page->out, "  %zu. ", number);
    size_t indent = page->out->column;
    print_styled(page->out, STYLE_BOLD, "%s", suspect_name(dictionary, suspect, page->arena));
    if (!whole)
        print_position(page, dictionary, entry);
    if (!whole && page->brevity >= BREVITY_ONE_LINERS) {
        const char *place = site_source_location(dictionary, suspect->signature->site, page->arena);
        print_styled(page->out, STYLE_PLACE, "%s%s\n", place ? " at " : "", place ? place : "");
        if (!is_first && (!suspect_accusation(suspect) || page->brevity >= BREVITY_SHORT_LISTS))
            return;
    } else {
        print(page->out, "\n");
        if (whole)
            print_in_full(page, indent, diagnosis, suspect);
        else
            print_briefly(page, indent, dictionary, suspect);
    }
    print_evidence(page, indent, suspect);
    if (whole || (is_first && has_answer(suspect->rerun, diagnosis->incident)))
        print_rerun(page, indent, diagnosis->incident, suspect->rerun);
    print_findings(page, indent, dictionary, suspect, diagnosis->verdict == VERDICT_HANG);
}

static void add_to_entry(struct suspect_entry *entry, const struct suspect *suspect)
{
    if (!entry->count++)
        *entry = (struct suspect_entry){suspect, 1, suspect->launch, suspect->launch};
    if (suspect->launch < entry->lowest_launch)
        entry->lowest_launch = suspect->launch;
    if (suspect->launch > entry->highest_launch)
        entry->highest_launch = suspect->launch;
}

static void print_numbered(const struct page *page, const struct diagnosis *diagnosis, size_t first)
{
    const struct suspect *suspects = diagnosis->blame.suspects.items;
    size_t count = diagnosis->blame.suspects.count, shown = first;
    size_t room = page_limit(page, count - first, MAX_SUSPECTS - first);
    struct suspect_entry *entries = arena_alloc(page->arena, room + 1, sizeof(*entries));
    for (size_t i = first; entries && i < count; i++) {
        size_t slot = page->full ? i - first : 0;
        while (slot < room && entries[slot].count &&
               !are_alike(&diagnosis->incident->dictionary, entries[slot].first, &suspects[i]))
            slot++;
        add_to_entry(&entries[slot], &suspects[i]);
    }
    for (size_t slot = 0; entries && slot < room && entries[slot].count; slot++) {
        print_entry(page, diagnosis, first + slot + 1, &entries[slot]);
        shown += entries[slot].count;
    }
    print_left_out(page, count, shown);
}

static void print_debug_hint(const struct page *page, const struct trace_dictionary *dictionary,
                             const struct suspect *suspect)
{
    const struct trace_frame *frame = site_user_frame(dictionary, suspect->signature->site);
    if (frame && frame->module && !frame->file && page->brevity < BREVITY_SHORT_LISTS)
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
    print_in_full(page, 2, diagnosis, best);
    print_debug_hint(page, dictionary, best);
    if (blame->confidence != CONFIDENCE_EXACT && page->brevity < BREVITY_NO_GAPS)
        print_evidence(page, 2, best);
    print_cause(page, diagnosis);
    print_findings(page, 0, dictionary, best, MAX_BACKGROUND_FINDINGS);
    if (blame->confidence != CONFIDENCE_EXACT || page->full) {
        print(page->out, "\n");
        print_wrapped(page->out, 0, "%s", blame->why);
    }
    if (blame->suspects.count > 1 && page->brevity >= BREVITY_NO_UNLIKELY_SUSPECTS) {
        print_left_out(page, blame->suspects.count, 1);
    } else if (blame->suspects.count > 1) {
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
