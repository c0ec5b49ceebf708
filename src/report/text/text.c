#include "report/text/text.h"

#include "analyze/common/frames.h"
#include "support/demangle.h"
#include "support/units.h"
#include "trace/lookup.h"

#include <inttypes.h>
#include <string.h>

enum {
    SCREEN_LINES = 24,
    SOURCE_GAP = 4,
    LEAST_SOURCE = 24, /* characters; with less room a source line goes below its place */
};

static void draw_source(struct printer *out, const char *source, size_t indent, bool whole)
{
    source += strspn(source, " \t");
    size_t wanted = printed_width(source);
    if (!wanted)
        return;
    if (whole ||
        out->column + SOURCE_GAP + (wanted < LEAST_SOURCE ? wanted : LEAST_SOURCE) <= out->width)
        print_padding(out, out->column + SOURCE_GAP);
    else if (!print_break(out, indent))
        return;
    if (whole)
        print(out, "%s", source);
    else
        print_clipped(out, source);
}

static void draw_frame(struct printer *out, const struct trace_dictionary *dictionary,
                       const struct trace_frame *frame)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    enum style style = frame_is_users(dictionary, frame) ? STYLE_PLACE : STYLE_DIM;
    const char *module = trace_module(dictionary, frame->module)->path;
    const char *function =
        frame->module ? name_short_function(&arena, frame->function) : frame->function;
    if (frame_notebook_cell(frame, &arena))
        print_styled(out, style, "%s", frame_location(dictionary, frame, &arena));
    else if (frame->file)
        print_styled(out, style, "%s:%u", frame->file, frame->line);
    else
        print_styled(out, style, "%s+0x%" PRIx64, module ? basename(module) : "?", frame->address);
    if (function)
        print_styled(out, style, " in %s", function);
    if (frame->source)
        draw_source(out, frame->source, 0, true);
    print(out, "\n");
}

static void draw_frames(struct printer *out, size_t indent, const char *title,
                        const struct trace_dictionary *dictionary, const trace_ids *ids)
{
    if (!ids->count)
        return;
    print(out, "%*s%s\n", (int)indent, "", title);
    for (size_t i = ids->count; i--;) {
        print_padding(out, indent + 2);
        draw_frame(out, dictionary, trace_frame(dictionary, ids->items[i]));
    }
}

static void draw_line(struct printer *out, const struct block *block, size_t indent)
{
    if (!block->phrases.count)
        return;
    size_t hanging = indent + block->hanging;
    out->line_limit = block->height ? out->lines + block->height : 0;
    print_padding(out, indent);
    array_for_each(phrase, &block->phrases) {
        size_t end = out->column + (size_t)abs(phrase->width);
        if (phrase->width > 0 && printed_width(phrase->text) < (size_t)phrase->width)
            print_padding(out, end - printed_width(phrase->text));
        if (phrase->style == STYLE_SOURCE)
            draw_source(out, phrase->text, hanging, block->outline->full);
        else if (block->kind == BLOCK_COMMAND)
            print(out, "%s", phrase->text);
        else
            print_flowing(out, phrase->style, hanging, phrase->text);
        if (phrase->width)
            print_padding(out,
                          (end > out->column ? end : out->column) + (block->kind == BLOCK_ROW));
    }
    print(out, "\n");
    out->line_limit = 0;
}

/* The block, or what stands in for it, or NULL. */
static struct block *shown_form(const struct block *block)
{
    while (block && block->is_dropped)
        block = block->brief;
    return (struct block *)block;
}

static bool is_list(const struct block *block)
{
    return block->kind == BLOCK_LIST || block->kind == BLOCK_TABLE;
}

/* A list's own line is only a title for its items. */
static bool is_empty(const struct block *block)
{
    if (!block)
        return true;
    if (block->kind == BLOCK_STACK || (block->phrases.count && !is_list(block)))
        return false;
    block_for_each(child, block)
    {
        if (!is_empty(shown_form(child)))
            return false;
    }
    return true;
}

static size_t count_left_out(const struct block *block)
{
    size_t shown = 0;
    block_for_each(item, block) shown += shown_form(item) ? item->count : 0;
    return is_list(block) && block->count > shown ? block->count - shown : 0;
}

static void draw(struct printer *out, const struct block *block, size_t indent)
{
    if (is_empty(block))
        return;
    if (block->kind == BLOCK_SECTION && out->lines)
        print(out, "\n");
    draw_line(out, block, indent);
    if (block->kind == BLOCK_STACK) {
        const struct trace_site *site = trace_site(block->dictionary, block->site);
        draw_frames(out, indent, "Python:", block->dictionary, &site->python);
        draw_frames(out, indent, "Native:", block->dictionary, &site->native);
    }
    block_for_each(child, block) draw(out, shown_form(child), indent + block->indent);
    if (count_left_out(block))
        print_styled(out, STYLE_DIM, "  (%s more; --full lists all)\n",
                     format_count(count_left_out(block)).text);
}

void text_draw(struct printer *out, const struct block *root)
{
    draw(out, root, 0);
}

static void measure(struct block *block, size_t indent, size_t width)
{
    struct printer counter = {.width = width};
    draw_line(&counter, block, indent);
    block->height = counter.lines;
    block_for_each(child, block) measure(child, indent + block->indent, width);
    if (block->brief)
        measure(block->brief, indent, width);
}

/* What is shown at present: how long it is, and what would be given up next. */
struct survey {
    size_t lines;
    struct block *idlest;
    struct block *tallest;
};

static void look_over(struct survey *survey, struct block *block)
{
    if (is_empty(block))
        return;
    survey->lines += (block->kind == BLOCK_SECTION && survey->lines) + block->height +
                     (count_left_out(block) > 0);
    if (block->priority && (!survey->idlest || block->priority >= survey->idlest->priority))
        survey->idlest = block;
    if (block->kind != BLOCK_COMMAND &&
        block->height > (survey->tallest ? survey->tallest->height : 1))
        survey->tallest = block;
    block_for_each(child, block) look_over(survey, shown_form(child));
}

/* Drops blocks by priority, and if need be cuts the longest short. */
static void fit(struct block *root, size_t width, size_t most_lines)
{
    measure(root, 0, width);
    for (;;) {
        struct survey survey = {0};
        look_over(&survey, root);
        /* One sentence that fills a quarter of the screen must not push out all the others. */
        bool hogs = survey.tallest && survey.tallest->height > most_lines / 4;
        if (survey.lines <= most_lines || (!survey.idlest && !survey.tallest))
            return;
        if (survey.idlest && !hogs)
            survey.idlest->is_dropped = true;
        else if (survey.tallest->height > most_lines)
            survey.tallest->height = most_lines;
        else
            survey.tallest->height--;
    }
}

void text_report(struct printer *out, const struct report *report, bool full)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    struct block *root = BLOCK_ROOT(&arena, full);
    add_report(root, report, true);
    if (!full && report_is_urgent(report))
        fit(root, out->width, SCREEN_LINES);
    out->lines = 0;
    text_draw(out, root);
}
