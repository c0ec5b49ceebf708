#include "record/stack/compiled.h"

#include <string.h>

enum {
    MAX_SOURCES = 16,
    MAX_OPERATOR_TEXT = 200,
};

static void drop_frames(struct compiled *compiled)
{
    frames_release(compiled->frames.frames, compiled->frames.count);
    compiled->frames.count = 0;
}

void compiled_deinit(struct compiled *compiled)
{
    drop_frames(compiled);
    site_release(compiled->source);
    buffer_deinit(&compiled->operators);
    compiled->source = NULL;
    compiled->source_count = 0;
}

void compiled_add_operator(struct compiled *compiled, const char *name, size_t length)
{
    struct buffer *list = &compiled->operators;
    for (const char *at = buffer_text(list); *at;) {
        size_t own = strcspn(at, ",");
        if (own == length && memcmp(at, name, length) == 0)
            return;
        at += own + strspn(at + own, ", ");
    }
    if (length && list->size + length <= MAX_OPERATOR_TEXT)
        buffer_printf(list, "%s%.*s", list->size ? ", " : "", (int)length, name);
}

void compiled_add_frame(struct compiled *compiled, const char *path, uint32_t line,
                        const char *function)
{
    struct frame_list *list = &compiled->frames;
    if (list->count == MAX_PYTHON_DEPTH || !frame_list_add_line(list, path, line, function))
        return;
    struct frame *innermost = list->frames[list->count - 1];
    /* XLA repeats a line for each transformation that was applied there. */
    if (list->count > 1 && list->frames[0] == innermost) {
        frames_release(&list->frames[--list->count], 1);
        return;
    }
    memmove(list->frames + 1, list->frames, (list->count - 1) * sizeof(*list->frames));
    list->frames[0] = innermost;
}

static bool has_stack(const struct compiled *compiled)
{
    const struct frame_list *list = &compiled->frames;
    for (const struct site *site = compiled->source; site; site = site->source) {
        if (site->depth == list->count &&
            memcmp(site->frames, list->frames, list->count * sizeof(*list->frames)) == 0)
            return true;
    }
    return false;
}

void compiled_end_stack(struct compiled *compiled)
{
    struct site *site = NULL;
    if (compiled->frames.count && compiled->source_count < MAX_SOURCES && !has_stack(compiled))
        site =
            site_table_intern(&compiled->frames, (struct site_links){.source = compiled->source});
    drop_frames(compiled);
    if (!site)
        return;
    site_release(compiled->source);
    compiled->source = site;
    compiled->source_count++;
}
