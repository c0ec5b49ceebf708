/* The suspects: the best in full, and the others briefly. */
#include "report/blocks/parts.h"

#include "analyze/blame/reruns.h"
#include "analyze/common/frames.h"
#include "analyze/common/operators.h"
#include "report/words/blame.h"
#include "report/words/findings.h"
#include "report/words/names.h"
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

static void add_finding(struct block *parent, enum priority priority,
                        const struct trace_dictionary *dictionary, const struct finding *finding)
{
    bool accuses = finding_accuses(finding->kind), full = parent->outline->full;
    struct block *text = block_add(parent, BLOCK_TEXT, priority);
    if (accuses) {
        text->name = "finding";
        block_append(text, STYLE_WARNING, "%s%s: ", finding_kind_name(finding->kind),
                     finding->guess ? " (a guess)" : "");
    }
    block_append(text, STYLE_PLAIN, "%s%s", finding->guess && !accuses ? "A guess: " : "",
                 finding_words(finding, parent->outline->arena));
    array_for_each(place, &finding->places) {
        if (!place->site || (!accuses && !full))
            continue;
        struct block *line = block_add(text, BLOCK_TEXT, PRIORITY_LONG_LIST);
        const char *role =
            words_format(parent->outline->arena, "%s:", finding_role_name(place->role));
        if (full) {
            block_append(line, STYLE_PLAIN, "%s", role);
            add_stack(line, dictionary, place->site);
        } else {
            block_append(line, STYLE_PLAIN, "%-10s ", role);
            append_place(line, dictionary, place->site);
        }
    }
}

/* The origin of the guilty buffer belongs with its values, and so goes to a parent of its own. */
static void add_findings(struct block *parent, struct block *beside_values,
                         const struct trace_dictionary *dictionary, const struct suspect *suspect,
                         size_t max_background)
{
    size_t background = 0, accusations = 0;
    array_for_each(finding, &suspect->findings) {
        enum priority priority =
            suspect_accusation(suspect) ? PRIORITY_DETAIL : PRIORITY_BACKGROUND;
        bool shown;
        if (finding_accuses(finding->kind)) {
            priority = item_priority(accusations);
            shown = accusations++ < MAX_ACCUSATIONS;
        } else {
            shown = finding->kind != FINDING_SHARED_BUFFER && background++ < max_background;
        }
        bool follows_values = finding == suspect->findings.items && finding->kind == FINDING_ORIGIN;
        if (follows_values)
            parent = beside_values;
        if (shown || parent->outline->full)
            add_finding(parent, follows_values ? PRIORITY_USEFUL : priority, dictionary, finding);
    }
}

/* The first suspect's rerun has a sentence of its own, and so has the clue that puts it ahead. */
static bool is_said_elsewhere(const struct blame *blame, const struct suspect *suspect,
                              enum clue clue)
{
    return suspect == blame->suspects.items &&
           (clue == CLUE_FAILS_ALONE ||
            (blame->lead.kind == LEAD_STANDS_OUT && blame->lead.clue == clue));
}

static void add_evidence(struct block *parent, enum priority priority, const struct blame *blame,
                         const struct suspect *suspect)
{
    const char *text = "";
    array_for_each(clue, &suspect->evidence) {
        if (parent->outline->full || !is_said_elsewhere(blame, suspect, *clue))
            text = words_join(parent->outline->arena, text, "; ", clue_words(*clue));
    }
    if (*text)
        block_text(parent, priority, "evidence: %s", text);
}

static void add_places(struct block *parent, const struct trace_dictionary *dictionary,
                       const struct suspect *suspect)
{
    struct arena *arena = parent->outline->arena;
    uint32_t captured_site = suspect->signature->site, site = call_of(dictionary, suspect)->site;
    const char *captured = site_location(dictionary, captured_site, arena);
    const char *replayed = site_location(dictionary, site, arena);
    const char *lead = "";
    add_compiled_lines(parent, dictionary, captured_site);
    if (suspect->node && captured && replayed && strcmp(captured, replayed) == 0) {
        lead = "captured and replayed at ";
    } else if (suspect->node) {
        append_place(block_text(parent, PRIORITY_ESSENTIAL, "captured at "), dictionary,
                     captured_site);
        lead = "replayed at ";
    }
    append_place(block_text(parent, PRIORITY_ESSENTIAL, "%s", lead), dictionary, site);
}

/*
 * The user did not choose the grid of a framework's kernel. Its launch number and stream matter
 * beside other work: other suspects, or that of an accusation.
 */
static void add_details(struct block *parent, const struct diagnosis *diagnosis,
                        const struct suspect *suspect)
{
    const struct trace_dictionary *dictionary = &diagnosis->incident->dictionary;
    bool is_vendors = !parent->outline->full && !suspect->node &&
                      launch_is_vendors(dictionary, suspect->signature);
    bool stands_alone = diagnosis->verdict == VERDICT_FAULT &&
                        diagnosis->blame.suspects.count == 1 && !suspect_accusation(suspect);
    if (!is_vendors || !stands_alone)
        block_sentence(parent, is_vendors ? PRIORITY_DETAIL : PRIORITY_BACKGROUND, "quiet",
                       suspect_details(dictionary, suspect, parent->outline->arena));
}

