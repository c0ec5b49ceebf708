/*
 * An allocator gives one address to many tensors, so a pointer means a buffer only together with a
 * time. For a graph's node that is the time of its capture, and each replay gives the graph's own
 * tensors a new life. The record does not say which of a kernel's buffers it wrote.
 *
 * Work that may have touched anything is a barrier: nothing before it is run again.
 */
#include "analyze/flow/dataflow.h"

#include "analyze/common/names.h"
#include "analyze/common/operators.h"
#include "analyze/common/pools.h"
#include "analyze/values/extent.h"
#include "support/map.h"
#include "support/spans.h"
#include "trace/lookup.h"

#include <sys/param.h>

#define FOREIGN (FLOW_NONE - 1) /* memory that is no buffer */

enum {
    MAX_WORK = 1 << 14,
    MAX_LIVES_SEARCHED = 1 << 12,
};

struct builder {
    struct dataflow *flow;
    const struct work *failed;
    struct incident_index *index;
    struct arena *arena;
    struct map latest;  /* by tensor or allocation: its latest buffer, plus one */
    struct map uploads; /* by operation */
    trace_ids captured; /* the buffers that graphs made */
    uint64_t floor_ns;
};

static void builder_deinit(struct builder *builder)
{
    map_deinit(&builder->latest);
    map_deinit(&builder->uploads);
}

/* `fresh` is used unless the owner has a buffer that was born at `since_ns` or later. */
static uint32_t buffer_of(struct builder *builder, const void *owner, struct flow_buffer fresh,
                          uint64_t since_ns)
{
    struct dataflow *flow = builder->flow;
    uint32_t known = (uint32_t)map_get(&builder->latest, (uintptr_t)owner);
    if (known && flow->buffers.items[known - 1].time_ns >= since_ns)
        return known - 1;
    fresh.first_use = fresh.last_use = (uint32_t)flow->work.count;
    fresh.last_opaque_copy = FLOW_NONE;
    if (!array_append(builder->arena, &flow->buffers, fresh))
        return FOREIGN;
    map_put(&builder->latest, (uintptr_t)owner, flow->buffers.count);
    if (since_ns)
        (void)array_append(builder->arena, &builder->captured, (uint32_t)flow->buffers.count - 1);
    return (uint32_t)flow->buffers.count - 1;
}

static uint32_t tensor_buffer(struct builder *builder, const struct work *work, uint64_t address,
                              bool is_mapped)
{
    const struct trace_node *node = work->node;
    uint64_t now_ns = work->operation->entered_ns, reborn_ns = 0;
    const struct trace_tensor *tensor =
        node ? index_tensor(builder->index, address, node->captured_ns) : NULL;
    if (!tensor || !tensor->in_capture)
        tensor = index_tensor(builder->index, address, now_ns);
    else if (tensor == work_graphs_tensor(work, address))
        reborn_ns = now_ns;
    if (!tensor)
        return FLOW_NONE;
    const struct trace_layout *layout = &tensor->layout;
    struct flow_buffer fresh = {
        .address = tensor->address,
        .size = layout->bytes ? MIN(layout->bytes, tensor->size) : tensor->size,
        .tensor = tensor,
        .element = layout->element,
        .site = tensor->site,
        .time_ns = reborn_ns ? reborn_ns : tensor->time_ns,
        .survived = is_mapped,
    };
    return buffer_of(builder, tensor, fresh, reborn_ns);
}

/* torch.compile hands a graph's results to other work while the allocator has them as free. */
static uint32_t captured_buffer(const struct builder *builder, uint64_t address)
{
    const trace_ids *captured = &builder->captured;
    for (size_t i = captured->count; i-- > 0 && captured->count - i <= MAX_LIVES_SEARCHED;) {
        const struct flow_buffer *buffer = &builder->flow->buffers.items[captured->items[i]];
        if (address - buffer->address < buffer->size)
            return captured->items[i];
    }
    return FOREIGN;
}

