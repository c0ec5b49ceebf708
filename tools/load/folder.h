/* Finds the traces that lie in a folder. */
#ifndef GTRACE_TOOLS_LOAD_FOLDER_H
#define GTRACE_TOOLS_LOAD_FOLDER_H

#include "trace/model.h"

bool is_folder(const char *path);

/* The folder part of a path with its last slash; "" for a bare name. */
const char *folder_of(const char *path, struct arena *arena);

/*
 * Appends the regular files whose names start with the prefix. They come in order, rank2
 * before rank10. "" is the current folder. False, with errno, on failure.
 */
bool folder_list(trace_strings *paths, const char *folder, const char *prefix, struct arena *arena);

/*
 * Appends, in the same order, the files that begin as a trace may. Those whose names start
 * with the prefix or hold ".zst" come too, since a damaged trace may begin with anything. If the
 * folder has more than max_sniffed other entries, none of them is looked at.
 */
bool folder_find_traces(trace_strings *paths, const char *folder, const char *prefix,
                        size_t max_sniffed, struct arena *arena);

/* For trace.zst, the trace.rankN.zst and trace.pidN.zst files beside it. */
trace_strings list_variants(const char *path, struct arena *arena);

/* What a file name has before its first dot or %: the part that a job's traces have in common. */
const char *name_stem(const char *path, struct arena *arena);

#endif
