#include "analyze/incident/work.h"

#include "analyze/common/frames.h"
#include "analyze/common/layout.h"
#include "analyze/common/names.h"
#include "analyze/common/operators.h"
#include "analyze/common/words.h"
#include "trace/lookup.h"

#include <inttypes.h>

enum {
    WORD_SIZE = sizeof(uint64_t),
    MAX_ARGUMENT_BYTES = 32 * 1024, /* CUDA's own limit */
};

struct work work_of(struct incident_index *index, const struct trace_operation *operation,
                    const struct trace_node *node)
{
    const struct trace_signature *signature =
        trace_signature(index->dictionary, node ? node->signature : operation->signature);
    return (struct work){
        .index = index,
        .operation = operation,
        .node = node,
        .signature = signature,
        .kernel = trace_kernel(index->dictionary, signature->kernel),
        .arguments = node ? &node->arguments : &operation->arguments,
        .values = node ? node->values : operation->values,
    };
}

static bool next_address(const struct work *work, struct word *word)
{
    static const struct {
        const char *role;
        size_t value;
        bool only_read;
    } addresses[] = {{"destination", 0, false}, {"source", 2, true}};
    uint32_t kind = work->signature->kind;
    size_t count = kind == GTRACE_KIND_COPY ? 2 : kind == GTRACE_KIND_MEMSET ? 1 : 0;
    if (word->next_position >= count)
        return false;
    word->role = addresses[word->next_position].role;
    word->only_read = addresses[word->next_position].only_read;
    word->value = work->values[addresses[word->next_position++].value];
    word->size = WORD_SIZE;
    return true;
}

/* Moves on to the parameter that holds the whole word. Parameters come in order of offset. */
static bool find_parameter(const struct trace_kernel *kernel, struct word *word)
{
    while (word->start + word->size < word->position + WORD_SIZE) {
        if (word->parameter >= kernel->parameters.count)
            return false;
        const struct trace_parameter *next = &kernel->parameters.items[word->parameter++];
        word->start = next->offset;
        word->size = next->size;
    }
    return word->start <= word->position;
}

bool work_next_word(const struct work *work, struct word *word)
{
    if (work->signature->kind != GTRACE_KIND_LAUNCH)
        return next_address(work, word);
    if (!work->kernel->parameters.count)
        word->size = work->arguments->count;
    while (word->next_position + WORD_SIZE <= work->arguments->count &&
           word->next_position < MAX_ARGUMENT_BYTES) {
        word->position = word->next_position;
        word->next_position += WORD_SIZE;
        if (find_parameter(work->kernel, word)) {
            word->value = argument_word(work->arguments, word->position);
            return true;
        }
    }
    return false;
}

struct address_facts work_address(const struct work *work, const struct word *word)
{
    return index_address(work->index, word->value, work->operation->entered_ns);
}

const struct trace_tensor *work_tensor(const struct work *work, uint64_t address)
{
    const struct trace_operation *operation = work->operation;
    const struct trace_tensor *tensor = index_tensor(work->index, address, operation->entered_ns);
    if (!tensor || !work->node || !operation->graph)
        return tensor;
    const struct trace_graph *graph = &work->index->incident->graphs.items[operation->graph - 1];
    return tensor->time_ns <= graph->built_ns ? tensor : NULL;
}

/* A capture hands one block to many temporaries, and a node does not say which was its own. */
static bool had_other_tenants(const struct trace_incident *incident,
                              const struct trace_tensor *tensor, uint64_t address)
{
    array_for_each(other, &incident->tensors) {
        if (other != tensor && other->in_capture && tensor_holds(other, address))
            return true;
    }
    return false;
}

const struct trace_layout *work_layout(const struct work *work, uint64_t address)
{
    static const struct trace_layout unknown;
    const struct trace_tensor *tensor = work_tensor(work, address);
    if (!tensor || (work->node && had_other_tenants(work->index->incident, tensor, address)))
        return &unknown;
    return &tensor->layout;
}

uint64_t work_bytes_filled(const struct work *work)
{
    bool is_batch = work->signature->kind == GTRACE_KIND_COPY && work->values[3] > 1;
    return is_batch || name_contains_any(work->signature->call, "2D|3D") ? 0 : work->values[1];
}

bool work_repeats(const struct work *work, const struct work *other)
{
    return work->signature->kernel == other->signature->kernel &&
           index_same_line(work->index, work->signature->site, other->signature->site);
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

bool word_is_surely_pointer(const struct word *word)
{
    return word->size <= SMALL_STRUCT || word->position == word->start;
}

const char *word_name(const struct word *word, struct arena *arena)
{
    if (word->role)
        return words_format(arena, "the %s", word->role);
    if (!word->parameter)
        return words_format(arena, "offset %zu of the parameters", word->position);
    if (word->size == WORD_SIZE)
        return words_format(arena, "parameter %" PRIu32, word->parameter);
    return words_format(arena, "offset %zu of parameter %" PRIu32, word->position - word->start,
                        word->parameter);
}

const char *word_place(const struct word *word, struct arena *arena)
{
    bool is_whole = word->role || (word->parameter && word->size == WORD_SIZE);
    return words_format(arena, "%s %s", is_whole ? "in" : "at", word_name(word, arena));
}

const char *word_target(const struct work *work, const struct word *word, struct arena *arena)
{
    const char *layout = layout_words(work_layout(work, word->value), arena);
    if (layout)
        return words_format(arena, "the %s tensor", layout);
    return words_format(arena, "the %s %s", work_tensor(work, word->value) ? "tensor" : "buffer",
                        word_place(word, arena));
}