static uint32_t resolve(struct builder *builder, const struct work *work,
                        const struct argument *argument)
{
    struct incident_index *index = builder->index;
    index_start_check(index);
    struct address_facts facts = work_address(work, argument);
    const struct trace_allocation *allocation = facts.allocation;
    if (facts.class == ADDRESS_UNKNOWN && may_be_untraced_pointer(work, argument, argument->value))
        return FOREIGN;
    if (facts.class != ADDRESS_LIVE)
        return FLOW_NONE;
    const struct trace_signature *call = trace_signature(index->dictionary, allocation->signature);
    if (!memory_is_on_device(call->memory) || call->memory == GTRACE_MEMORY_MANAGED ||
        call->device != builder->failed->signature->device ||
        (allocation->address | allocation->size) >> 56)
        return FOREIGN;
    bool is_mapped = !allocation->freed_by || call->memory == GTRACE_MEMORY_POOL;
    uint32_t buffer = tensor_buffer(builder, work, argument->value, is_mapped);
    if (buffer != FLOW_NONE)
        return buffer;
    if (call->memory == GTRACE_MEMORY_MAPPED || index_has_tensor_in(index, allocation) ||
        pool_of(index->dictionary, allocation->signature, allocation->size))
        return captured_buffer(builder, argument->value);
    struct flow_buffer fresh = {.address = allocation->address,
                                .size = allocation->size,
                                .site = call->site,
                                .time_ns = allocation->time_ns,
                                .survived = is_mapped};
    return buffer_of(builder, allocation, fresh, 0);
}

static void add_buffer(struct builder *builder, struct flow_work *work, uint32_t number)
{
    builder->flow->buffers.items[number].last_use = (uint32_t)builder->flow->work.count;
    array_for_each(known, &work->buffers) {
        if (*known == number)
            return;
    }
    (void)array_append(builder->arena, &work->buffers, number);
}

static bool is_optimizers(const struct work *work)
{
    return site_is_optimizers(work->index->dictionary, work->signature->site);
}

static void read_kernel(struct builder *builder, struct flow_work *kernel)
{
    const struct work *work = &kernel->work;
    bool updates = is_optimizers(work);
    for (struct argument argument = {0}; work_next_argument(work, &argument);) {
        uint32_t number = resolve(builder, work, &argument);
        kernel->is_opaque |= number == FOREIGN && argument_is_surely_pointer(&argument);
        if (number >= FOREIGN)
            continue;
        add_buffer(builder, kernel, number);
        builder->flow->buffers.items[number].is_optimizers |= updates;
    }
}

static bool fits(const struct builder *builder, uint32_t number, uint64_t address, uint64_t size)
{
    const struct flow_buffer *buffer = &builder->flow->buffers.items[number];
    uint64_t room = buffer->tensor ? buffer->tensor->size : buffer->size;
    return size <= room - (address - buffer->address);
}

/* False if the values do not say what it wrote. One that writes no buffer gets none. */
static bool read_transfer(struct builder *builder, struct flow_work *transfer)
{
    const struct work *work = &transfer->work;
    uint64_t size = work->values[1];
    if (!(work->signature->flags & GTRACE_FLAG_LINEAR))
        return false;
    for (struct argument argument = {0}; work_next_argument(work, &argument);) {
        uint32_t number = resolve(builder, work, &argument);
        if (number >= FOREIGN && !argument.only_read)
            return true;
        if (number >= FOREIGN) {
            struct address_facts facts = work_address(work, &argument);
            uint32_t made_by = facts.allocation ? facts.allocation->signature : 0;
            uint32_t memory = trace_signature(builder->index->dictionary, made_by)->memory;
            transfer->is_upload = name_contains_any(work->signature->call, "HtoD") ||
                                  facts.class == ADDRESS_HOST || memory_is_pinned(memory);
            transfer->upload = map_get_pointer(&builder->uploads, work->operation->id);
            transfer->is_opaque |= !transfer->upload || transfer->upload->count != size;
            return !transfer->upload || !bytes_hold_pointers(builder->index, transfer->upload);
        }
        if (!fits(builder, number, argument.value, size))
            return false;
        add_buffer(builder, transfer, number);
    }
    return true;
}

