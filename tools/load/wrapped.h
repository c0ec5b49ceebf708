/* What to tell the user of a file that another program compressed or archived. */
#ifndef GTRACE_TOOLS_LOAD_WRAPPED_H
#define GTRACE_TOOLS_LOAD_WRAPPED_H

#include "trace/reader.h"

/* The refusal's text, or for a wrapped file one with the command that unpacks it. */
const char *refusal_words(const char *path, const struct trace_refusal *refusal,
                          struct arena *arena);

/* "it is compressed with gzip; unpack it first: gzip -dk trace.zst.gz" */
const char *wrapped_words(const char *path, const struct wrapping *wrapping, struct arena *arena);

/* Whether its name says that it is one trace, of which no unpacked copy lies beside it. */
bool wrapped_hides_trace(const char *path, const struct wrapping *wrapping, struct arena *arena);

/* Says on stderr how to unpack the first few of those that are wrapped. Gives how many are. */
size_t wrapped_warn(const trace_strings *paths, struct arena *arena);

#endif
