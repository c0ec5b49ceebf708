/* What a stack says of PyTorch's operators and autograd. Any id is safe, 0 too. Thread-safe. */
#ifndef GTRACE_ANALYZE_COMMON_OPERATORS_H
#define GTRACE_ANALYZE_COMMON_OPERATORS_H

#include "trace/model.h"

/* The framework's operator, such as "at::native::embedding_symint", or NULL. */
const char *site_operator(const struct trace_dictionary *dictionary, uint32_t site,
                          struct arena *arena);

/* The same as a user would write it, such as "embedding", or NULL. */
const char *site_operator_name(const struct trace_dictionary *dictionary, uint32_t site,
                               struct arena *arena);

/* The autograd node that was running, such as "GatherBackward0", or NULL. */
const char *site_autograd_node(const struct trace_dictionary *dictionary, uint32_t site,
                               struct arena *arena);

/* For backward work, the site that made its autograd node, or 0. That site has none itself. */
uint32_t site_forward(const struct trace_dictionary *dictionary, uint32_t site);

/* The site whose line defines the work: site_forward(), unless a custom backward() or hook ran. */
uint32_t site_source(const struct trace_dictionary *dictionary, uint32_t site);

#endif
