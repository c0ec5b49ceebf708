#include "analyze/common/operators.h"

#include "analyze/common/frames.h"
#include "analyze/common/names.h"
#include "trace/lookup.h"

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
    return arena_printf(arena, "at::%.*s", (int)strcspn(operator_name, ":"), operator_name);
}

const char *site_operator_name(const struct trace_dictionary *dictionary, uint32_t site,
                               struct arena *arena)
{
    static const char *const overloads[] = {"_out", "_layout", "_dtype", "_dim",
                                            "_int", "_self",   "_from"};
    const char *function = outermost_in(dictionary, site, "at::_ops::");
    if (!function)
        return NULL;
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
    return length ? arena_printf(arena, "%.*s", (int)length, name) : NULL;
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
