/*
 * The trace on disk, kept readable at every moment whatever happens to it. Each trouble gets a
 * notice. A file belongs to one thread, which must block SIGXFSZ.
 */
#ifndef GTRACE_RECORD_WRITER_FILE_H
#define GTRACE_RECORD_WRITER_FILE_H

#include "record/writer/trim.h"

struct file {
    struct names names;
    struct path path;
    struct log log;
    struct keepsakes keepsakes;
    struct trimming trimming;
    uint64_t max_size;        /* from the settings; UINT64_MAX for none */
    uint64_t limit;           /* that, or less while the disk is short of space */
    uint32_t writers;         /* the processes that share the disk's free space */
    uint64_t unchecked_bytes; /* given to it since that was last looked at */
    bool needs_segment;       /* a batch was lost, so the rest of its segment is of no use */
    uint64_t lost_events;     /* that were given to it and are not in it, trimmed ones aside */
    bool cannot_trim;         /* copying failed; if it fails again, the file starts over */
    bool told_of_loss;
};

/* Claims a name and writes the process block. False if there is to be no trace. */
bool file_open(struct file *file, const char *pattern, const struct trace_process *process);

/* False if the frame was not written. */
bool file_add_batch(struct file *file, const struct compressed_frame *frame);

/* Both take the place of the newest batches on a full disk. This one keeps the frame's bytes. */
bool file_add_incident(struct file *file, struct compressed_frame *frame);
bool file_add_last_word(struct file *file, const struct compressed_frame *frame);

/* Trimming is done in steps, for when there is nothing else to write. */
bool file_is_trimming(const struct file *file);
void file_trim_step(struct file *file);

/* Async-signal-safe. */
void file_abandon(struct file *file);

#endif