static void set_floor(struct builder *builder, uint64_t time_ns, enum gtrace_limit limit)
{
    builder->flow->floor = (uint32_t)builder->flow->work.count;
    builder->flow->limit = limit;
    builder->floor_ns = time_ns;
}

/* Gives why it is a barrier, or 0. */
static enum gtrace_limit read_work(struct builder *builder, struct flow_work *added)
{
    const struct work *work = &added->work;
    uint32_t kind = work->signature->kind;
    if (kind == GTRACE_KIND_COPY || kind == GTRACE_KIND_MEMSET)
        return read_transfer(builder, added) ? GTRACE_LIMIT_NONE : GTRACE_LIMIT_UNKNOWN_WORK;
    if (kind == GTRACE_KIND_PREFETCH || !trace_kind(kind)->can_fault ||
        work->signature->device != builder->failed->signature->device)
        return GTRACE_LIMIT_NONE;
    if (kind != GTRACE_KIND_LAUNCH)
        return GTRACE_LIMIT_UNKNOWN_WORK;
    read_kernel(builder, added);
    if (name_may_wait_for_peers(work->kernel->name))
        return GTRACE_LIMIT_COLLECTIVE;
    bool is_whole = work->signature->block[0] && !work->kernel->launches_kernels &&
                    (work->arguments->count || !work->kernel->parameters.count);
    return is_whole ? GTRACE_LIMIT_NONE : GTRACE_LIMIT_UNKNOWN_WORK;
}

static uint32_t stream_of(const struct work *work)
{
    return trace_signature(work->index->dictionary, work->operation->signature)->stream;
}

static void add_work(struct builder *builder, struct work work)
{
    struct dataflow *flow = builder->flow;
    struct flow_work added = {.work = work,
                              .is_opaque = stream_of(&work) != stream_of(builder->failed) &&
                                           index_is_pending(builder->index, work.operation)};
    enum gtrace_limit limit = read_work(builder, &added);
    if (added.buffers.count && added.is_opaque && !flow_is_kernel(&added))
        flow->buffers.items[added.buffers.items[0]].last_opaque_copy = (uint32_t)flow->work.count;
    if (added.buffers.count || flow_is_kernel(&added))
        (void)array_append(builder->arena, &flow->work, added);
    if (limit)
        set_floor(builder, work.operation->entered_ns, limit);
}

/* NULL if its nodes are unknown, or have been changed since. */
static const struct trace_graph *graph_of(const struct trace_incident *incident,
                                          const struct trace_operation *replay)
{
    const struct trace_graph *graph =
        replay->graph ? &incident->graphs.items[replay->graph - 1] : NULL;
    return graph && graph->nodes.count && graph->built_ns <= replay->entered_ns ? graph : NULL;
}

/* Of a replay, the nodes before `last`. */
static void add_operation(struct builder *builder, const struct trace_operation *operation,
                          const struct trace_node *last)
{
    const struct trace_incident *incident = builder->index->incident;
    struct work work = work_of(builder->index, operation, NULL);
    const struct trace_graph *graph = graph_of(incident, operation);
    if (work.signature->flags & GTRACE_FLAG_CAPTURED)
        return;
    if (!graph) {
        add_work(builder, work);
        return;
    }
    array_for_each(node, &graph->nodes) {
        if (node == last)
            break;
        if (!node->disabled)
            add_work(builder, work_of(builder->index, operation, node));
        if (node->capture_ns && node->captured_ns < incident->captured_tensors_since_ns)
            set_floor(builder, operation->entered_ns, GTRACE_LIMIT_HISTORY);
    }
}

