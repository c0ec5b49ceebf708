#include "input.h"

#include "support/buffer.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

bool input_block_at(const uint8_t *data, size_t size, size_t offset, struct block_header *header)
{
    return size - offset >= GTRACE_BLOCK_HEADER_SIZE &&
           block_header_decode(data + offset, header) &&
           header->payload_size <= size - offset - GTRACE_BLOCK_HEADER_SIZE;
}

const char *input_save(const uint8_t *data, size_t size)
{
    static int fd = -1;
    static char path[sizeof("/proc/self/fd/-2147483648")];
    if (fd < 0) {
        fd = memfd_create("trace", 0);
        snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    }
    CLEANUP(buffer_deinit) struct buffer copy = {0};
    buffer_append(&copy, data, size);
    struct block_header header;
    for (size_t at = 0; input_block_at(copy.data, copy.size, at, &header);
         at += GTRACE_BLOCK_HEADER_SIZE + header.payload_size) {
        if (header.version == GTRACE_FORMAT_VERSION)
            block_seal(copy.data + at, header.kind, header.payload_size);
    }
    if (ftruncate(fd, 0) != 0 || pwrite(fd, copy.data, copy.size, 0) != (ssize_t)size)
        abort();
    return path;
}
