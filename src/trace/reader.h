/*
 * Reads a trace, packed or unpacked, in bounded memory. It sees the file as it was when opened.
 * A reader belongs to one thread.
 *
 * Whatever the file holds, these are true of all that a reader hands out:
 *   - strings end in a zero byte, and a field that holds an enum is 0 or one of its values;
 *   - the command, the environment and source lines are redacted (redact.h);
 *   - value_count is at most GTRACE_MAX_VALUES;
 *   - a node's `after` and `beside` hold only indices lower than its own;
 *   - a stream's frontier is at most pending.count (equal when no operation has a mark);
 *   - an operation's graph is 0 or in range.
 * Nothing else is checked. Take ids through lookup.h. Check a kernel's parameters against the size
 * of the arguments, a device ordinal before using it as an index or a shift, and any arithmetic on
 * values, sizes and times.
 */
#ifndef GTRACE_TRACE_READER_H
#define GTRACE_TRACE_READER_H

#include "trace/index.h"
#include "trace/reading.h"

enum trace_refusal_cause {
    TRACE_MISSING,
    TRACE_UNREADABLE, /* no permission, a folder, a terminal, an I/O error, no memory */
    TRACE_EMPTY,
    TRACE_FOREIGN, /* which a trace that another program compressed or archived is too */
    TRACE_TOO_NEW,
    TRACE_DAMAGED, /* no block at all could be read */
};

struct trace_refusal {
    enum trace_refusal_cause cause;
    char text[200]; /* printable, to follow "PATH: " */
};

enum trace_start {
    TRACE_FROM_START,
    TRACE_FROM_LAST_SEGMENT,
    TRACE_FROM_LAST_TWO_SEGMENTS, /* since the last may have only just begun */
};

struct trace_reader;

/* Whether it is a regular file whose first four bytes could be a trace's. Opens nothing else. */
bool trace_may_be_at(const char *path);

/* "-" is stdin. A pipe is first copied to a temporary file. NULL, with the reason, on failure. */
struct trace_reader *trace_reader_open(const char *path, struct trace_refusal *refusal);

/* The same for a descriptor, which stays the caller's. */
struct trace_reader *trace_reader_open_fd(int fd, struct trace_refusal *refusal);

void trace_reader_close(struct trace_reader *reader);    /* accepts NULL */
void trace_reader_cleanup(struct trace_reader **reader); /* for CLEANUP() */

/* These four read only the blocks that they need. Their results last until the reader is closed. */
const struct trace_process *trace_reader_process(const struct trace_reader *reader);
const struct trace_condition *trace_reader_condition(const struct trace_reader *reader);
/* The last batch's; all zeros when there is none. */
const struct trace_status *trace_reader_status(struct trace_reader *reader);
/* The last incident, which may be a withdrawn one, or NULL. */
const struct trace_incident *trace_reader_incident(struct trace_reader *reader);

/* True if the last incident was not withdrawn, or was lost. Reads nothing. */
bool trace_reader_holds_failure(const struct trace_reader *reader);

/* Says where the next reading comes from. A new reader is at the start. */
void trace_reader_seek(struct trace_reader *reader, enum trace_start start);

/*
 * The next batch, or NULL at the end. Damage is passed over and noted in the condition. The batch
 * lasts until the next call. Strings and id lists of the dictionary, devices and notes last until
 * a reading has new_segment, and so outlive the end; the tables themselves may move at each call.
 */
const struct trace_reading *trace_reader_next(struct trace_reader *reader);

/* Where a file can be cut, so that it keeps its last two segments. */
struct trace_cut {
    uint64_t offset;
    struct trace_trim before; /* all that the file would then lack */
    struct trace_index last_index;
};

/* False if it has no more than those, or is not as the recorder wrote it. Seeks. */
bool trace_reader_find_cut(struct trace_reader *reader, struct trace_cut *cut);

/* How far the readings have come since the last seek, from 0 to 1. */
double trace_reader_progress(const struct trace_reader *reader);

/* Looks for damage in the whole file if that is quick (about 0.1 s). Readings are not disturbed. */
void trace_reader_check(struct trace_reader *reader);

/*
 * Closes the file and frees the readings, so that thousands of readers can be kept. The process,
 * the condition, and a status and incident that were already asked for remain.
 */
void trace_reader_release(struct trace_reader *reader);

#endif