static size_t first_position(const struct trace_incident *incident, size_t end)
{
    size_t first = end;
    for (size_t count = 0; first && count < MAX_WORK; first--) {
        const struct trace_operation *operation = &incident->recent.items[first - 1];
        const struct trace_graph *graph = graph_of(incident, operation);
        if (operation->entered_ns <= incident->tensors_since_ns)
            break;
        count += graph ? graph->nodes.count : 1;
    }
    return first;
}

/* Other streams ran on, and what they were given has taken memory from earlier buffers. */
static void note_later_work(struct builder *builder, size_t first)
{
    const struct trace_incident *incident = builder->index->incident;
    struct dataflow *flow = builder->flow;
    struct dataflow before = *flow;
    uint64_t floor_ns = builder->floor_ns;
    for (size_t i = first; i < incident->recent.count && flow->work.count < 2UL * MAX_WORK; i++) {
        struct work work = work_of(builder->index, &incident->recent.items[i], NULL);
        if (stream_of(&work) != stream_of(builder->failed) &&
            index_had_its_turn(builder->index, work.operation))
            add_operation(builder, work.operation, NULL);
    }
    flow->work.count = before.work.count;
    flow->floor = before.floor;
    flow->limit = before.limit;
    builder->floor_ns = floor_ns;
}

static int compare_last_uses(const void *left, const void *right)
{
    const struct flow_buffer *a = *(struct flow_buffer *const *)left;
    const struct flow_buffer *b = *(struct flow_buffer *const *)right;
    return (a->last_use < b->last_use) - (a->last_use > b->last_use);
}

static void find_survivors(struct builder *builder)
{
    CLEANUP(arena_deinit) struct arena scratch = {0};
    ARRAY(struct flow_buffer *) latest_first = {0};
    array_for_each(buffer, &builder->flow->buffers)
        (void)array_append(&scratch, &latest_first, buffer);
    if (latest_first.count)
        qsort(latest_first.items, latest_first.count, sizeof(*latest_first.items),
              compare_last_uses);
    span_set used = {0};
    array_for_each(each, &latest_first) {
        struct flow_buffer *buffer = *each;
        uint64_t end = buffer->address + buffer->size;
        buffer->survived &= !spans_overlap(&used, buffer->address, end);
        buffer->is_seen_from_birth = buffer->time_ns > builder->floor_ns;
        spans_add(&used, buffer->address, end, &scratch);
    }
    builder->arena->failed |= scratch.failed;
}

/* An allocation has the type that every kernel which declares one takes it as. */
static void find_types(struct dataflow *flow, struct arena *arena)
{
    bool *is_disputed = arena_alloc(arena, flow->buffers.count, sizeof(*is_disputed));
    array_for_each(each, &flow->work) {
        struct prototype prototype;
        bool is_read = false;
        array_for_each(number, &each->buffers) {
            struct flow_buffer *buffer = &flow->buffers.items[*number];
            if (!is_disputed || buffer->tensor || !flow_is_kernel(each))
                continue;
            if (!is_read)
                prototype_read(&prototype, each->work.kernel);
            is_read = true;
            for (struct argument argument = {0}; work_next_argument(&each->work, &argument);) {
                if (argument.value - buffer->address >= buffer->size ||
                    argument.parameter - 1 >= PROTOTYPE_LENGTH)
                    continue;
                const struct type *type = &prototype.parameters[argument.parameter - 1];
                if (type->class != TYPE_POINTER || !type->element)
                    continue;
                is_disputed[*number] |= buffer->element && buffer->element != type->element;
                buffer->element = is_disputed[*number] ? GTRACE_ELEMENT_UNKNOWN : type->element;
            }
        }
    }
}

