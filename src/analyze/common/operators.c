#include "analyze/common/operators.h"

#include "analyze/common/frames.h"
#include "analyze/common/names.h"
#include "support/words.h"
#include "trace/lookup.h"

#include <inttypes.h>
#include <string.h>

/* The outermost such function below the interpreter is the one that the user called. */
static const char *outermost_in(const struct trace_dictionary *dictionary, uint32_t site,
                                const char *prefix)
{
    const char *found = NULL;
    array_for_each(id, &trace_site(dictionary, site)->native) {
        const char *function = trace_frame(dictionary, *id)->function;
        struct name name = name_qualified(function);
        if (name_starts_with_any(name.text, "_PyEval_|torch::autograd::Engine::"))
            break;
        if (name_starts_with(name.text, prefix))
            found = function;
    }
    return found;
}

const char *site_operator(const struct trace_dictionary *dictionary, uint32_t site,
                          struct arena *arena)
{
    const char *function = outermost_in(dictionary, site, "at::native::");
    /* Where the operator itself was inlined, only a general launcher is left. */
    if (function && !name_starts_with_any(name_qualified(function).text,
                                          "at::native::gpu_|at::native::launch_"))
        return arena_strdup(arena, name_qualified(function).text);
    function = outermost_in(dictionary, site, "at::_ops::");
    if (!function)
        return NULL;
    struct name name = name_qualified(function);
    const char *operator_name = name.text + strlen("at::_ops::");
    return words_format(arena, "at::%.*s", (int)strcspn(operator_name, ":"), operator_name);
}

