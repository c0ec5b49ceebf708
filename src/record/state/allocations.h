/* The memory that the application holds, and what it freed lately. Thread-safe. */
#ifndef GTRACE_RECORD_STATE_ALLOCATIONS_H
#define GTRACE_RECORD_STATE_ALLOCATIONS_H

#include "record/state/exporter.h"
#include "record/state/ring.h"

/* Takes an ALLOC that succeeded. */
void allocations_add(const struct operation *alloc);

/*
 * Takes a FREE that succeeded and adds it to the ring, with the size and kind of what it freed. An
 * unmap is added once for each range that it covers, and a handle's memory is freed by the call
 * that drops the last reference to it.
 */
void allocations_free(struct ring *ring, const struct operation *call);

/* The program got a handle for memory that is another process's, or is shared by several GPUs. */
void allocations_note_foreign_handle(uint64_t handle);

/* The program got another reference to a handle, which it has to release too. */
void allocations_retain_handle(uint64_t handle);

/* Sets the kind and the flags for a mapping of this handle. */
void allocations_describe_mapping(uint64_t handle, struct operation_shape *shape);

/* Frees all that a context held, in the name of the call that destroys it. */
void allocations_free_context(struct ring *ring, uint32_t context, const struct operation *call);

/* Takes the handle of a new texture or surface. The driver counts them up from 1. */
void allocations_note_texture(uint64_t handle);

/* The program was told where a module's variable is. */
void allocations_note_variable(uint64_t address, uint64_t size, const char *name);

void allocations_export_peak(struct trace_status *status);
void allocations_export_live(struct exporter *exporter, struct trace_checkpoint *checkpoint,
                             struct arena *arena);
void allocations_export_all(struct exporter *exporter, struct trace_incident *incident);

#endif
