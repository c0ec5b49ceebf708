#include "record/writer/totals.h"

#include "record/state/kernel.h"
#include "trace/lookup.h"

#include <stdlib.h>

enum {
    MAX_WORK_ROWS = 4096,
    MAX_ERROR_ROWS = 256,
};

struct total_row {
    struct operation first; /* holds the row's site and kernel */
    struct trace_total work;
    struct trace_error_total error;
};

static struct total_row *add_row(struct map *rows, uint64_t key, const struct operation *first)
{
    struct total_row *row = calloc(1, sizeof(*row));
    if (!row || !map_put_pointer(rows, key, row)) {
        free(row);
        return NULL;
    }
    row->first = *first;
    operation_retain(first);
    return row;
}

/* Once the table is full, operations of one class share a row with no site and no kernel. */
static struct total_row *find_row(struct map *rows, size_t most, uint64_t class,
                                  const struct operation *operation)
{
    uint64_t key = hash_mix(hash_mix(hash_mix(0, class), site_id(operation->site)),
                            operation->kernel ? operation->kernel->name_hash : 0);
    struct total_row *row = map_get_pointer(rows, key);
    if (row || rows->count < most)
        return row ? row : add_row(rows, key, operation);
    row = map_get_pointer(rows, class);
    return row ? row : add_row(rows, class, &(struct operation){.shape = operation->shape});
}

static void add_error(struct totals *totals, const struct operation *error)
{
    uint64_t class = hash_mix(hash_mix(0, error->values[0]), (uintptr_t)error->shape.call);
    struct total_row *row = find_row(&totals->errors, MAX_ERROR_ROWS, class, error);
    if (!row)
        return;
    if (!row->error.count++)
        row->error.first_ns = error->entered_ns;
    row->error.code = (uint32_t)error->values[0];
    row->error.bytes = error->values[1];
    row->error.last_ns = error->entered_ns;
}

void totals_add(struct totals *totals, const struct operation *operation)
{
    uint8_t kind = operation->shape.kind;
    if (kind == GTRACE_KIND_ERROR)
        add_error(totals, operation);
    bool measures = kind == GTRACE_KIND_SAMPLE || kind == GTRACE_KIND_SPAN;
    if (!measures &&
        (!trace_kind(kind)->can_fault || operation->shape.flags & GTRACE_FLAG_CAPTURED))
        return;

    uint8_t subject = measures ? operation->shape.subject : kind;
    struct total_row *row = find_row(&totals->work, MAX_WORK_ROWS, subject, operation);
    if (!row)
        return;
    row->work.kind = subject;
    if (kind == GTRACE_KIND_SAMPLE) {
        row->work.sampled_ns += operation->values[0] * NS_PER_US;
    } else if (kind == GTRACE_KIND_SPAN) {
        row->work.spans++;
        row->work.span_ns += operation->values[0];
    } else {
        row->work.calls++;
    }
}

void totals_export(const struct totals *totals, struct exporter *exporter,
                   struct trace_checkpoint *checkpoint, struct arena *arena)
{
    map_for_each(entry, &totals->work) {
        const struct total_row *row = entry->pointer;
        struct trace_total total = row->work;
        total.kernel = export_kernel(exporter, row->first.kernel);
        total.site = export_site(exporter, row->first.site);
        array_append(arena, &checkpoint->totals, total);
    }
    map_for_each(entry, &totals->errors) {
        const struct total_row *row = entry->pointer;
        struct trace_error_total total = row->error;
        total.signature = export_signature(exporter, &row->first, NULL);
        array_append(arena, &checkpoint->errors, total);
    }
}
