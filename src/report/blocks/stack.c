/* Where a call was made, outermost frame first, as Python shows it. */
#include "report/blocks/parts.h"

#include "analyze/common/frames.h"
#include "analyze/common/operators.h"
#include "report/words/names.h"
#include "support/units.h"
#include "trace/lookup.h"

enum {
    MAX_FRAMES = 5,
    WIDEST_TITLE = 44,
};

void append_place(struct block *line, const struct trace_dictionary *dictionary, uint32_t site)
{
    const struct trace_frame *frame = site_line_frame(dictionary, site);
    block_append(line, STYLE_PLACE, "%s", site_title(dictionary, site, line->outline->arena));
    if (frame && frame->source)
        block_append(line, STYLE_SOURCE, "%s", frame->source);
}

static void add_users_frames(struct block *parent, const struct trace_dictionary *dictionary,
                             uint32_t site)
{
    struct arena *arena = parent->outline->arena;
    frame_refs frames = shown_frames(dictionary, site, arena);
    const struct trace_frame *chosen = site_line_frame(dictionary, site);
    size_t first = frames.count > MAX_FRAMES ? frames.count - MAX_FRAMES : 0, width = 0;
    for (size_t i = first; i < frames.count; i++) {
        size_t own = printed_width(frame_title(dictionary, frames.items[i], arena));
        width = own > width && own <= WIDEST_TITLE ? own : width;
    }
    if (first)
        block_append(block_add(parent, BLOCK_TEXT, PRIORITY_DETAIL), STYLE_DIM, "(%s)",
                     format_quantity(first, "outer frame", "outer frames").text);
    if (!frames.count)
        block_append(block_add(parent, BLOCK_TEXT, PRIORITY_ESSENTIAL), STYLE_DIM, "%s",
                     site_title(dictionary, site, arena));
    for (size_t i = first; i < frames.count; i++) {
        const struct trace_frame *frame = frames.items[i];
        size_t inside = frames.count - 1 - i;
        /* Outer frames go before inner ones, so that what stays has no hole. */
        enum priority priority = frame == chosen || !inside   ? PRIORITY_ESSENTIAL
                                 : inside < PRIORITY_UNLIKELY ? (enum priority)inside
                                                              : PRIORITY_UNLIKELY;
        struct block *line = block_add(parent, BLOCK_TEXT, priority);
        const char *title = frame_title(dictionary, frame, arena);
        (void)array_append(arena, &line->phrases,
                           (struct phrase){title, STYLE_PLACE, frame->source ? -(int)width : 0});
        if (frame->source)
            block_append(line, STYLE_SOURCE, "%s", frame->source);
    }
}

static void add_frames(struct block *parent, const struct trace_dictionary *dictionary,
                       uint32_t site)
{
    const struct trace_site *stacks = trace_site(dictionary, site);
    if (!parent->outline->full || (!stacks->python.count && !stacks->native.count)) {
        add_users_frames(parent, dictionary, site);
        return;
    }
    struct block *stack = block_add(parent, BLOCK_STACK, PRIORITY_ESSENTIAL);
    stack->dictionary = dictionary;
    stack->site = site;
}

static void add_operator(struct block *parent, const char *function, const char *node)
{
    if (!function && !node)
        return;
    struct block *line = block_add(parent, BLOCK_TEXT, PRIORITY_BACKGROUND);
    if (node) {
        block_append(line, STYLE_PLAIN, "in autograd node ");
        block_append(line, STYLE_BOLD, "%s", node);
    }
    if (function)
        block_append(line, STYLE_PLAIN, "%sin %s", node ? ", " : "", function);
}

static void add_lender(struct block *parent, const struct trace_site *site)
{
    if (!site->lender_tid)
        return;
    bool is_doubtful = site->lender_count > 1;
    block_append(block_add(parent, BLOCK_TEXT, is_doubtful ? PRIORITY_ESSENTIAL : PRIORITY_DETAIL),
                 STYLE_DIM, "(Python stack borrowed from thread %u, %s)", site->lender_tid,
                 is_doubtful ? words_format(parent->outline->arena,
                                            "one of %u that were waiting: it may be another's",
                                            site->lender_count)
                             : "which was waiting for this one");
}

