/* Names for work, threads, arguments and tensors, as parts of sentences. They hold raw text. */
#ifndef GTRACE_REPORT_WORDS_THINGS_H
#define GTRACE_REPORT_WORDS_THINGS_H

#include "analyze/incident/work.h"

/* A kernel's bare name, or "a copy", "a graph replay", "a wait for an event"... */
const char *words_work(struct arena *arena, const struct trace_dictionary *dictionary,
                       const struct trace_signature *signature);

/* The same, but a framework's kernel goes by its operator: "clamp", or "div in SqrtBackward0". */
const char *words_operator(struct arena *arena, const struct trace_dictionary *dictionary,
                           const struct trace_signature *call);

/* " at model.py:14", for the lines that define a site's work, or "". */
const char *words_at_source(struct arena *arena, const struct trace_dictionary *dictionary,
                            uint32_t site);

/* `thread 4121 "python"`. */
const char *words_thread(struct arena *arena, const struct trace_dictionary *dictionary,
                         uint32_t thread);

/* "int64 [16, 60]", or NULL if it has no shape. */
const char *layout_words(const struct trace_layout *layout, struct arena *arena);

/* "[5, 41]". */
const char *layout_index_words(const struct trace_layout *layout, uint64_t position,
                               struct arena *arena);

/* "scale at model.py:19", or "a copy at model.py:19". */
const char *work_words(const struct work *work, struct arena *arena);

/* "parameter 2", "offset 8 of parameter 3", "the destination". */
const char *argument_name(const struct argument *argument, struct arena *arena);

/* The same after "the buffer": "in parameter 2", "at offset 8 of parameter 3". */
const char *argument_place(const struct argument *argument, struct arena *arena);

/* What it points to: "the int64 [16, 60] tensor", or else "the buffer in parameter 2". */
const char *argument_target(const struct work *work, const struct argument *argument,
                            struct arena *arena);

/* "ncclAllReduce of 4,096 bytes", or "ncclSend of 8 bytes to peer 1". */
const char *collective_words(const struct trace_collective *call, struct arena *arena);

#endif
