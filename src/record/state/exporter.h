/* Turns the recorder's operations into a trace's, building a dictionary. For one thread at a time.
 */
#ifndef GTRACE_RECORD_STATE_EXPORTER_H
#define GTRACE_RECORD_STATE_EXPORTER_H

#include "record/stack/site_export.h"
#include "record/state/operation.h"

/* All zeros is empty. When memory runs out, ids are 0 and arena.failed is set. */
struct exporter {
    struct arena arena;
    struct trace_dictionary dictionary;
    struct site_exporter sites;
    struct map kernels;
    struct map threads;
    struct map streams;
    struct map signatures;
};

void exporter_deinit(struct exporter *exporter);

/* Each gives an id in the dictionary, adding the entry if it is new. */
uint32_t export_site(struct exporter *exporter, const struct site *site);
uint32_t export_kernel(struct exporter *exporter, const struct kernel *kernel);
uint32_t export_thread(struct exporter *exporter, const struct operation_shape *shape);
uint32_t export_stream(struct exporter *exporter, uint32_t number, uint32_t flags);
uint32_t export_signature(struct exporter *exporter, const struct signature *signature,
                          const char *label);

/* All but the arguments and the graph. The first does not read returned_ns. */
struct trace_operation export_call_in_flight(struct exporter *exporter,
                                             const struct operation *operation);
struct trace_operation export_operation(struct exporter *exporter,
                                        const struct operation *operation);

/* A copy in the exporter's arena. */
trace_bytes export_arguments(struct exporter *exporter, const struct operation *operation);

/* Adds the bytes of an upload to the incident's. Does nothing for another operation. */
void export_upload(struct exporter *exporter, const struct operation *operation,
                   struct trace_incident *incident);

#endif
