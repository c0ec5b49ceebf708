/* Tells what a file is from its start, of which it reads 129 KiB at most. Thread-safe. */
#ifndef GTRACE_TRACE_SNIFF_H
#define GTRACE_TRACE_SNIFF_H

#include <stdbool.h>

/* A compressor or an archiver that a trace may have been put through. */
struct wrapping {
    const char *description; /* to follow "it is " */
    const char *program;     /* that undoes it */
    const char *suffix;      /* that a compressor gives its files; NULL for an archive */
};

enum content_kind {
    CONTENT_UNKNOWN, /* which a trace with a damaged start is too */
    CONTENT_TRACE,
    CONTENT_WRAPPED,    /* what is inside may be anything */
    CONTENT_OTHER_ZSTD, /* sound, and no trace */
};

struct content {
    enum content_kind kind;
    const struct wrapping *wrapping; /* NULL unless it is wrapped */
};

/* The descriptor is of a regular file, and its offset is left alone. */
struct content sniff_descriptor(int fd);

/* Anything but a regular file is unknown, and is not opened. */
struct content sniff_path(const char *path);

#endif
