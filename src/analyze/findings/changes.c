#include "analyze/findings/changes.h"

#include "analyze/common/words.h"
#include "analyze/incident/prototype.h"
#include "support/units.h"
#include "trace/lookup.h"

#include "analyze/common/frames.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_CHANGES = 5
};

struct comparison {
    const struct work *now;
    struct work then;
    struct arena *arena;
    const char *changes;
    size_t count;
};

static void add_change(struct comparison *comparison, const char *what, const char *from,
                       const char *to)
{
    struct arena *arena = comparison->arena;
    if (comparison->count++ < MAX_CHANGES)
        comparison->changes = words_join(arena, comparison->changes, "; ",
                                         words_format(arena, "%s from %s to %s", what, from, to));
}

static const char *shape_text(const uint32_t shape[3], struct arena *arena)
{
    return words_format(arena, "%s", format_shape(shape).text);
}

static void compare_shapes(struct comparison *comparison)
{
    const struct trace_signature *then = comparison->then.signature;
    const struct trace_signature *now = comparison->now->signature;
    struct arena *arena = comparison->arena;
    if (memcmp(then->grid, now->grid, sizeof(now->grid)) != 0)
        add_change(comparison, "the grid", shape_text(then->grid, arena),
                   shape_text(now->grid, arena));
    if (memcmp(then->block, now->block, sizeof(now->block)) != 0)
        add_change(comparison, "the block", shape_text(then->block, arena),
                   shape_text(now->block, arena));
    if (then->shared_bytes != now->shared_bytes)
        add_change(comparison, "shared memory", words_bytes(arena, then->shared_bytes),
                   words_bytes(arena, now->shared_bytes));
}

/* A caching allocator moves buffers all the time, so only the alignment is news. */
static void compare_pointers(struct comparison *comparison)
{
    struct arena *arena = comparison->arena;
    for (struct word now = {0};
         comparison->count < MAX_CHANGES && work_next_word(comparison->now, &now);) {
        struct word then = {.value = argument_word(comparison->then.arguments, now.position)};
        if (address_alignment(now.value) < address_alignment(then.value) &&
            work_address(comparison->now, &now).allocation &&
            work_address(&comparison->then, &then).allocation)
            add_change(comparison,
                       words_format(arena, "the alignment of %s", word_name(&now, arena)),
                       words_format(arena, "at least %" PRIu32, address_alignment(then.value)),
                       words_counted(arena, address_alignment(now.value), "byte", "bytes"));
    }
}

/* False unless the parameter looks like a count or an index, rather than a float or an address. */
static bool read_integer(const trace_bytes *arguments, const struct trace_parameter *parameter,
                         int64_t *value)
{
    if ((size_t)parameter->offset + parameter->size > arguments->count)
        return false;
    if (parameter->size == sizeof(int64_t)) {
        *value = (int64_t)argument_word(arguments, parameter->offset);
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
    struct address_facts facts = work_address(work, &(struct word){.value = (uint64_t)value});
    return class == TYPE_POINTER ||
           (class != TYPE_NUMBER && (facts.allocation || facts.class == ADDRESS_HOST));
}

static void compare_integers(struct comparison *comparison)
{
    const struct trace_kernel *kernel = comparison->now->kernel;
    struct arena *arena = comparison->arena;
    struct prototype prototype;
    prototype_read(&prototype, kernel);
    for (size_t i = 0; i < kernel->parameters.count && comparison->count < MAX_CHANGES; i++) {
        int64_t then, now;
        if (read_integer(comparison->then.arguments, &kernel->parameters.items[i], &then) &&
            read_integer(comparison->now->arguments, &kernel->parameters.items[i], &now) &&
            then != now && !may_be_pointer(&comparison->then, &prototype, i, then) &&
            !may_be_pointer(comparison->now, &prototype, i, now))
            add_change(comparison, words_format(arena, "parameter %zu", i + 1),
                       words_format(arena, "%" PRId64, then), words_format(arena, "%" PRId64, now));
    }
}

/* The latest from the same line, or failing that from any. */
static const struct trace_operation *last_good(const struct work *work, bool *same_line)
{
    struct launch_history history;
    index_history(work->index, work->operation, work->signature->kernel, work->arguments->count,
                  &history);
    for (size_t i = 0; i < history.count; i++) {
        uint32_t site =
            trace_signature(work->index->dictionary, history.launches[i]->signature)->site;
        *same_line = index_same_line(work->index, site, work->signature->site);
        if (*same_line)
            return history.launches[i];
    }
    return history.count ? history.launches[0] : NULL;
}

void changes_find(const struct work *work, finding_list *findings, struct arena *arena)
{
    bool same_line = false;
    const struct trace_operation *good =
        work->signature->kind == GTRACE_KIND_LAUNCH ? last_good(work, &same_line) : NULL;
    if (!good)
        return;
    struct comparison comparison = {work, work_of(work->index, good, NULL), arena, "", 0};
    index_start_check(work->index);
    compare_shapes(&comparison);
    compare_integers(&comparison);
    compare_pointers(&comparison);
    if (!comparison.count)
        return;
    const struct trace_dictionary *dictionary = work->index->dictionary;
    const char *text = words_format(
        arena, "Changed since the kernel's last good launch%s: %s.",
        same_line ? " from this line" : site_at(arena, dictionary, comparison.then.signature->site),
        comparison.changes);
    struct finding *finding = finding_add(findings, FINDING_CHANGED, false, text, arena);
    if (finding)
        finding_add_place(finding, "last good", dictionary, good, arena);
}