static void append_compiled_lines(struct block *line, const struct trace_dictionary *dictionary,
                                  uint32_t site)
{
    struct site_sources lines = site_source_lines(dictionary, site);
    block_append(line, STYLE_PLAIN, "compiled from ");
    if (lines.count == 1)
        append_place(line, dictionary, lines.sites[0]);
    else
        block_append(line, STYLE_PLACE, "%s",
                     site_source_location(dictionary, site, line->outline->arena));
}

void add_compiled_lines(struct block *parent, const struct trace_dictionary *dictionary,
                        uint32_t site)
{
    if (site_compiled_from(dictionary, site).count)
        append_compiled_lines(block_add(parent, BLOCK_TEXT, PRIORITY_ESSENTIAL), dictionary, site);
}

static void add_compiled(struct block *parent, const struct trace_dictionary *dictionary,
                         uint32_t site)
{
    bool full = parent->outline->full;
    struct site_sources sources = site_compiled_from(dictionary, site);
    if (site_lacks_provenance(dictionary, site))
        block_append(block_add(parent, BLOCK_TEXT, PRIORITY_USEFUL), STYLE_DIM, "(%s)",
                     PROVENANCE_HINT);
    if (!sources.count)
        return;
    if (!full)
        sources = site_source_lines(dictionary, site);
    struct block *origin = block_text(
        parent, sources.count > 1 ? PRIORITY_LONG_LIST : PRIORITY_DETAIL, "compiled from");
    for (size_t i = 0; i < sources.count; i++) {
        if (full || sources.count == 1)
            add_frames(origin, dictionary, sources.sites[i]);
        else
            append_place(block_add(origin, BLOCK_TEXT, PRIORITY_ESSENTIAL), dictionary,
                         sources.sites[i]);
    }
    append_compiled_lines(block_brief(origin, BLOCK_TEXT, PRIORITY_ESSENTIAL), dictionary, site);
}

static void add_whole_site(struct block *parent, const struct trace_dictionary *dictionary,
                           uint32_t site, const char *function)
{
    add_frames(parent, dictionary, site);
    add_operator(parent, function, site_autograd_node(dictionary, site, parent->outline->arena));
    add_lender(parent, trace_site(dictionary, site));
    uint32_t forward = site_forward(dictionary, site);
    if (forward) {
        struct block *origin = block_text(parent, PRIORITY_DETAIL, "the backward of");
        add_frames(origin, dictionary, forward);
        struct block *brief = block_brief(origin, BLOCK_TEXT, PRIORITY_ESSENTIAL);
        block_append(brief, STYLE_PLAIN, "the backward of ");
        append_place(brief, dictionary, forward);
    }
    add_compiled(parent, dictionary, site);
}

void add_stack(struct block *parent, const struct trace_dictionary *dictionary, uint32_t site)
{
    add_whole_site(parent, dictionary, site,
                   site_operator(dictionary, site, parent->outline->arena));
}

void add_defining_line(struct block *parent, const struct trace_dictionary *dictionary,
                       uint32_t site)
{
    uint32_t source = site_source(dictionary, site);
    if (parent->outline->full)
        add_stack(parent, dictionary, site);
    else if (site_compiled_from(dictionary, site).count)
        add_compiled_lines(parent, dictionary, site);
    else
        append_place(
            block_text(parent, PRIORITY_ESSENTIAL, "%s", source == site ? "" : "the backward of "),
            dictionary, source);
}

void add_operator_stack(struct block *parent, const struct trace_dictionary *dictionary,
                        uint32_t site)
{
    if (parent->outline->full)
        add_stack(parent, dictionary, site);
    else
        add_whole_site(parent, dictionary, site, NULL);
}