const char *site_operator_name(const struct trace_dictionary *dictionary, uint32_t site,
                               struct arena *arena)
{
    static const char *const overloads[] = {"_out", "_layout", "_dtype", "_dim",
                                            "_int", "_self",   "_from"};
    const char *function = outermost_in(dictionary, site, "at::_ops::");
    if (!function)
        return trace_site(dictionary, site)->operators;
    /* The name ends with that of its overload, as in sum_dim_IntList. */
    struct name qualified = name_qualified(function);
    const char *name = qualified.text + strlen("at::_ops::");
    size_t length = strcspn(name, ":ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    length -= length && name[length] && name[length] != ':';
    for (size_t i = 0; i < COUNT_OF(overloads); i++) {
        size_t cut = strlen(overloads[i]);
        if (length > cut && strncmp(name + length - cut, overloads[i], cut) == 0)
            length -= cut;
    }
    return length ? words_format(arena, "%.*s", (int)length, name) : NULL;
}

const char *site_autograd_node(const struct trace_dictionary *dictionary, uint32_t site,
                               struct arena *arena)
{
    array_for_each(id, &trace_site(dictionary, site)->native) {
        struct name name = name_qualified(trace_frame(dictionary, *id)->function);
        if (!name_starts_with(name.text, "torch::autograd::"))
            continue;
        char *end = strstr(name.text, "::apply");
        if (!end)
            end = strstr(name.text, "_apply_functional");
        if (!end)
            continue;
        *end = '\0';
        const char *node = strrchr(name.text, ':') + 1;
        if (strstr(node, "Backward") || name_starts_with_any(node, "AccumulateGrad|CopySlices"))
            return arena_strdup(arena, node);
    }
    return NULL;
}

/* Whether a frame that the autograd engine called passes the test. */
static bool engine_called(const struct trace_dictionary *dictionary, uint32_t site,
                          bool (*test)(const struct trace_frame *))
{
    array_for_each(id, &trace_site(dictionary, site)->python) {
        const struct trace_frame *frame = trace_frame(dictionary, *id);
        if (name_contains_any(frame->file, "/torch/autograd/graph.py|/torch/autograd/__init__.py"))
            break;
        if (test(frame))
            return true;
    }
    return false;
}

static bool is_checkpointing(const struct trace_frame *frame)
{
    return name_contains_any(frame->file, "/torch/utils/checkpoint.py");
}

static bool is_outside_frameworks(const struct trace_frame *frame)
{
    return !python_is_framework(frame);
}

bool site_is_optimizers(const struct trace_dictionary *dictionary, uint32_t site)
{
    array_for_each(id, &trace_site(dictionary, site)->python) {
        const struct trace_frame *frame = trace_frame(dictionary, *id);
        enum step_sign sign = name_step_sign(frame->file, frame->function, frame->source);
        if (sign)
            return sign == STEP_UPDATES;
    }
    return false;
}

uint32_t site_forward(const struct trace_dictionary *dictionary, uint32_t site)
{
    uint32_t forward = trace_site(dictionary, site)->forward;
    const struct trace_site *made = trace_site(dictionary, forward);
    /* A checkpoint runs its whole forward pass again inside whichever node needs it first. */
    if (!made->python.count || made->forward || engine_called(dictionary, site, is_checkpointing))
        return 0;
    return forward;
}

uint32_t site_source(const struct trace_dictionary *dictionary, uint32_t site)
{
    uint32_t forward = site_forward(dictionary, site);
    return forward && !engine_called(dictionary, site, is_outside_frameworks) ? forward : site;
}

uint32_t site_counted_at(const struct trace_dictionary *dictionary, uint32_t site)
{
    uint32_t source = site_source(dictionary, site);
    const struct trace_frame *frame = source == site ? NULL : site_line_frame(dictionary, site);
    return frame && !frame->module && python_is_framework(frame) ? source : site;
}

struct site_sources site_compiled_from(const struct trace_dictionary *dictionary, uint32_t site)
{
    struct site_sources sources = {0};
    const trace_ids *ids = &trace_site(dictionary, site)->sources;
    for (size_t i = 0; i < ids->count && i < MAX_SITE_SOURCES; i++) {
        const struct trace_site *source = trace_site(dictionary, ids->items[i]);
        if (source->python.count && !source->sources.count && !source->forward)
            sources.sites[sources.count++] = ids->items[i];
    }
    return sources;
}

static int compare_files(const struct trace_frame *a, const struct trace_frame *b)
{
    return strcmp(a->file ? a->file : "", b->file ? b->file : "");
}

static int compare_lines(const struct trace_frame *a, const struct trace_frame *b)
{
    int order = compare_files(a, b);
    return order ? order : (a->line > b->line) - (a->line < b->line);
}

struct site_sources site_source_lines(const struct trace_dictionary *dictionary, uint32_t site)
{
    struct site_sources all = site_compiled_from(dictionary, site), lines = {0};
    const struct trace_frame *frames[MAX_SITE_SOURCES];
    for (size_t i = 0; i < all.count; i++) {
        const struct trace_frame *frame = site_line_frame(dictionary, all.sites[i]);
        size_t at = 0;
        while (at < lines.count && compare_lines(frames[at], frame) < 0)
            at++;
        if (at < lines.count && compare_lines(frames[at], frame) == 0)
            continue;
        for (size_t later = lines.count++; later > at; later--) {
            frames[later] = frames[later - 1];
            lines.sites[later] = lines.sites[later - 1];
        }
        frames[at] = frame;
        lines.sites[at] = all.sites[i];
    }
    return lines.count ? lines : (struct site_sources){1, {site_source(dictionary, site)}};
}

const char *site_source_location(const struct trace_dictionary *dictionary, uint32_t site,
                                 struct arena *arena)
{
    struct site_sources lines = site_source_lines(dictionary, site);
    const char *text = site_location(dictionary, lines.sites[0], arena);
    for (size_t i = 1; i < lines.count; i++) {
        const struct trace_frame *frame = site_line_frame(dictionary, lines.sites[i]);
        bool same_file = !compare_files(frame, site_line_frame(dictionary, lines.sites[i - 1]));
        text = same_file ? words_format(arena, "%s, %" PRIu32, text, frame->line)
                         : words_join(arena, text, ", ", frame_location(dictionary, frame, arena));
    }
    return text;
}

bool site_lacks_provenance(const struct trace_dictionary *dictionary, uint32_t id)
{
    const struct trace_site *site = trace_site(dictionary, id);
    array_for_each(frame, &site->python) {
        if (file_is_inductors(trace_frame(dictionary, *frame)->file))
            return !site->sources.count;
    }
    return false;
}
