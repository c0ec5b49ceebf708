#include "analyze/incident/work.h"

#include "analyze/common/names.h"
#include "trace/lookup.h"

#include <inttypes.h>

enum {
    ARGUMENT_SIZE = sizeof(uint64_t),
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

static bool next_address(const struct work *work, struct argument *argument)
{
    static const struct {
        const char *role;
        size_t value;
        bool only_read;
    } addresses[] = {{"destination", 0, false}, {"source", 2, true}};
    uint32_t kind = work->signature->kind;
    size_t count = kind == GTRACE_KIND_COPY ? 2 : kind == GTRACE_KIND_MEMSET ? 1 : 0;
    if (argument->next_position >= count)
        return false;
    argument->role = addresses[argument->next_position].role;
    argument->only_read = addresses[argument->next_position].only_read;
    argument->value = work->values[addresses[argument->next_position++].value];
    argument->size = ARGUMENT_SIZE;
    return true;
}

/* Moves on to the parameter that holds the whole argument. Parameters come in order of offset. */
static bool find_parameter(const struct trace_kernel *kernel, struct argument *argument)
{
    while (argument->start + argument->size < argument->position + ARGUMENT_SIZE) {
        if (argument->parameter >= kernel->parameters.count)
            return false;
        const struct trace_parameter *next = &kernel->parameters.items[argument->parameter++];
        argument->start = next->offset;
        argument->size = next->size;
    }
    return argument->start <= argument->position;
}

bool work_next_argument(const struct work *work, struct argument *argument)
{
    if (work->signature->kind != GTRACE_KIND_LAUNCH)
        return next_address(work, argument);
    if (!work->kernel->parameters.count)
        argument->size = work->arguments->count;
    while (argument->next_position + ARGUMENT_SIZE <= work->arguments->count &&
           argument->next_position < MAX_ARGUMENT_BYTES) {
        argument->position = argument->next_position;
        argument->next_position += ARGUMENT_SIZE;
        if (find_parameter(work->kernel, argument)) {
            argument->value = argument_at(work->arguments, argument->position);
            return true;
        }
    }
    return false;
}

struct address_facts work_address(const struct work *work, const struct argument *argument)
{
    return index_address(work->index, argument->value, work->operation->entered_ns);
}

const struct trace_tensor *work_graphs_tensor(const struct work *work, uint64_t address)
{
    const struct trace_node *node = work->node;
    const struct trace_tensor *tensor =
        node && node->capture_ns ? index_tensor(work->index, address, node->captured_ns) : NULL;
    return tensor && tensor->time_ns >= node->capture_ns ? tensor : NULL;
}

const struct trace_tensor *work_tensor(const struct work *work, uint64_t address)
{
    const struct trace_operation *operation = work->operation;
    const struct trace_tensor *tensor = work_graphs_tensor(work, address);
    if (tensor)
        return tensor;
    tensor = index_tensor(work->index, address, operation->entered_ns);
    if (!tensor || !work->node || !operation->graph)
        return tensor;
    const struct trace_graph *graph = &work->index->incident->graphs.items[operation->graph - 1];
    return tensor->time_ns <= graph->built_ns ? tensor : NULL;
}

/* A capture hands one block to many temporaries, and an older trace does not say which was a
 * node's. */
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
    if (!tensor || (work->node && !work_graphs_tensor(work, address) &&
                    had_other_tenants(work->index->incident, tensor, address)))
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

bool argument_is_surely_pointer(const struct argument *argument)
{
    return argument->size <= SMALL_STRUCT || argument->position == argument->start;
}
