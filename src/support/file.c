#include "support/file.h"

#include "support/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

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
