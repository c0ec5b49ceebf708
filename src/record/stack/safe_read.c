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

struct peek_cache {
    uintptr_t addresses[BLOCK_COUNT]; /* 0 for none */
    uint8_t blocks[BLOCK_COUNT][BLOCK_SIZE];
};

/* Raw system calls throughout: they are no cancellation points, and sanitizers let them be. */
void peek_deinit(struct peek *peek)
{
    if (peek->has_pipe) {
        syscall(SYS_close, peek->pipe[0]);
        syscall(SYS_close, peek->pipe[1]);
    }
    free(peek->cache);
    *peek = (struct peek){0};
}

void peek_forget(struct peek *peek)
{
    peek->failed = false;
    if (peek->cache)
        memset(peek->cache->addresses, 0, sizeof(peek->cache->addresses));
}

/* The pipe lives no longer than the peek, since an application may close what it did not open. */
static bool fetch(struct peek *peek, uintptr_t address, uint8_t *block)
{
    if (!peek->has_pipe) {
        if (!peek->pid)
            peek->pid = getpid();
        struct iovec to = {block, BLOCK_SIZE};
        struct iovec from = {(void *)address, BLOCK_SIZE};
        long copied = syscall(SYS_process_vm_readv, peek->pid, &to, 1L, &from, 1L, 0L);
        if (copied >= 0 || errno == EFAULT)
            return copied == BLOCK_SIZE;
        peek->has_pipe = pipe2(peek->pipe, O_CLOEXEC | O_NONBLOCK) == 0;
        if (!peek->has_pipe)
            return false;
    }
    long written = syscall(SYS_write, peek->pipe[1], address, (size_t)BLOCK_SIZE);
    return written > 0 && syscall(SYS_read, peek->pipe[0], block, written) == BLOCK_SIZE;
}

static const uint8_t *block_at(struct peek *peek, uintptr_t address)
{
    if (!peek->cache && (peek->cache = malloc(sizeof(*peek->cache))))
        memset(peek->cache, 0, offsetof(struct peek_cache, blocks));
    struct peek_cache *cache = peek->cache;
    if (!cache || !address)
        return NULL;
    size_t slot = hash_mix(0, address) % BLOCK_COUNT;
    if (cache->addresses[slot] != address)
        cache->addresses[slot] = fetch(peek, address, cache->blocks[slot]) ? address : 0;
    return cache->addresses[slot] ? cache->blocks[slot] : NULL;
}

bool peek_copy(struct peek *peek, uintptr_t address, void *out, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t offset = (address + done) % BLOCK_SIZE;
        const uint8_t *block = block_at(peek, address + done - offset);
        if (!block) {
            memset(out, 0, size);
            peek->failed = true;
            return false;
        }
        size_t part = size - done < BLOCK_SIZE - offset ? size - done : BLOCK_SIZE - offset;
        memcpy((uint8_t *)out + done, block + offset, part);
        done += part;
    }
    return true;
}
