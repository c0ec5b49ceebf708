#include "analyze/usage/profile_rows.h"

#include "analyze/common/frames.h"
#include "analyze/common/names.h"
#include "analyze/common/operators.h"
#include "trace/lookup.h"

#include <stdlib.h>

enum {
    TABLE_BYTES = 32 << 20,
    MAX_STACK_DEPTH = 200,
};

void profile_table_deinit(struct profile_table *table)
{
    free(table->rows);
    map_deinit(&table->by_key);
    map_deinit(&table->by_site);
    arena_deinit(&table->arena);
    *table = (struct profile_table){0};
}

void profile_table_start_segment(struct profile_table *table)
{
    map_deinit(&table->by_site);
}

/* Rows are told apart by this alone: among 100,000, two collide once in billions of runs. */
static uint64_t hash_key(const struct profile_key *key)
{
    uint64_t hash = hash_mix(0, key->parent ? key->parent->number : 0);
    hash = hash_mix(hash, (uint64_t)key->role << 32 | key->line);
    return hash_text(hash_text(hash_text(hash, key->name), key->file), key->location);
}

struct profile_row *profile_table_other(struct profile_table *table)
{
    table->other.key = (struct profile_key){.role = PROFILE_UNKNOWN, .name = "[other]"};
    return &table->other;
}

static struct profile_row *find_or_add(struct profile_table *table, struct profile_key key)
{
    if (key.parent == &table->other)
        return &table->other;
    uint64_t hash = hash_key(&key);
    struct profile_row *row = map_get_pointer(&table->by_key, hash);
    if (row)
        return row;
    if (table->arena.failed)
        return profile_table_other(table);

    struct arena *arena = &table->arena;
    arena->limit = TABLE_BYTES;
    key.name = arena_strdup(arena, key.name);
    key.file = arena_strdup(arena, key.file);
    key.location = arena_strdup(arena, key.location);
    key.source = arena_strdup(arena, key.source);
    row = arena_alloc(arena, 1, sizeof(*row));
    if (arena->failed || !map_put_pointer(&table->by_key, hash, row))
        return profile_table_other(table);
    row->key = key;
    row->number = table->by_key.count;
    return row;
}

static struct profile_row *named_row(struct profile_table *table, struct profile_row *parent,
                                     enum profile_role role, const char *name)
{
    return find_or_add(table, (struct profile_key){.parent = parent, .role = role, .name = name});
}

static struct profile_row *work_row(struct profile_table *table, struct profile_row *parent,
                                    const struct trace_dictionary *dictionary, uint32_t kernel,
                                    uint32_t kind)
{
    static const char *const names[] = {
        [GTRACE_KIND_LAUNCH] = "[unnamed kernel]",
        [GTRACE_KIND_GRAPH_LAUNCH] = "[graph replay]",
        [GTRACE_KIND_COPY] = "[copy]",
        [GTRACE_KIND_MEMSET] = "[memset]",
        [GTRACE_KIND_PREFETCH] = "[prefetch]",
    };
    const char *symbol = trace_kernel(dictionary, kernel)->name;
    if (symbol)
        return named_row(table, parent, PROFILE_KERNEL, symbol);
    bool known = kind < COUNT_OF(names) && names[kind];
    return named_row(table, parent, PROFILE_WORK, known ? names[kind] : "[unknown work]");
}

/* One site on its way to a row. */
struct stack_walk {
    struct profile_table *table;
    const struct trace_dictionary *dictionary;
    struct arena *scratch;
    struct profile_row *row; /* the innermost so far, or NULL */
};

static void enter_frame(struct stack_walk *walk, const struct trace_frame *frame, bool with_line)
{
    struct profile_key key = {
        .parent = walk->row, .role = PROFILE_FRAME, .name = frame->function, .file = frame->file};
    if (with_line || !frame->function) {
        key.line = frame->line;
        key.source = frame->source;
        key.location = frame_location(walk->dictionary, frame, walk->scratch);
    } else if (frame->file) {
        const char *cell = frame_notebook_cell(frame, walk->scratch);
        key.location = cell ? cell : name_of_file(frame->file);
    }
    walk->row = find_or_add(walk->table, key);
}

static void enter_frames(struct stack_walk *walk, const trace_ids *ids, size_t skipped,
                         bool with_libraries)
{
    const struct trace_dictionary *dictionary = walk->dictionary;
    for (size_t i = ids->count < MAX_STACK_DEPTH ? ids->count : MAX_STACK_DEPTH; i-- > skipped;) {
        const struct trace_frame *frame = trace_frame(dictionary, ids->items[i]);
        if (with_libraries || frame_is_users(dictionary, frame))
            enter_frame(walk, frame, true);
    }
}

static void enter_line_frame(struct stack_walk *walk, uint32_t site, bool with_line)
{
    const struct trace_frame *frame =
        site_line_frame(walk->dictionary, site_counted_at(walk->dictionary, site));
    if (frame)
        enter_frame(walk, frame, with_line);
    else
        walk->row = named_row(walk->table, NULL, PROFILE_UNKNOWN, "[no stack]");
}

