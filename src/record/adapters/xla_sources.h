/* Reads the titles and the source locations of XLA's NVTX ranges. */
#ifndef GTRACE_RECORD_ADAPTERS_XLA_SOURCES_H
#define GTRACE_RECORD_ADAPTERS_XLA_SOURCES_H

#include "record/stack/compiled.h"

/* None is NULL. */
struct xla_operation {
    const char *module;    /* its name: "jit_step" */
    const char *common;    /* the outer frames that all of the module's operations share */
    const char *title;     /* "Thunk:#name=jit(step)/dot_general,..." */
    const char *locations; /* a tree of the frames below those */
};

void xla_sources_read(struct compiled *compiled, const struct xla_operation *operation);

#endif
