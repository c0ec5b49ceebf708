#include "report/words/things.h"

#include "analyze/common/frames.h"
#include "analyze/common/layout.h"
#include "analyze/common/names.h"
#include "analyze/common/operators.h"
#include "analyze/incident/collectives.h"
#include "support/words.h"
#include "trace/lookup.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_FUSED_NAMED = 3
};

const char *words_work(struct arena *arena, const struct trace_dictionary *dictionary,
                       const struct trace_signature *signature)
{
    static const char *const kinds[] = {
        [GTRACE_KIND_LAUNCH] = "a kernel",
        [GTRACE_KIND_GRAPH_LAUNCH] = "a graph replay",
        [GTRACE_KIND_COPY] = "a copy",
        [GTRACE_KIND_MEMSET] = "a memset",
        [GTRACE_KIND_PREFETCH] = "a prefetch",
        [GTRACE_KIND_WRITE_VALUE] = "a write of a value",
        [GTRACE_KIND_WAIT_VALUE] = "a wait for a value",
        [GTRACE_KIND_HOST_FUNCTION] = "a host function",
        [GTRACE_KIND_WAIT_EVENT] = "a wait for an event",
    };
    struct name kernel = name_bare(trace_kernel(dictionary, signature->kernel)->name);
    if (kernel.text[0])
        return words_format(arena, "%s", kernel.text);
    if (signature->kind < COUNT_OF(kinds) && kinds[signature->kind])
        return kinds[signature->kind];
    return signature->call ? signature->call : "an operation";
}

const char *words_operator(struct arena *arena, const struct trace_dictionary *dictionary,
                           const struct trace_signature *call)
{
    const char *called =
        call->kind == GTRACE_KIND_LAUNCH ? site_operator_name(dictionary, call->site, arena) : NULL;
    size_t count = 1;
    for (const char *at = called; at && (at = strchr(at, ',')); at++)
        count++;
    if (count > MAX_FUSED_NAMED)
        called = words_format(arena, "a kernel that fuses %zu operators", count);
    const char *node = site_autograd_node(dictionary, call->site, arena);
    return words_format(arena, "%s%s%s", called ? called : words_work(arena, dictionary, call),
                        node ? " in " : "", node ? node : "");
}

const char *words_at_source(struct arena *arena, const struct trace_dictionary *dictionary,
                            uint32_t site)
{
    const char *location = site_source_location(dictionary, site, arena);
    return location ? words_format(arena, " at %s", location) : "";
}

const char *words_thread(struct arena *arena, const struct trace_dictionary *dictionary,
                         uint32_t id)
{
    const struct trace_thread *thread = trace_thread(dictionary, id);
    if (!thread->tid)
        return "an unknown thread";
    if (!thread->name || !*thread->name)
        return words_format(arena, "thread %" PRIu32, thread->tid);
    return words_format(arena, "thread %" PRIu32 " \"%s\"", thread->tid, thread->name);
}

static const char *bracketed(const uint64_t *numbers, size_t count, struct arena *arena)
{
    const char *list = "";
    for (size_t i = 0; i < count; i++)
        list = words_join(arena, list, ", ", words_format(arena, "%" PRIu64, numbers[i]));
    return words_format(arena, "[%s]", list);
}

const char *layout_words(const struct trace_layout *layout, struct arena *arena)
{
    if (!layout->type)
        return NULL;
    uint64_t sizes[TRACE_MAX_DIMENSIONS];
    for (size_t i = 0; i < layout->shape.count; i++)
        sizes[i] = layout->shape.items[i];
    return words_format(arena, "%s %s", layout->type,
                        layout->shape.count ? bracketed(sizes, layout->shape.count, arena)
                                            : "scalar");
}

const char *layout_index_words(const struct trace_layout *layout, uint64_t position,
                               struct arena *arena)
{
    uint64_t index[TRACE_MAX_DIMENSIONS];
    layout_index(layout, position, index);
    return bracketed(index, layout->shape.count, arena);
}

const char *work_words(const struct work *work, struct arena *arena)
{
    const struct trace_dictionary *dictionary = work->index->dictionary;
    const struct trace_signature *call = work->signature;
    const char *called =
        call->kind == GTRACE_KIND_LAUNCH ? site_operator_name(dictionary, call->site, arena) : NULL;
    return words_format(arena, "%s%s", called ? called : words_work(arena, dictionary, call),
                        site_at(arena, dictionary, call->site));
}

const char *argument_name(const struct argument *argument, struct arena *arena)
{
    if (argument->role)
        return words_format(arena, "the %s", argument->role);
    if (!argument->parameter)
        return words_format(arena, "offset %zu of the parameters", argument->position);
    if (argument->size == sizeof(uint64_t))
        return words_format(arena, "parameter %" PRIu32, argument->parameter);
    return words_format(arena, "offset %zu of parameter %" PRIu32,
                        argument->position - argument->start, argument->parameter);
}

const char *argument_place(const struct argument *argument, struct arena *arena)
{
    bool is_whole = argument->role || (argument->parameter && argument->size == sizeof(uint64_t));
    return words_format(arena, "%s %s", is_whole ? "in" : "at", argument_name(argument, arena));
}

const char *argument_target(const struct work *work, const struct argument *argument,
                            struct arena *arena)
{
    const char *layout = layout_words(work_layout(work, argument->value), arena);
    if (layout)
        return words_format(arena, "the %s tensor", layout);
    return words_format(arena, "the %s %s",
                        work_tensor(work, argument->value) ? "tensor" : "buffer",
                        argument_place(argument, arena));
}

const char *collective_words(const struct trace_collective *call, struct arena *arena)
{
    const char *text = call->name ? call->name : "a collective";
    if (call->bytes)
        text = words_format(arena, "%s of %s", text,
                            words_counted(arena, call->bytes, "byte", "bytes"));
    if (call->root)
        return words_format(arena, "%s with root %" PRIu32, text, call->root - 1);
    if (!call->peer)
        return text;
    return words_format(arena, "%s %s peer %" PRIu32, text,
                        collective_is_send(call) ? "to" : "from", call->peer - 1);
}