/* A kernel that fuses several lines has a row for that set of them. */
static void enter_source(struct stack_walk *walk, uint32_t site)
{
    struct site_sources lines = site_source_lines(walk->dictionary, site);
    if (lines.count == 1) {
        enter_line_frame(walk, lines.sites[0], true);
        return;
    }
    const struct trace_frame *first = site_line_frame(walk->dictionary, lines.sites[0]);
    walk->row =
        find_or_add(walk->table, (struct profile_key){.role = PROFILE_FRAME,
                                                      .name = first->function,
                                                      .file = first->file,
                                                      .line = first->line,
                                                      .location = site_source_location(
                                                          walk->dictionary, site, walk->scratch)});
}

static void enter_stack(struct stack_walk *walk, uint32_t id, bool with_libraries)
{
    const struct trace_site *site = trace_site(walk->dictionary, id);
    if (site->python.count)
        enter_frames(walk, &site->python, 0, with_libraries);
    else
        enter_frames(walk, &site->native, site_stub_depth(walk->dictionary, id), with_libraries);
    if (!walk->row)
        enter_line_frame(walk, id, true);
    const char *operators[] = {
        site_autograd_node(walk->dictionary, id, walk->scratch),
        site_operator(walk->dictionary, id, walk->scratch),
    };
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        if (operators[i])
            walk->row = named_row(walk->table, walk->row, PROFILE_OPERATOR, operators[i]);
    }
}

/* A backward pass runs general operators, so its node says more. */
static void enter_operator(struct stack_walk *walk, uint32_t site)
{
    const char *name = trace_site(walk->dictionary, site)->operators;
    if (!name)
        name = site_autograd_node(walk->dictionary, site, walk->scratch);
    if (!name)
        name = site_operator_name(walk->dictionary, site, walk->scratch);
    walk->row = name ? named_row(walk->table, NULL, PROFILE_OPERATOR, name)
                     : named_row(walk->table, NULL, PROFILE_UNKNOWN, "[no operator]");
}

static bool is_tree(enum profile_grouping grouping)
{
    return grouping == PROFILE_BY_STACK || grouping == PROFILE_BY_FULL_STACK;
}

static struct profile_row *site_row(struct profile_table *table, enum profile_grouping grouping,
                                    const struct trace_dictionary *dictionary, uint32_t site)
{
    struct profile_row *known = map_get_pointer(&table->by_site, site);
    if (known)
        return known;
    CLEANUP(arena_deinit) struct arena scratch = {0};
    struct stack_walk walk = {.table = table, .dictionary = dictionary, .scratch = &scratch};
    if (is_tree(grouping))
        enter_stack(&walk, site, grouping == PROFILE_BY_FULL_STACK);
    else if (grouping == PROFILE_BY_OPERATOR)
        enter_operator(&walk, site);
    else if (grouping == PROFILE_BY_SOURCE)
        enter_source(&walk, site);
    else
        enter_line_frame(&walk, site, grouping == PROFILE_BY_LINE);
    map_put_pointer(&table->by_site, site, walk.row); /* only a cache, so it may fail */
    return walk.row;
}

struct profile_row *profile_table_row(struct profile_table *table, enum profile_grouping grouping,
                                      const struct trace_dictionary *dictionary,
                                      const struct trace_signature *signature, uint32_t kind)
{
    if (grouping == PROFILE_BY_KERNEL)
        return work_row(table, NULL, dictionary, signature->kernel, kind);
    if (grouping == PROFILE_BY_RANGE) {
        return signature->label ? named_row(table, NULL, PROFILE_RANGE, signature->label)
                                : named_row(table, NULL, PROFILE_UNKNOWN, "[no range]");
    }
    struct profile_row *row = site_row(table, grouping, dictionary, signature->site);
    return is_tree(grouping) ? work_row(table, row, dictionary, signature->kernel, kind) : row;
}

static int compare_rows(const void *left, const void *right)
{
    const struct profile_row *a = *(struct profile_row *const *)left;
    const struct profile_row *b = *(struct profile_row *const *)right;
    if (profile_row_ns(a) != profile_row_ns(b))
        return profile_row_ns(a) > profile_row_ns(b) ? -1 : 1;
    if (a->calls != b->calls)
        return a->calls > b->calls ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

bool profile_table_sort(struct profile_table *table,
                        bool (*keep)(const struct profile_row *row, const void *context),
                        const void *context)
{
    table->rows = calloc(table->by_key.count + 1, sizeof(*table->rows));
    if (!table->rows)
        return false;
    map_for_each(entry, &table->by_key) {
        if (keep(entry->pointer, context))
            table->rows[table->count++] = entry->pointer;
    }
    if (keep(&table->other, context))
        table->rows[table->count++] = &table->other;
    qsort(table->rows, table->count, sizeof(*table->rows), compare_rows);
    return true;
}

bool profile_average_percent(const struct profile_average *average, double *percent)
{
    if (average->weight <= 0)
        return false;
    *percent = average->sum / average->weight / 100;
    return true;
}
