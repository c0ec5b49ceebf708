/* Gives native frames their functions, files and lines from this machine's files. One thread. */
#ifndef GTRACE_SYMBOLS_RESOLVER_H
#define GTRACE_SYMBOLS_RESOLVER_H

#include "support/map.h"
#include "trace/model.h"

/* All zeros is ready. It remembers every answer, so share one among the traces of a job. */
struct symbols {
    struct arena arena;
    struct map modules;
};

void symbols_deinit(struct symbols *symbols);

/*
 * A copy of a dictionary in which native frames have all that could be found, and each inlined call
 * is a frame of its own, with the address of the frame that holds it. Frames are renumbered; all
 * other ids stay. A frame whose module is missing here, or is another build, keeps the names in the
 * trace. Frames that `quotes` accepts get their source line, if its file has not changed since the
 * run. It borrows from the original, the symbols and the arena. All zeros is empty.
 */
struct named_dictionary {
    struct trace_dictionary dictionary;
    trace_ids last_frames; /* for each frame of the original: the id of the last that it became */
};

typedef bool frame_filter(const struct trace_dictionary *dictionary,
                          const struct trace_frame *frame);

/* Brings the copy up to date with an original that has grown. */
void symbols_extend(struct symbols *symbols, const struct trace_process *process,
                    struct named_dictionary *named, const struct trace_dictionary *original,
                    frame_filter *quotes, struct arena *arena);

/* Replaces a dictionary that has stopped growing by such a copy. */
void symbols_resolve(struct symbols *symbols, const struct trace_process *process,
                     struct trace_dictionary *dictionary, frame_filter *quotes,
                     struct arena *arena);

#endif
