#include "support/file.h"

#include "support/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MEMORY_FILE_CLOEXEC = 1
};

struct regular_file regular_file_open(const char *path)
{
    struct regular_file file = {.descriptor = -1};
    /* Opening a device can have effects of its own, so look first. */
    if (!path || stat(path, &file.status) != 0 || !S_ISREG(file.status.st_mode))
        return file;
    file.descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    return file;
}

void regular_file_close(struct regular_file *file)
{
    if (file->descriptor >= 0)
        close(file->descriptor);
    file->descriptor = -1;
}

bool regular_file_read(const struct regular_file *file, uint64_t offset, void *out, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got =
            pread(file->descriptor, (char *)out + done, size - done, (off_t)(offset + done));
        if (got > 0)
            done += (size_t)got;
        else if (got == 0 || errno != EINTR)
            return false;
    }
    return true;
}

uint64_t regular_file_modified_ns(const struct regular_file *file)
{
    return timespec_to_ns(file->status.st_mtim);
}

bool make_parent_folders(const char *path)
{
    for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        char folder[PATH_MAX];
        snprintf(folder, sizeof(folder), "%.*s", (int)(slash - path), path);
        /* Another rank may make it at the same moment. */
        if (access(folder, F_OK) != 0 && mkdir(folder, ACCESSPERMS) != 0 && errno != EEXIST)
            return false;
    }
    return true;
}

void descriptor_close(int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

bool write_all(int file, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(file, (const char *)bytes + done, size - done));
        if (count <= 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

int memory_file(const void *bytes, size_t size)
{
    /* glibc has the function only from 2.27. */
    int file = (int)syscall(SYS_memfd_create, "gtrace", MEMORY_FILE_CLOEXEC);
    if (file >= 0 && !write_all(file, bytes, size))
        descriptor_close(&file);
    return file;
}

struct mapped_file mapped_file_open(int file)
{
    struct stat status;
    if (fstat(file, &status) != 0)
        return (struct mapped_file){0};
    size_t size = (size_t)status.st_size;
    void *bytes = size ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0) : NULL;
    return bytes == MAP_FAILED ? (struct mapped_file){0} : (struct mapped_file){bytes, size, true};
}

void mapped_file_close(struct mapped_file *mapped)
{
    if (mapped->bytes)
        munmap(mapped->bytes, mapped->size);
    *mapped = (struct mapped_file){0};
}
