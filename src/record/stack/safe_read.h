/*
 * Reads memory of this process that may be unmapped or changing, without faulting. The kernel
 * does the copying, a block at a time, and recent blocks are kept. A reader is for one thread and a
 * short while.
 *
 * A NULL reader means that the memory is known to be there, and is read directly.
 */
#ifndef GTRACE_RECORD_STACK_SAFE_READ_H
#define GTRACE_RECORD_STACK_SAFE_READ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* All zeros is ready for use. */
struct safe_reader {
    struct safe_cache *cache;
    int pid;
    bool has_pipe;
    int pipe[2];
    bool failed; /* some read was refused since the last safe_reader_forget() */
};

void safe_reader_deinit(struct safe_reader *reader);

/* Drops the kept blocks, so that later reads see memory as it is now. */
void safe_reader_forget(struct safe_reader *reader);

/* On failure, fills `out` with zeros and sets reader->failed. */
bool safe_copy(struct safe_reader *reader, uintptr_t address, void *out, size_t size);

/* Needs no reader, and also reads the driver's pinned memory, which a reader cannot. */
bool safe_copy_pinned(uintptr_t address, void *out, size_t size);

static inline bool safe_read(struct safe_reader *reader, uintptr_t address, void *out, size_t size)
{
    if (reader)
        return safe_copy(reader, address, out, size);
    memcpy(out, (const void *)address, size);
    return true;
}

static inline uintptr_t safe_read_word(struct safe_reader *reader, uintptr_t address)
{
    uintptr_t word;
    safe_read(reader, address, &word, sizeof(word));
    return word;
}

static inline int32_t safe_read_int(struct safe_reader *reader, uintptr_t address)
{
    int32_t value;
    safe_read(reader, address, &value, sizeof(value));
    return value;
}

static inline uint8_t safe_read_byte(struct safe_reader *reader, uintptr_t address)
{
    uint8_t byte;
    safe_read(reader, address, &byte, sizeof(byte));
    return byte;
}

#endif
