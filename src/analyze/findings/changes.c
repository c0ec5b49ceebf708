#include "analyze/findings/changes.h"

#include "analyze/common/pools.h"
#include "analyze/incident/prototype.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_CHANGES = 5
};

struct comparison {
    const struct work *now;
    struct work then;
    struct arena *arena;
    struct finding finding;
};

static void add_change(struct comparison *comparison, struct launch_change change)
{
    if (comparison->finding.changes.count < MAX_CHANGES)
        (void)array_append(comparison->arena, &comparison->finding.changes, change);
}

static void compare_shapes(struct comparison *comparison)
{
    const struct trace_signature *then = comparison->then.signature;
    const struct trace_signature *now = comparison->now->signature;
    if (memcmp(then->grid, now->grid, sizeof(now->grid)) != 0)
        add_change(comparison, (struct launch_change){.kind = CHANGE_GRID});
    if (memcmp(then->block, now->block, sizeof(now->block)) != 0)
        add_change(comparison, (struct launch_change){.kind = CHANGE_BLOCK});
    if (then->shared_bytes != now->shared_bytes)
        add_change(comparison, (struct launch_change){.kind = CHANGE_SHARED_BYTES});
}

/* A caching allocator moves buffers all the time, so only the alignment is news. */
static void compare_pointers(struct comparison *comparison)
{
    for (struct argument now = {0}; comparison->finding.changes.count < MAX_CHANGES &&
                                    work_next_argument(comparison->now, &now);) {
        struct argument then = {.value = argument_at(comparison->then.arguments, now.position)};
        if (address_alignment(now.value) < address_alignment(then.value) &&
            work_address(comparison->now, &now).allocation &&
            work_address(&comparison->then, &then).allocation)
            add_change(comparison,
                       (struct launch_change){CHANGE_ALIGNMENT, now, address_alignment(then.value),
                                              address_alignment(now.value)});
    }
}

/* False unless the parameter looks like a count or an index, rather than a float or an address. */
static bool read_integer(const trace_bytes *arguments, const struct trace_parameter *parameter,
                         int64_t *value)
{
    if ((size_t)parameter->offset + parameter->size > arguments->count)
        return false;
    if (parameter->size == sizeof(int64_t)) {
        *value = (int64_t)argument_at(arguments, parameter->offset);
        return *value > -(1LL << 36) && *value < 1LL << 36;
    }
    int32_t narrow;
    if (parameter->size != sizeof(narrow))
        return false;
    memcpy(&narrow, arguments->items + parameter->offset, sizeof(narrow));
    *value = narrow;
    return narrow > -(1 << 29) && narrow < 1 << 29;
}

/* A pointer that has become null, or nearly, would pass for a count. */
static bool may_be_pointer(const struct work *work, const struct prototype *prototype, size_t index,
                           int64_t value)
{
    if (work->kernel->parameters.items[index].size != sizeof(value))
        return false;
    enum type_class class = index < PROTOTYPE_LENGTH ? prototype->parameters[index].class : 0;
    struct address_facts facts = work_address(work, &(struct argument){.value = (uint64_t)value});
    return class == TYPE_POINTER ||
           (class != TYPE_NUMBER && (facts.allocation || facts.class == ADDRESS_HOST));
}

static void compare_integers(struct comparison *comparison)
{
    const struct trace_kernel *kernel = comparison->now->kernel;
    struct prototype prototype;
    prototype_read(&prototype, kernel);
    for (size_t i = 0;
         i < kernel->parameters.count && comparison->finding.changes.count < MAX_CHANGES; i++) {
        int64_t then, now;
        if (read_integer(comparison->then.arguments, &kernel->parameters.items[i], &then) &&
            read_integer(comparison->now->arguments, &kernel->parameters.items[i], &now) &&
            then != now && !may_be_pointer(&comparison->then, &prototype, i, then) &&
            !may_be_pointer(comparison->now, &prototype, i, now))
            add_change(comparison, (struct launch_change){
                                       CHANGE_INTEGER, {.parameter = (uint32_t)i + 1}, then, now});
    }
}

/* Whether two different buffers both lasted from the one launch to the other, as weights do. */
static bool are_rival_buffers(const struct work *then, const struct argument *old_argument,
                              const struct work *now, const struct argument *new_argument)
{
    uint64_t then_ns = then->operation->entered_ns, now_ns = now->operation->entered_ns;
    const struct trace_tensor *old_tensor = work_tensor(then, old_argument->value);
    const struct trace_tensor *new_tensor = work_tensor(now, new_argument->value);
    if (old_tensor && new_tensor)
        return old_tensor != new_tensor && tensor_was_live(old_tensor, now_ns) &&
               tensor_was_live(new_tensor, then_ns);
    const struct trace_allocation *old = work_address(then, old_argument).allocation;
    const struct trace_allocation *other = work_address(now, new_argument).allocation;
    return old && other && old != other && !old->freed_by && !other->freed_by &&
           other->time_ns < then_ns &&
           !pool_of(now->index->dictionary, other->signature, other->size);
}

/* A model's layers share lines. They differ in their callers, or else in their weights. */
static bool is_same_layer(const struct work *then, const struct work *now)
{
    if (then->signature->site != now->signature->site)
        return false;
    for (struct argument argument = {0}; work_next_argument(now, &argument);) {
        struct argument old = {.value = argument_at(then->arguments, argument.position)};
        if (old.value != argument.value && are_rival_buffers(then, &old, now, &argument))
            return false;
    }
    return true;
}

static struct finding compare(const struct work *then, const struct work *now, struct arena *arena)
{
    struct comparison comparison = {now, *then, arena, {FINDING_CHANGED, .work = *now}};
    compare_shapes(&comparison);
    compare_integers(&comparison);
    compare_pointers(&comparison);
    return comparison.finding;
}

/* Layers with no weights cannot be told apart, so what any good launch has had is no change. */
static const struct trace_operation *last_good(const struct work *work)
{
    CLEANUP(arena_deinit) struct arena scratch = {0};
    struct launch_history history;
    index_history(work->index, work->operation, work->signature->kernel, work->arguments->count,
                  &history);
    const struct trace_operation *latest = NULL;
    for (size_t i = 0; i < history.count; i++) {
        struct work then = work_of(work->index, history.launches[i], NULL);
        if (!is_same_layer(&then, work))
            continue;
        if (!compare(&then, work, &scratch).changes.count)
            return NULL;
        latest = latest ? latest : then.operation;
    }
    return latest;
}

void changes_find(const struct work *work, finding_list *findings, struct arena *arena)
{
    index_start_check(work->index);
    const struct trace_operation *good =
        work->signature->kind == GTRACE_KIND_LAUNCH ? last_good(work) : NULL;
    if (!good)
        return;
    index_start_check(work->index);
    struct work then = work_of(work->index, good, NULL);
    struct finding finding = compare(&then, work, arena);
    finding_add_work(&finding, ROLE_LAST_GOOD, then, arena);
    (void)array_append(arena, findings, finding);
}
