/*
 * The generated file has comments above each call:
 *
 *     # Topologically Sorted Source Nodes: [getitem], Original ATen: [aten.index]
 *     # [Provenance debug handles] triton_poi_fused_index_2:4
 *
 * The second is there with INDUCTOR_PROVENANCE=1. It is a key in a JSON object of tracebacks, which
 * only the CompiledFxGraph that is being called still has.
 */
#include "record/adapters/inductor.h"

#include "analyze/common/frames.h"
#include "analyze/common/names.h"
#include "record/stack/python/interpreter.h"
#include "record/stack/python/object.h"
#include "support/text.h"
#include "symbols/source.h"

#include <limits.h>
#include <stdlib.h>

#define OPERATORS "Original ATen: ["
#define HANDLE "# [Provenance debug handles] "
#define TRACEBACKS "inductor_provenance_stack_traces_str"

enum {
    MAX_LINES_ABOVE = 12, /* a call's arguments are worked out between it and its comments */
    MAX_TRACEBACK_TEXT = 16 << 20,
};

/* New sites come in runs from one file. Under the stack lock. */
static struct generated_file {
    char *path;
    char *text;
    struct buffer tracebacks;
} latest;

/* One call in the generated file. Each points to the start of its part of a line, or is NULL. */
struct generated_call {
    const char *line;
    const char *operators;
    const char *handle;
};

static const char *find_in_line(const char *line, const char *part)
{
    const char *found = memmem(line, strcspn(line, "\n"), part, strlen(part));
    return found ? found + strlen(part) : NULL;
}

static bool ends_earlier_call(const char *line)
{
    return find_in_line(line, ".run(") || find_in_line(line, "extern_kernels.") ||
           find_in_line(line, "torch.ops.");
}

static struct generated_call find_call(const char *text, uint32_t number)
{
    struct generated_call call = {0};
    for (uint32_t i = 1; text && i < number; i++) {
        const char *end = strchr(text, '\n');
        bool is_near = number - i <= MAX_LINES_ABOVE;
        if (is_near && find_in_line(text, OPERATORS))
            call = (struct generated_call){.operators = find_in_line(text, OPERATORS)};
        else if (is_near && find_in_line(text, HANDLE))
            call.handle = find_in_line(text, HANDLE);
        else if (is_near && ends_earlier_call(text))
            call = (struct generated_call){0};
        text = end ? end + 1 : NULL;
    }
    call.line = text;
    return call;
}

/* "aten.embedding, aten.add]" */
static void add_operators(struct compiled *compiled, const char *list)
{
    for (size_t length; (length = strcspn(list, ",]\n")); list += strspn(list, ", ")) {
        const char *dot = memrchr(list, '.', length), *name = dot ? dot + 1 : list;
        list += length;
        compiled_add_operator(compiled, name, (size_t)(list - name));
    }
}

/* Lines such as: File "model.py", line 24, in forward */
static void add_traceback(struct compiled *compiled, char *traceback)
{
    static const char file[] = "File \"", line[] = "\", line ", function[] = ", in ";
    for (char *text; (text = strsep(&traceback, "\n"));) {
        text += strspn(text, " ");
        char *end = name_starts_with(text, file) ? strstr(text + strlen(file), line) : NULL;
        if (!end)
            continue;
        *end = '\0';
        uint32_t number = (uint32_t)strtoul(end + strlen(line), &end, 10);
        if (name_starts_with(end, function))
            compiled_add_frame(compiled, text + strlen(file), number, end + strlen(function));
    }
    compiled_end_stack(compiled);
}

static void add_tracebacks(struct compiled *compiled, const char *handle)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_printf(&text, "\"%.*s\": [", (int)strcspn(handle, "\n"), handle);
    const char *at = strstr(buffer_text(&latest.tracebacks), buffer_text(&text));
    for (at = at ? at + text.size : NULL; at; at += strspn(at, ", ")) {
        buffer_clear(&text);
        at = text_read_json_string(&text, at);
        if (!at || !*buffer_text(&text))
            return;
        add_traceback(compiled, (char *)text.data);
    }
}

static bool is_graphs_call(const struct python_layout *layout, uintptr_t code,
                           struct safe_reader *reader)
{
    return python_string_matches(layout, safe_read_word(reader, code + layout->code_name),
                                 "__call__", true, reader) &&
           python_string_matches(layout, safe_read_word(reader, code + layout->code_file),
                                 "/_inductor/output_code.py", false, reader);
}

/* Other threads may change the graph's attributes, so all of this is read with care. */
static void read_tracebacks(const struct python_layout *layout, const struct python_stack *stack,
                            size_t generated)
{
    CLEANUP(safe_reader_deinit) struct safe_reader reader = {0};
    for (size_t i = generated + 1; i < stack->depth; i++) {
        if (!is_graphs_call(layout, stack->frames[i].code, &reader))
            continue;
        uintptr_t graph = python_first_argument(layout, stack->frames[i].address, &reader);
        uintptr_t text = python_attribute(layout, graph, TRACEBACKS, &reader);
        if (!python_has_type(text, "str", &reader) ||
            !python_append_string(&latest.tracebacks, layout, text, MAX_TRACEBACK_TEXT, &reader))
            buffer_clear(&latest.tracebacks);
        return;
    }
}

static void open_file(const char *path)
{
    if (latest.path && strcmp(latest.path, path) == 0)
        return;
    free(latest.path);
    free(latest.text);
    buffer_deinit(&latest.tracebacks);
    latest = (struct generated_file){.path = strdup(path), .text = source_text(path, UINT64_MAX)};
}

static void describe_call(struct compiled *compiled, const struct python_layout *layout,
                          const struct python_stack *stack, size_t generated, uint32_t line)
{
    struct generated_call call = find_call(latest.text, line);
    if (!call.line)
        return;
    /* A library's call has its own operator, and its comment lists its inputs' too. */
    if (call.operators && find_in_line(call.line, ".run("))
        add_operators(compiled, call.operators);
    if (!call.handle ||
        !memmem(call.line, strcspn(call.line, "\n"), call.handle, strcspn(call.handle, ":\n")))
        return;
    if (!latest.tracebacks.size)
        read_tracebacks(layout, stack, generated);
    add_tracebacks(compiled, call.handle);
}

void inductor_describe(struct compiled *compiled, const struct python_stack *stack)
{
    const struct python_layout *layout = stack->depth ? &interpreter_get()->layout : NULL;
    CLEANUP(buffer_deinit) struct buffer path = {0};
    for (size_t i = 0; i < stack->depth; i++) {
        struct python_frame frame = stack->frames[i];
        buffer_clear(&path);
        python_append_string(&path, layout, safe_read_word(NULL, frame.code + layout->code_file),
                             PATH_MAX, NULL);
        if (file_is_inductors(buffer_text(&path))) {
            open_file(buffer_text(&path));
            describe_call(compiled, layout, stack, i, frame_line(layout, frame, NULL));
            return;
        }
        /* The generated file calls its kernels through PyTorch's and Triton's code alone. */
        if (!name_contains_any(buffer_text(&path), "/torch/|/triton/|<string>"))
            return;
    }
}