static void add_in_full(struct block *parent, const struct diagnosis *diagnosis,
                        const struct suspect *suspect)
{
    struct arena *arena = parent->outline->arena;
    const struct trace_dictionary *dictionary = &diagnosis->incident->dictionary;
    const struct trace_signature *work = suspect->signature;
    const char *symbol = trace_kernel(dictionary, work->kernel)->name;
    if (parent->outline->full && symbol)
        block_append(block_add(parent, BLOCK_COMMAND, PRIORITY_DETAIL), STYLE_PLAIN, "%s",
                     name_demangle(arena, symbol));
    add_details(parent, diagnosis, suspect);
    void (*add)(struct block *, const struct trace_dictionary *, uint32_t) =
        work->kind == GTRACE_KIND_LAUNCH && site_operator_name(dictionary, work->site, arena)
            ? add_operator_stack
            : add_stack;
    if (suspect->node) {
        struct block *stacks = block_add(parent, BLOCK_GROUP, PRIORITY_DETAIL);
        add(block_text(stacks, PRIORITY_ESSENTIAL, "captured at"), dictionary, work->site);
        add_places(block_brief(stacks, BLOCK_GROUP, PRIORITY_ESSENTIAL), dictionary, suspect);
        parent = block_text(stacks, PRIORITY_ESSENTIAL, "replayed at");
    }
    add(parent, dictionary, call_of(dictionary, suspect)->site);
}

