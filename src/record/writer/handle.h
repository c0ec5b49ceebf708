/*
 * An open file in a process whose descriptors are not ours: the application may close any of them
 * and get the number again. So the number is kept high, where the application's own rarely reach,
 * and is checked against the file's identity before every use. A handle belongs to one thread.
 * Functions that fail set errno.
 */
#ifndef GTRACE_RECORD_WRITER_HANDLE_H
#define GTRACE_RECORD_WRITER_HANDLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

/* All zeros is closed. */
struct handle {
    int fd;
    dev_t device;
    ino_t inode;
};

/* Opens for reading and writing, with mode 0600 and these further flags. Follows no link. */
bool handle_open(struct handle *handle, const char *path, int flags);

/* Does nothing if the number is no longer ours. Async-signal-safe. */
void handle_close(struct handle *handle);

/* False if the application has closed it. */
bool handle_stat(const struct handle *handle, struct stat *status);

/* True if the path names this file. */
bool handle_is_at(const struct handle *handle, const char *path);

/*
 * Takes a lock that children do not inherit. It is lost when the process closes any descriptor of
 * the file, so take it again now and then. EAGAIN: another process has it. ENOLCK: no locks here.
 */
bool handle_lock(const struct handle *handle);

bool handle_write(const struct handle *handle, const void *data, size_t size, uint64_t offset);
bool handle_read(const struct handle *handle, void *data, size_t size, uint64_t offset);
bool handle_truncate(const struct handle *handle, uint64_t size);

/* Gives a name to a file that was opened with O_TMPFILE. */
bool handle_link(const struct handle *handle, const char *path);

#endif
