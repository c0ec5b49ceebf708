/* Preload this to make every pwrite() take SLOW_DISK_MS longer, and every pread() SLOW_READ_MS. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void pause_for(const char *variable)
{
    const char *milliseconds = getenv(variable);
    if (milliseconds)
        usleep((useconds_t)strtoul(milliseconds, NULL, 10) * 1000);
}

ssize_t pwrite(int fd, const void *data, size_t size, off_t offset)
{
    pause_for("SLOW_DISK_MS");
    return syscall(SYS_pwrite64, fd, data, size, offset);
}

ssize_t pread(int fd, void *data, size_t size, off_t offset)
{
    pause_for("SLOW_READ_MS");
    return syscall(SYS_pread64, fd, data, size, offset);
}
