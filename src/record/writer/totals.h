/* Running totals of work and errors, which each checkpoint carries. For one thread at a time. */
#ifndef GTRACE_RECORD_WRITER_TOTALS_H
#define GTRACE_RECORD_WRITER_TOTALS_H

#include "record/state/exporter.h"

/* All zeros is empty. The tables are bounded, and live as long as the process. */
struct totals {
    struct map work;
    struct map errors;
};

void totals_add(struct totals *totals, const struct operation *operation);

void totals_export(const struct totals *totals, struct exporter *exporter,
                   struct trace_checkpoint *checkpoint, struct arena *arena);

#endif
