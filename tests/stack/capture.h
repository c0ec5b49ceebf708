/* For unit tests of sites: exported stacks, and stacks of many shapes. */
#ifndef GTRACE_TESTS_STACK_CAPTURE_H
#define GTRACE_TESTS_STACK_CAPTURE_H

#include "record/stack/capture.h"
#include "record/stack/site_export.h"

#include <stdbool.h>

/* Keeps a function's own frame, with its name, on the stack. */
#if __has_attribute(noipa)
#define OWN_FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#else
#define OWN_FRAME __attribute__((noinline, disable_tail_calls))
#endif

typedef void *(*capture_function)(void);

struct exported {
    struct arena arena;
    struct trace_dictionary dictionary;
    struct site_exporter exporter;
    trace_ids sites;
};

void exported_deinit(struct exported *exported);

/* Exports the site and releases it. Gives its id in the dictionary. */
uint32_t exported_add(struct exported *exported, struct site *site);
void exported_annotate(struct exported *exported);

size_t exported_depth(const struct exported *exported, uint32_t site);
const struct trace_frame *exported_frame(const struct exported *exported, uint32_t site, size_t at);
const struct trace_module *exported_module(const struct exported *exported, uint32_t site,
                                           size_t at);

/* Starts the clock and the sites, once in a process. */
void capture_start(void);

/* site_capture(), from a frame of this name. */
void *capture_here(void);

/* Calls the function through `depth` frames, which differ for each value of the low bits. */
void *call_by_path(uint64_t path, int depth, capture_function function);

/* The path of a built plugin, "one" or "two". Valid until the thread's next call. */
const char *plugin_path(const char *name);

/* Loads the library, calls the function through it and unloads it. Notes where its code was. */
void *call_through(const char *library, capture_function function, void **code);

void copy_file(const char *from, const char *to);

#endif
