/*
 * Drops a log's oldest segments by copying the rest to a new file, which then takes its name. The
 * old file stays whole until then, and can still be appended to. Functions that fail set errno.
 */
#ifndef GTRACE_RECORD_WRITER_TRIM_H
#define GTRACE_RECORD_WRITER_TRIM_H

#include "record/writer/log.h"
#include "record/writer/names.h"

/* The frames that a trace never loses. */
struct keepsakes {
    struct compressed_frame process;
    struct compressed_frame incident; /* the latest that was written, if any */
};

/* All zeros is idle. */
struct trimming {
    bool active;
    bool named; /* the file system has no nameless files, so the new one is NAME.trimming */
    struct path temporary;
    struct log target;
    struct log_copy copy;
};

/* The oldest segment from which on the log has at most `size` bytes, or else the newest. NULL if
 * the log has no segment. */
const struct mark *trim_choose(const struct log *log, uint64_t size);

/* Writes the process block to an empty log, and the trim block if anything went. */
bool trim_write_opening(struct log *log, const struct keepsakes *keepsakes,
                        const struct trace_trim *trim);

/* Adds the latest incident if the log lacks it. */
bool trim_write_closing(struct log *log, const struct keepsakes *keepsakes);

/* After a failure of any of these, trimming is idle again and the log is as it was. */
bool trim_begin(struct trimming *trimming, const struct path *path, const struct mark *cut,
                const struct keepsakes *keepsakes);
bool trim_step(struct trimming *trimming, const struct log *log);
bool trim_finish(struct trimming *trimming, const struct path *path, struct log *log,
                 const struct keepsakes *keepsakes);

void trim_cancel(struct trimming *trimming);

/* Removes the unfinished copy that a killed process may have left beside this name. */
void trim_remove_leftover(const struct path *path);

#endif
