#include "analyze/common/frames.h"
#include "report/html/sections.h"
#include "report/words/names.h"
#include "trace/lookup.h"

enum {
    MAX_FRAMES = 128
};

static void write_frame(struct html *html, const struct trace_dictionary *dictionary,
                        const struct trace_frame *frame)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    const char *path = frame->file ? frame->file : trace_module(dictionary, frame->module)->path;
    html_markup(html, "<div class=\"frame\"><span title=\"");
    html_text(html, path, HTML_PROSE_LENGTH);
    html_markup(html, "\">");
    html_text(html, frame_title(dictionary, frame, &arena), HTML_NAME_LENGTH);
    html_markup(html, "</span>");
    html_element(html, "code", NULL, frame->source);
    html_markup(html, "</div>\n");
}

static void write_folded(struct html *html, const struct trace_dictionary *dictionary,
                         const uint32_t *ids, size_t count, const char *sort)
{
    if (!count)
        return;
    html_markup(html, "<details><summary>%zu %s frame%s</summary>\n", count, sort,
                count == 1 ? "" : "s");
    size_t left = count < MAX_FRAMES ? count : MAX_FRAMES;
    html_omission(html, count - left, "outer frame is", "outer frames are");
    for (; left && html_has_room(html); left--)
        write_frame(html, dictionary, trace_frame(dictionary, ids[left - 1]));
    html_omission(html, left, "frame is", "frames are");
    html_markup(html, "</details>\n");
}

/* Outermost first. The innermost `stubs` frames are never the user's. */
static void write_runs(struct html *html, const struct trace_dictionary *dictionary,
                       const trace_ids *ids, size_t stubs, const struct trace_frame *chosen)
{
    size_t end = ids->count < MAX_FRAMES ? ids->count : MAX_FRAMES; /* of what is not yet written */
    html_omission(html, ids->count - end, "outer frame is", "outer frames are");
    for (size_t i = end; i-- > stubs;) {
        const struct trace_frame *frame = trace_frame(dictionary, ids->items[i]);
        if (frame != chosen && !(html_has_room(html) && frame_is_users(dictionary, frame)))
            continue;
        write_folded(html, dictionary, ids->items + i + 1, end - i - 1, "library");
        write_frame(html, dictionary, frame);
        end = i;
    }
    write_folded(html, dictionary, ids->items, end, "library");
}

void html_stack(struct html *html, const struct trace_dictionary *dictionary, uint32_t id)
{
    const struct trace_site *site = trace_site(dictionary, id);
    if (!site->python.count && !site->native.count)
        return;
    const struct trace_frame *chosen = site_line_frame(dictionary, id);
    html_markup(html, "<div class=\"stack\">\n");
    write_runs(html, dictionary, &site->python, 0, chosen);
    if (!site->python.count || (chosen && chosen->module))
        write_runs(html, dictionary, &site->native, site_stub_depth(dictionary, id), chosen);
    else
        write_folded(html, dictionary, site->native.items, site->native.count, "native");
    html_markup(html, "</div>\n");
}
