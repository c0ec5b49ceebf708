#include "record/writer/handle.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    USUAL_LIMIT = 1024,
    FIRST_ORDINARY = 3
};

static bool is_same_file(const struct handle *handle, const struct stat *status)
{
    return status->st_dev == handle->device && status->st_ino == handle->inode;
}

bool handle_stat(const struct handle *handle, struct stat *status)
{
    if (handle->fd && fstat(handle->fd, status) == 0 && is_same_file(handle, status))
        return true;
    errno = EBADF;
    return false;
}

/* The descriptor, or -1, on which every call fails with EBADF. */
static int checked(const struct handle *handle)
{
    struct stat status;
    return handle_stat(handle, &status) ? handle->fd : -1;
}

bool handle_is_at(const struct handle *handle, const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && is_same_file(handle, &status);
}

/* Never 0, 1 or 2, which a program that closed them may still write to. */
static int duplicate_high(int fd)
{
    struct rlimit limit = {USUAL_LIMIT, USUAL_LIMIT};
    getrlimit(RLIMIT_NOFILE, &limit);
    int top = limit.rlim_cur < USUAL_LIMIT ? (int)limit.rlim_cur : USUAL_LIMIT;
    int high = fcntl(fd, F_DUPFD_CLOEXEC, FIRST_ORDINARY + top * 7 / 8);
    return high >= 0 ? high : fcntl(fd, F_DUPFD_CLOEXEC, FIRST_ORDINARY);
}

bool handle_open(struct handle *handle, const char *path, int flags)
{
    bool nameless = (flags & O_TMPFILE) == O_TMPFILE;
    flags |= O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | (nameless ? 0 : O_NOFOLLOW);
    int low = open(path, flags, S_IRUSR | S_IWUSR);
    if (low < 0)
        return false;
    int high = duplicate_high(low), error = errno;
    struct stat status = {0};
    fstat(high >= 0 ? high : low, &status);
    struct handle opened = {high, status.st_dev, status.st_ino};

    /* Even in this moment the application may have closed the number and got it again.
     * In doubt, a leaked descriptor does less harm than closing one of its own. */
    bool ours =
        nameless ? S_ISREG(status.st_mode) && !status.st_nlink : handle_is_at(&opened, path);
    if (ours)
        close(low);
    if (ours && high >= 0) {
        *handle = opened;
        return true;
    }
    if (high >= 0)
        close(high);
    errno = high >= 0 ? ESTALE : error;
    return false;
}

void handle_close(struct handle *handle)
{
    int error = errno;
    if (checked(handle) >= 0)
        close(handle->fd);
    *handle = (struct handle){0};
    errno = error;
}

bool handle_lock(const struct handle *handle)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if (fcntl(checked(handle), F_SETLK, &lock) == 0)
        return true;
    errno = errno == EACCES || errno == EAGAIN ? EAGAIN : ENOLCK;
    return false;
}

bool handle_write(const struct handle *handle, const void *data, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t written =
            pwrite(checked(handle), (const char *)data + done, size - done, (off_t)(offset + done));
        if (written == 0)
            errno = ENOSPC;
        if (written <= 0 && errno != EINTR)
            return false;
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

bool handle_read(const struct handle *handle, void *data, size_t size, uint64_t offset)
{
    ssize_t got = TEMP_FAILURE_RETRY(pread(checked(handle), data, size, (off_t)offset));
    if (got >= 0 && (size_t)got < size)
        errno = EIO;
    return got == (ssize_t)size;
}

bool handle_truncate(const struct handle *handle, uint64_t size)
{
    return ftruncate(checked(handle), (off_t)size) == 0;
}

bool handle_link(const struct handle *handle, const char *path)
{
    char source[sizeof("/proc/thread-self/fd/-2147483648")];
    snprintf(source, sizeof(source), "/proc/thread-self/fd/%d", checked(handle));
    return linkat(AT_FDCWD, source, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}
