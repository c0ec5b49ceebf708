/* Files and descriptors. Thread-safe. */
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

/* For paths that came from a traced program or a trace, which may name a pipe or a device. */
struct regular_file regular_file_open(const char *path);
void regular_file_close(struct regular_file *file);

/* On the wall clock. */
uint64_t regular_file_modified_ns(const struct regular_file *file);

/* False unless all of it was read. Files are not mapped, since one cut short would then fault. */
bool regular_file_read(const struct regular_file *file, uint64_t offset, void *out, size_t size);

/* Makes the folders that lead to this file, as `mkdir -p` does. False, with errno set, on failure.
 */
bool make_parent_folders(const char *path);

/* Closes it unless it is -1. */
void descriptor_close(int *descriptor);

/* False, with errno set, unless all of it was written. */
bool write_all(int file, const void *bytes, size_t size);

/* A file in memory, with no name, that holds these bytes. -1 on failure, as at a bad address. */
int memory_file(const void *bytes, size_t size);

/* A private copy of a file that nobody will shorten. */
struct mapped_file {
    uint8_t *bytes;
    size_t size;
    bool is_whole;
};

struct mapped_file mapped_file_open(int file);
void mapped_file_close(struct mapped_file *mapped);

#endif
