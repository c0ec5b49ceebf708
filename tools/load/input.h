/* Opening and walking a trace for a subcommand. Whatever goes wrong is told on stderr. */
#ifndef GTRACE_TOOLS_LOAD_INPUT_H
#define GTRACE_TOOLS_LOAD_INPUT_H

#include "cli/command.h"
#include "cli/progress.h"

#include "symbols/resolver.h"
#include "trace/reader.h"

#define DEFAULT_TRACE "trace.zst"

/* All zeros is closed. */
struct input {
    const char *path;
    char *own_path; /* the same, if it is the input's to free */
    struct trace_reader *reader;
    struct progress_bar bar;
    struct symbols symbols;
    struct symbols *shared_symbols; /* used in place of those, unless NULL */
    struct named_dictionary named;
    struct arena named_arena;
};

/* The first operand, or trace.zst. */
const char *input_path(const struct arguments *arguments);

/* "-" is stdin. On failure prints why and gives false. */
bool input_open(struct input *input, const char *path);
void input_deinit(struct input *input);

/* trace_reader_seek(), for one more walk with a progress bar of its own. */
void input_seek(struct input *input, enum trace_start start);

/* trace_reader_next(), with a progress bar that is erased at the end. */
const struct trace_reading *input_next(struct input *input);

/*
 * The dictionary of the latest reading, with native symbols.
 * Its address never changes, and its ids and strings last as long as those of the reading.
 */
const struct trace_dictionary *input_named_dictionary(struct input *input,
                                                      const struct trace_reading *reading);

/* After a walk: one line on stderr for each way in which the trace is not the whole run. */
void input_warn_of_gaps(struct input *input);

/* Whether it is a regular file that starts as a capsule does. */
bool is_capsule(const char *path);

#endif
