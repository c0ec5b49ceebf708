/* Opens paths that came from a traced program or a trace, which may name a pipe or a device. */
#ifndef GTRACE_SUPPORT_FILE_H
#define GTRACE_SUPPORT_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

struct regular_file {
    int descriptor; /* -1 if the path is no regular file that can be read */
    struct stat status;
};

struct regular_file regular_file_open(const char *path);
void regular_file_close(struct regular_file *file);

/* On the wall clock. */
uint64_t regular_file_modified_ns(const struct regular_file *file);

/* False unless all of it was read. Files are not mapped, since one cut short would then fault. */
bool regular_file_read(const struct regular_file *file, uint64_t offset, void *out, size_t size);

#endif
