#include "trace/spool.h"

#include "support/file.h"

#include "trace/source.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

enum {
    CHUNK_SIZE = 32 * 1024,
    WAIT_FOR_WRITER_MS = 2000,
    BASE_UNPACKED_SIZE = 32 << 20,
    UNPACKED_PER_BYTE = 64,
};

static int open_temporary(void)
{
    const char *folder = getenv("TMPDIR");
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/gtrace-XXXXXX", folder && *folder ? folder : "/tmp");
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

static int give_up(int fd)
{
    int error = errno;
    close(fd);
    errno = error;
    return -1;
}

/* A named pipe reads as empty until a writer opens it, so a writer gets a moment to do that. */
static ssize_t read_waiting(int fd, uint8_t *data, size_t size)
{
    struct pollfd readable = {.fd = fd, .events = POLLIN};
    ssize_t got;
    do {
        poll(&readable, 1, WAIT_FOR_WRITER_MS);
        got = read(fd, data, size);
    } while (got < 0 && (errno == EAGAIN || errno == EINTR));
    return got;
}

static bool may_begin_trace(uint8_t first)
{
    return first == (uint8_t)ZSTD_MAGICNUMBER || first == (uint8_t)GTRACE_BLOCK_MAGIC[0];
}

int spool_pipe(int fd)
{
    int copy = open_temporary();
    for (bool first = true; copy >= 0; first = false) {
        uint8_t chunk[CHUNK_SIZE];
        ssize_t got = read_waiting(fd, chunk, sizeof(chunk));
        if (got < 0 || !write_all(copy, chunk, (size_t)got))
            return give_up(copy);
        if (!got || (first && !may_begin_trace(chunk[0])))
            break;
    }
    return copy;
}

static bool unpack_into(int copy, ZSTD_DCtx *decompressor, int fd, uint64_t limit)
{
    uint8_t packed[CHUNK_SIZE], unpacked[CHUNK_SIZE];
    ZSTD_inBuffer input = {packed, 0, 0};
    off_t offset = 0;
    for (uint64_t total = 0; total < limit;) {
        if (input.pos == input.size) {
            ssize_t got = TEMP_FAILURE_RETRY(pread(fd, packed, sizeof(packed), offset));
            if (got < 0)
                return false;
            input = (ZSTD_inBuffer){packed, (size_t)got, 0};
            offset += got;
        }
        ZSTD_outBuffer output = {unpacked, sizeof(unpacked), 0};
        size_t result = ZSTD_decompressStream(decompressor, &output, &input);
        if (ZSTD_isError(result) || (!input.size && !output.pos))
            return true;
        if (!write_all(copy, unpacked, output.pos))
            return false;
        total += output.pos;
    }
    errno = EFBIG;
    return false;
}

int spool_unpacked(int fd, uint64_t size)
{
    ZSTD_DCtx *decompressor = ZSTD_createDCtx();
    if (!decompressor)
        return -1;
    ZSTD_DCtx_setParameter(decompressor, ZSTD_d_windowLogMax, SOURCE_MAX_WINDOW_LOG);
    uint64_t limit = BASE_UNPACKED_SIZE + UNPACKED_PER_BYTE * size;
    int copy = open_temporary();
    if (copy >= 0 && !unpack_into(copy, decompressor, fd, limit))
        copy = give_up(copy);
    ZSTD_freeDCtx(decompressor);
    return copy;
}