bool dataflow_build(struct dataflow *flow, const struct work *failed, struct arena *arena)
{
    const struct trace_incident *incident = failed->index->incident;
    CLEANUP(builder_deinit)
    struct builder builder = {
        .flow = flow, .failed = failed, .index = failed->index, .arena = arena};
    *flow = (struct dataflow){.limit = GTRACE_LIMIT_HISTORY};
    array_for_each(upload, &incident->uploads)
        map_put_pointer(&builder.uploads, upload->operation, &upload->bytes);

    size_t end = index_position(failed->index, failed->operation);
    size_t first = first_position(incident, end);
    builder.floor_ns =
        (first < end ? incident->recent.items[first].entered_ns : failed->operation->entered_ns) -
        1;
    for (size_t i = first; i < end; i++)
        add_operation(&builder, &incident->recent.items[i], NULL);
    if (failed->node)
        add_operation(&builder, failed->operation, failed->node);
    if (incident->unrecognised_call)
        set_floor(&builder, failed->operation->entered_ns, GTRACE_LIMIT_UNKNOWN_WORK);

    struct flow_work last = {.work = *failed};
    read_kernel(&builder, &last);
    (void)array_append(arena, &flow->work, last);
    note_later_work(&builder, end + 1);
    find_survivors(&builder);
    find_types(flow, arena);
    return !arena->failed;
}

uint32_t dataflow_argument(const struct dataflow *flow, uint64_t address)
{
    array_for_each(number, &flow->work.items[dataflow_failed(flow)].buffers) {
        const struct flow_buffer *buffer = &flow->buffers.items[*number];
        if (address - buffer->address < buffer->size)
            return *number;
    }
    return FLOW_NONE;
}

static size_t may_write(const struct flow_work *work)
{
    return flow_is_kernel(work) ? work->buffers.count : 1;
}

static void sweep_back(struct dataflow *flow, bool *is_needed)
{
    for (uint32_t i = dataflow_failed(flow); i-- > flow->floor;) {
        struct flow_work *work = &flow->work.items[i];
        for (size_t k = 0; k < may_write(work); k++)
            work->matters |= is_needed[work->buffers.items[k]];
        if (!work->matters)
            continue;
        /* The weights that earlier work read are gone. */
        if (is_optimizers(&work->work)) {
            flow->floor = i + 1;
            flow->limit = GTRACE_LIMIT_OPTIMIZER;
            return;
        }
        array_for_each(number, &work->buffers)
            is_needed[*number] = true;
    }
}

void dataflow_slice(struct dataflow *flow, uint32_t buffer, struct arena *arena)
{
    bool *is_needed = arena_alloc(arena, flow->buffers.count, sizeof(*is_needed));
    if (!is_needed)
        return;
    array_for_each(number, &flow->work.items[dataflow_failed(flow)].buffers)
        is_needed[*number] = buffer == FLOW_NONE || buffer == *number;
    sweep_back(flow, is_needed);
    /* The second adds work that may have changed those buffers after they were read. */
    sweep_back(flow, is_needed);
    for (uint32_t i = flow->floor; i < dataflow_failed(flow); i++) {
        const struct flow_work *work = &flow->work.items[i];
        for (size_t k = 0; !work->matters && k < may_write(work); k++)
            flow->buffers.items[work->buffers.items[k]].is_left_behind = true;
    }
}

bool dataflow_may_miss_writer(const struct dataflow *flow, uint32_t buffer)
{
    const struct flow_buffer *own = &flow->buffers.items[buffer];
    for (uint32_t i = own->first_use; i-- > 0;) {
        const struct work *work = &flow->work.items[i].work;
        if (work->operation->entered_ns < own->time_ns)
            break;
        if (work->signature->kind == GTRACE_KIND_LAUNCH &&
            index_same_line(work->index, work->signature->site, own->site))
            return true;
    }
    return false;
}

uint32_t dataflow_user_before(const struct dataflow *flow, uint32_t buffer, uint32_t work)
{
    while (work-- > flow->buffers.items[buffer].first_use) {
        array_for_each(number, &flow->work.items[work].buffers) {
            if (*number == buffer)
                return work;
        }
    }
    return FLOW_NONE;
}
