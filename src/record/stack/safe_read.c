#include "record/stack/safe_read.h"

#include "support/map.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    BLOCK_SIZE = 2048, /* divides a page, so a block is readable in whole or not at all */
    BLOCK_COUNT = 48,
};

struct safe_cache {
    uintptr_t addresses[BLOCK_COUNT]; /* 0 for none */
    uint8_t blocks[BLOCK_COUNT][BLOCK_SIZE];
};

/* Raw system calls throughout: they are no cancellation points, and sanitizers let them be. */
void safe_reader_deinit(struct safe_reader *reader)
{
    if (reader->has_pipe) {
        syscall(SYS_close, reader->pipe[0]);
        syscall(SYS_close, reader->pipe[1]);
    }
    free(reader->cache);
    *reader = (struct safe_reader){0};
}

void safe_reader_forget(struct safe_reader *reader)
{
    reader->failed = false;
    if (reader->cache)
        memset(reader->cache->addresses, 0, sizeof(reader->cache->addresses));
}

/* The pipe lives no longer than the reader, since an application may close what it did not open. */
static bool fetch(struct safe_reader *reader, uintptr_t address, uint8_t *block)
{
    if (!reader->has_pipe) {
        if (!reader->pid)
            reader->pid = getpid();
        struct iovec to = {block, BLOCK_SIZE};
        struct iovec from = {(void *)address, BLOCK_SIZE};
        long copied = syscall(SYS_process_vm_readv, reader->pid, &to, 1L, &from, 1L, 0L);
        if (copied >= 0 || errno == EFAULT)
            return copied == BLOCK_SIZE;
        reader->has_pipe = pipe2(reader->pipe, O_CLOEXEC | O_NONBLOCK) == 0;
        if (!reader->has_pipe)
            return false;
    }
    long written = syscall(SYS_write, reader->pipe[1], address, (size_t)BLOCK_SIZE);
    return written > 0 && syscall(SYS_read, reader->pipe[0], block, written) == BLOCK_SIZE;
}

static const uint8_t *block_at(struct safe_reader *reader, uintptr_t address)
{
    if (!reader->cache && (reader->cache = malloc(sizeof(*reader->cache))))
        memset(reader->cache, 0, offsetof(struct safe_cache, blocks));
    struct safe_cache *cache = reader->cache;
    if (!cache || !address)
        return NULL;
    size_t slot = hash_mix(0, address) % BLOCK_COUNT;
    if (cache->addresses[slot] != address)
        cache->addresses[slot] = fetch(reader, address, cache->blocks[slot]) ? address : 0;
    return cache->addresses[slot] ? cache->blocks[slot] : NULL;
}

bool safe_copy(struct safe_reader *reader, uintptr_t address, void *out, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t offset = (address + done) % BLOCK_SIZE;
        const uint8_t *block = block_at(reader, address + done - offset);
        if (!block) {
            memset(out, 0, size);
            reader->failed = true;
            return false;
        }
        size_t part = size - done < BLOCK_SIZE - offset ? size - done : BLOCK_SIZE - offset;
        memcpy((uint8_t *)out + done, block + offset, part);
        done += part;
    }
    return true;
}

/* The kernel looks up the pages of the remote side, which fails for a device's, so that is `out`.
 */
bool safe_copy_pinned(uintptr_t address, void *out, size_t size)
{
    int saved = errno;
    struct iovec from = {(void *)address, size}, to = {out, size};
    long copied = syscall(SYS_process_vm_writev, getpid(), &from, 1L, &to, 1L, 0L);
    errno = saved;
    return copied == (long)size;
}
