/*
 * An executable graph as it stands between two updates. A replay holds the version that it ran,
 * so an update does not change what an earlier replay is blamed for. Counted by reference.
 */
#ifndef GTRACE_RECORD_STATE_GRAPH_VERSION_H
#define GTRACE_RECORD_STATE_GRAPH_VERSION_H

#include "record/state/exporter.h"
#include "record/state/graph/work.h"

struct graph_version {
    atomic_uint references;
    struct graph_layout *layout;
    uint64_t built_ns;
    struct graph_work *work[]; /* by the layout's indices */
};

/* Takes a reference to the layout. The work starts as the original's, or else empty. NULL on
 * failure. */
struct graph_version *graph_version_create(struct graph_layout *layout,
                                           const struct graph_version *original);

/* Both take NULL, and are thread-safe. */
struct graph_version *graph_version_retain(struct graph_version *version);
void graph_version_release(struct graph_version *version);

/* These read the markers, so hold context_lifetime. `replay` is one that may be running. */

/* A number that changes whenever a marker is reached. */
uint64_t graph_version_progress(const struct graph_version *version);

/* A node that is running, or NULL when the markers do not tell. */
const struct operation *graph_version_running(const struct graph_version *version, uint64_t replay);

struct trace_graph graph_version_export(const struct graph_version *version, uint64_t replay,
                                        struct exporter *exporter);

#endif
