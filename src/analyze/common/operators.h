/* What a stack says of operators, autograd and compiled code. Any id is safe, 0 too. Thread-safe.
 */
#ifndef GTRACE_ANALYZE_COMMON_OPERATORS_H
#define GTRACE_ANALYZE_COMMON_OPERATORS_H

#include "trace/model.h"

/* The framework's operator, such as "at::native::embedding_symint", or NULL. */
const char *site_operator(const struct trace_dictionary *dictionary, uint32_t site,
                          struct arena *arena);

/* The same as a user would write it, such as "embedding" or "tanh, mul", or NULL. */
const char *site_operator_name(const struct trace_dictionary *dictionary, uint32_t site,
                               struct arena *arena);

/* The autograd node that was running, such as "GatherBackward0", or NULL. */
const char *site_autograd_node(const struct trace_dictionary *dictionary, uint32_t site,
                               struct arena *arena);

/* Whether the work is part of an optimizer's update. */
bool site_is_optimizers(const struct trace_dictionary *dictionary, uint32_t site);

/* For backward work, the site that made its autograd node, or 0. That site has none itself. */
uint32_t site_forward(const struct trace_dictionary *dictionary, uint32_t site);

/* The site whose line defines the work: site_forward(), unless a custom backward() or hook ran. */
uint32_t site_source(const struct trace_dictionary *dictionary, uint32_t site);

/*
 * The site at whose line a table counts the work: its own, except in a compiled backward pass. That
 * has only the framework's lines, so it counts at its forward line.
 */
uint32_t site_counted_at(const struct trace_dictionary *dictionary, uint32_t site);

enum {
    MAX_SITE_SOURCES = 16
};

struct site_sources {
    size_t count;
    uint32_t sites[MAX_SITE_SOURCES]; /* none has sources or a forward site itself */
};

/* The stacks that a site's kernel was compiled from. */
struct site_sources site_compiled_from(const struct trace_dictionary *dictionary, uint32_t site);

/* One of those for each line, in order of line; failing any, site_source(). Never empty. */
struct site_sources site_source_lines(const struct trace_dictionary *dictionary, uint32_t site);

/* The lines of those, such as "model.py:3, 4" or "a.py:3, b.py:9". NULL if there is none. */
const char *site_source_location(const struct trace_dictionary *dictionary, uint32_t site,
                                 struct arena *arena);

/* Whether torch.compile made the kernel, and was not asked to keep its lines. */
bool site_lacks_provenance(const struct trace_dictionary *dictionary, uint32_t site);

#endif
