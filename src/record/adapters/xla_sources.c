/*
 * Locations are a frame a line, outermost first, with a dash for each level:
 *
 *     - /home/a/model.py:8:12[step]
 *     -- /home/a/model.py:3:8[Block.__call__] layer/tanh
 *
 * An innermost frame ends with its operation's name, less the part that is in the title.
 */
#include "record/adapters/xla_sources.h"

#include "analyze/common/names.h"
#include "support/array.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

struct xla_frame {
    size_t level; /* 0 for a common frame */
    const char *file;
    uint32_t line;
    const char *function;
    const char *operation;
};

typedef ARRAY(struct xla_frame) xla_frames;

static char *unescape(char *text)
{
    char *out = text;
    for (const char *at = text; *at; at++) {
        bool is_escape = name_starts_with_any(at, "&lt;|&gt;");
        *out++ = (char)(!is_escape ? *at : at[1] == 'l' ? '<' : '>');
        at += is_escape ? strlen("lt;") : 0;
    }
    *out = '\0';
    return text;
}

/* A path may hold anything, so the position is the first that is followed by a function. */
static bool read_frame(char *text, struct xla_frame *frame)
{
    frame->level = strspn(text, "-");
    text += frame->level + (frame->level && text[frame->level]);
    for (char *colon = text; (colon = strchr(colon, ':')); colon++) {
        char *open = colon + strspn(colon, ":0123456789"), *close = strchr(open, ']');
        if (!isdigit((unsigned char)colon[1]) || *open != '[' || !close)
            continue;
        frame->line = (uint32_t)strtoul(colon + 1, NULL, 10);
        frame->operation = close + 1 + (close[1] == ' ');
        *colon = *close = '\0';
        const char *dot = strrchr(unescape(open + 1), '.');
        frame->function = dot ? dot + 1 : open + 1;
        frame->file = unescape(text);
        return true;
    }
    return false;
}

static void read_frames(xla_frames *frames, const char *locations, struct arena *arena)
{
    char *rest = arena_strdup(arena, locations);
    for (char *text; (text = strsep(&rest, "\n"));) {
        struct xla_frame frame;
        if (read_frame(text, &frame))
            (void)array_append(arena, frames, frame);
    }
}

/* The last part of "jit(step)/while/body/add", unless that is only a scope. */
static void add_operation(struct compiled *compiled, const char *path, size_t length)
{
    const char *bracket = memchr(path, '[', length);
    length = bracket ? (size_t)(bracket - path) : length;
    const char *slash = memrchr(path, '/', length), *name = slash ? slash + 1 : path;
    length -= (size_t)(name - path);
    if (!memchr(name, '(', length))
        compiled_add_operator(compiled, name, length);
}

/* JAX names a module after its function, with underscores for other characters. */
static bool is_jitted_function(const char *module, const char *function)
{
    const char *name = strchr(module, '_');
    if (!name++)
        return false;
    for (; *name && *function; name++, function++) {
        if (*name != (isalnum((unsigned char)*function) ? *function : '_'))
            return false;
    }
    return !*name && (!*function || strcmp(function, ">") == 0);
}

/*
 * Code is compiled once and called from many places, and its stacks are those of the first call. So
 * only frames inside the jitted function count, and an operation that ran eagerly has none. Where
 * the name does not tell, frames that call on and are not common to all must be inside it.
 */
static void add_stack(struct compiled *compiled, const char *module, const xla_frames *stack)
{
    size_t first = 0, common = 0;
    while (first < stack->count && !is_jitted_function(module, stack->items[first].function))
        first++;
    while (common < stack->count && !stack->items[common].level)
        common++;
    if (first == stack->count && common && stack->count - common > 1)
        first = common;
    for (const struct xla_frame *frame = stack->items + first; frame < stack->items + stack->count;
         frame++)
        compiled_add_frame(compiled, frame->file, frame->line, frame->function);
    compiled_end_stack(compiled);
}

void xla_sources_read(struct compiled *compiled, const struct xla_operation *operation)
{
    static const char name[] = "Thunk:#name=";
    CLEANUP(arena_deinit) struct arena arena = {0};
    xla_frames stack = {0}, tree = {0};
    read_frames(&stack, operation->common, &arena);
    read_frames(&tree, operation->locations, &arena);
    size_t common = stack.count;
    for (size_t i = 0; i < tree.count; i++) {
        const struct xla_frame *frame = &tree.items[i];
        if (!frame->level || common + frame->level - 1 > stack.count)
            return;
        stack.count = common + frame->level - 1;
        if (!array_append(&arena, &stack, *frame))
            return;
        if (*frame->operation || i + 1 == tree.count || frame[1].level <= frame->level)
            add_stack(compiled, operation->module, &stack);
        add_operation(compiled, frame->operation, strlen(frame->operation));
    }
    if (!compiled->operators.size && name_starts_with(operation->title, name)) {
        const char *path = operation->title + strlen(name);
        add_operation(compiled, path, strcspn(path, ",#"));
    }
}