static bool has_same_evidence(const struct suspect *a, const struct suspect *b)
{
    for (size_t i = 0; i < a->evidence.count && a->evidence.count == b->evidence.count; i++) {
        if (a->evidence.items[i] != b->evidence.items[i])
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

static const char *position_words(const struct trace_dictionary *dictionary,
                                  const struct suspect_entry *entry, struct arena *arena)
{
    const struct suspect *suspect = entry->first;
    const char *node =
        suspect->node ? words_format(arena, "node %s, ", format_count(suspect->node->number).text)
                      : "";
    const char *launch = "";
    if (entry->count > 1)
        launch = words_format(arena, "%s launches from %s to %s, ", format_count(entry->count).text,
                              format_count(entry->lowest_launch).text,
                              format_count(entry->highest_launch).text);
    else if (suspect->node)
        launch = words_format(arena, "replay %s, ", format_count(suspect->replay).text);
    else if (suspect->launch)
        launch = words_format(arena, "launch %s, ", format_count(suspect->launch).text);
    return words_format(arena, " (%s%sstream %u)", node, launch,
                        trace_stream(dictionary, suspect->stream->stream)->number);
}

static bool has_answer(const struct suspect *suspect, const struct trace_incident *incident)
{
    const struct trace_values *guilty = suspect_guilty_values(suspect, incident);
    return rerun_matches(suspect->rerun, incident) || (guilty && guilty->outlier_count);
}

static void append_title(struct block *line, size_t number, const char *name, const char *position)
{
    block_append(line, STYLE_PLAIN, "%zu. ", number);
    block_append(line, STYLE_NAME, "%s", name);
    block_append(line, STYLE_PLAIN, "%s", position);
    line->indent = line->hanging = (size_t)snprintf(NULL, 0, "%zu. ", number);
}

static void add_entry(struct block *list, const struct diagnosis *diagnosis, size_t number,
                      const struct suspect_entry *entry)
{
    struct arena *arena = list->outline->arena;
    const struct trace_dictionary *dictionary = &diagnosis->incident->dictionary;
    const struct blame *blame = &diagnosis->blame;
    const struct suspect *suspect = entry->first;
    bool whole = list->outline->full || blame->suspects.count == 1, is_first = number == 1;
    struct block *item = block_add(
        list, BLOCK_GROUP, diagnosis->culprit ? PRIORITY_UNLIKELY : item_priority(number - 1));
    item->name = "suspect";
    item->count = entry->count;

    const char *name = suspect_name(dictionary, suspect, arena);
    const char *position = whole ? "" : position_words(dictionary, entry, arena);
    struct block *title = block_add(item, BLOCK_TEXT,
                                    whole      ? PRIORITY_ESSENTIAL
                                    : is_first ? PRIORITY_LONG_LIST
                                               : PRIORITY_DETAIL);
    append_title(title, number, name, position);
    if (whole) {
        add_in_full(title, diagnosis, suspect);
    } else {
        add_places(title, dictionary, suspect);
        struct block *brief = block_brief(title, BLOCK_TEXT, PRIORITY_ESSENTIAL);
        const char *place = site_source_location(dictionary, suspect->signature->site, arena);
        append_title(brief, number, name, position);
        if (place)
            block_append(brief, STYLE_PLACE, " at %s", place);
    }

    struct block *facts = block_indented(item, title->indent);
    if (!is_first)
        facts->priority = suspect_accusation(suspect) ? PRIORITY_LONG_LIST : PRIORITY_DETAIL;
    add_evidence(facts, PRIORITY_BACKGROUND, blame, suspect);
    if (whole || (is_first && has_answer(suspect, diagnosis->incident)))
        add_rerun(facts, diagnosis, suspect);
    add_findings(facts, facts, dictionary, suspect, diagnosis->verdict == VERDICT_HANG);
}

static void join_entry(struct suspect_entry *entry, const struct suspect *suspect)
{
    if (!entry->count++)
        *entry = (struct suspect_entry){suspect, 1, suspect->launch, suspect->launch};
    if (suspect->launch < entry->lowest_launch)
        entry->lowest_launch = suspect->launch;
    if (suspect->launch > entry->highest_launch)
        entry->highest_launch = suspect->launch;
}

static void add_numbered(struct block *list, const struct diagnosis *diagnosis, size_t first)
{
    const struct suspect *suspects = diagnosis->blame.suspects.items;
    size_t count = diagnosis->blame.suspects.count;
    list->count = count - first;
    size_t room = block_room(list, MAX_SUSPECTS - first);
    struct suspect_entry *entries = arena_alloc(list->outline->arena, room + 1, sizeof(*entries));
    for (size_t i = first; entries && i < count; i++) {
        size_t slot = list->outline->full ? i - first : 0;
        while (slot < room && entries[slot].count &&
               !are_alike(&diagnosis->incident->dictionary, entries[slot].first, &suspects[i]))
            slot++;
        join_entry(&entries[slot], &suspects[i]);
    }
    for (size_t slot = 0; entries && slot < room && entries[slot].count; slot++)
        add_entry(list, diagnosis, first + slot + 1, &entries[slot]);
}

static void add_culprit(struct block *root, const struct diagnosis *diagnosis)
{
    struct arena *arena = root->outline->arena;
    const struct trace_dictionary *dictionary = &diagnosis->incident->dictionary;
    const struct blame *blame = &diagnosis->blame;
    const struct suspect *culprit = diagnosis->culprit;
    struct block *title =
        block_add(block_section(root, "suspects"), BLOCK_HEADING, PRIORITY_ESSENTIAL);
    block_append(title, STYLE_PLAIN, "%s: ", suspect_title(diagnosis, arena));
    block_append(title, STYLE_NAME, "%s", suspect_name(dictionary, culprit, arena));
    block_append(title, STYLE_PLAIN, "%s", occurrence_words(diagnosis, arena));
    add_in_full(title, diagnosis, culprit);
    const struct trace_frame *frame = site_user_frame(dictionary, culprit->signature->site);
    if (frame && frame->module && !frame->file)
        block_append(block_add(title, BLOCK_TEXT, PRIORITY_LONG_LIST), STYLE_DIM,
                     "(for lines, build with -g and read the trace where that build is)");
    if (blame->confidence != CONFIDENCE_EXACT)
        add_evidence(title, PRIORITY_DETAIL, blame, culprit);

    struct block *cause = block_section(root, "cause");
    add_cause(cause, diagnosis);
    add_origin(root, diagnosis);
    /* What is known of the value's own way says more than who else had its buffer. */
    bool is_traced = diagnosis->origin && diagnosis->origin->kind;
    add_findings(block_section(root, "findings"), cause, dictionary, culprit,
                 is_traced ? 0 : MAX_BACKGROUND_FINDINGS);

    struct block *others = block_section(root, "others");
    if (blame->confidence != CONFIDENCE_EXACT || root->outline->full)
        block_sentence(others, PRIORITY_ESSENTIAL, NULL,
                       blame_words(blame, diagnosis->incident, arena));
    struct block *list = block_add(others, BLOCK_LIST, PRIORITY_ESSENTIAL);
    block_append(list, STYLE_PLAIN, "Other suspects:");
    add_numbered(list, diagnosis, 1);
    /* The sentence above has their number. */
    if (!root->outline->full)
        list->count = 0;
}

void add_blame(struct block *root, const struct diagnosis *diagnosis)
{
    const struct blame *blame = &diagnosis->blame;
    if (diagnosis->culprit) {
        add_culprit(root, diagnosis);
        return;
    }
    add_cause(block_section(root, "cause"), diagnosis);
    struct block *section = block_section(root, "suspects");
    struct block *title = block_add(section, BLOCK_TEXT, PRIORITY_ESSENTIAL);
    title->hanging = 0;
    if (blame->suspects.count && blame->confidence == CONFIDENCE_RANGE)
        block_append(title, STYLE_BOLD,
                     "%s (range):", blame->suspects.count > 1 ? "Suspects" : "Suspect");
    else
        block_append(title, STYLE_BOLD, "No operation can be blamed (none):");
    block_append(title, STYLE_PLAIN, " %s",
                 blame_words(blame, diagnosis->incident, root->outline->arena));
    add_numbered(block_add(section, BLOCK_LIST, PRIORITY_ESSENTIAL), diagnosis, 0);
}
