/*
 * Reads memory of this process that may be unmapped or changing, without faulting. The kernel
 * does the copying, a block at a time, and recent blocks are kept. A peek is for one thread and a
 * short while.
 *
 * Readers take a NULL peek to mean that the memory is known to be there, and read it directly.
 */
#ifndef GTRACE_RECORD_STACK_SAFE_READ_H
#define GTRACE_RECORD_STACK_SAFE_READ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* All zeros is ready for use. */
struct peek {
    struct peek_cache *cache;
    int pid;
    bool has_pipe;
    int pipe[2];
    bool failed; /* some read was refused since the last peek_forget() */
};

void peek_deinit(struct peek *peek);

/* Drops the kept blocks, so that later reads see memory as it is now. */
void peek_forget(struct peek *peek);

/* On failure, fills `out` with zeros and sets peek->failed. */
bool peek_copy(struct peek *peek, uintptr_t address, void *out, size_t size);

static inline bool peek_bytes(struct peek *peek, uintptr_t address, void *out, size_t size)
{
    if (peek)
        return peek_copy(peek, address, out, size);
    memcpy(out, (const void *)address, size);
    return true;
}

static inline uintptr_t peek_word(struct peek *peek, uintptr_t address)
{
    uintptr_t word;
    peek_bytes(peek, address, &word, sizeof(word));
    return word;
}

static inline int32_t peek_int(struct peek *peek, uintptr_t address)
{
    int32_t value;
    peek_bytes(peek, address, &value, sizeof(value));
    return value;
}

static inline uint8_t peek_byte(struct peek *peek, uintptr_t address)
{
    uint8_t byte;
    peek_bytes(peek, address, &byte, sizeof(byte));
    return byte;
}

#endif
