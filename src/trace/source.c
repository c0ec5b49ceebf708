#include "trace/source.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
    MAGIC_SIZE = 4,
    BASE_BUDGET = 256 << 20,
    BUDGET_PER_BYTE = 512,
    COST_OF_FAILURE = ZSTD_BLOCKSIZE_MAX, /* what zstd may unpack before it shows the header */
    UNPACK_STEP = 1 << 20,
};

bool source_init(struct source *source, int fd, uint64_t size)
{
    *source = (struct source){.fd = fd, .size = size};
    source->window = malloc(SOURCE_WINDOW_SIZE);
    source->decompressor = ZSTD_createDCtx();
    if (!source->window || !source->decompressor)
        return false;
    ZSTD_DCtx_setParameter(source->decompressor, ZSTD_d_windowLogMax, SOURCE_MAX_WINDOW_LOG);
    uint8_t start[MAGIC_SIZE];
    source->packed = pread(fd, start, MAGIC_SIZE, 0) != MAGIC_SIZE ||
                     memcmp(start, GTRACE_BLOCK_MAGIC, MAGIC_SIZE) != 0;
    return true;
}

void source_deinit(struct source *source)
{
    free(source->window);
    ZSTD_freeDCtx(source->decompressor);
    *source = (struct source){.fd = -1};
}

uint64_t source_budget(const struct source *source)
{
    return BASE_BUDGET + BUDGET_PER_BYTE * source->size;
}

void block_deinit(struct trace_block *block)
{
    buffer_deinit(&block->bytes);
}

void block_spend(struct trace_block *block, uint64_t bytes)
{
    block->budget -= bytes < block->budget ? bytes : block->budget;
}

struct cursor block_payload(const struct trace_block *block)
{
    struct cursor cursor = cursor_over(block->bytes.data, block->bytes.size);
    cursor_bytes(&cursor, GTRACE_BLOCK_HEADER_SIZE);
    return cursor;
}

/* The bytes from this offset on: at least `wanted`, unless the file ends or cannot be read. */
static struct cursor reader(struct source *source, uint64_t offset, size_t wanted)
{
    if (offset >= source->size)
        return cursor_over(source->window, 0);
    uint64_t left = source->size - offset;
    uint64_t end = offset + (wanted < left ? wanted : left);
    if (offset < source->window_offset || end > source->window_offset + source->window_size) {
        size_t size = left < SOURCE_WINDOW_SIZE ? left : SOURCE_WINDOW_SIZE;
        ssize_t got = TEMP_FAILURE_RETRY(pread(source->fd, source->window, size, (off_t)offset));
        if (got < 0)
            source->read_error = errno;
        source->window_offset = offset;
        source->window_size = got < 0 ? 0 : (size_t)got;
    }
    size_t skipped = offset - source->window_offset;
    return cursor_over(source->window + skipped, source->window_size - skipped);
}

static bool fail(struct trace_block *block, enum block_state state, const char *problem)
{
    block->state = state;
    block->problem = problem;
    return false;
}

static bool fail_short(const struct source *source, struct trace_block *block)
{
    if (source->read_error)
        return fail(block, BLOCK_BROKEN, "the file could not be read");
    return fail(block, BLOCK_CUT_OFF, "a block does not end");
}

static bool read_header(struct trace_block *block, const uint8_t *bytes)
{
    if (!block_header_decode(bytes, &block->header))
        return fail(block, BLOCK_FOREIGN, "the data is not a block");
    if (block->header.version > GTRACE_FORMAT_VERSION)
        return fail(block, BLOCK_TOO_NEW, "a block has a newer format");
    if (block->header.payload_size > GTRACE_MAX_BLOCK_SIZE)
        return fail(block, BLOCK_BROKEN, "a block is larger than the limit of 64 MiB");
    return true;
}

static uint64_t block_size(const struct trace_block *block)
{
    return GTRACE_BLOCK_HEADER_SIZE + (uint64_t)block->header.payload_size;
}

static bool read_unpacked(struct source *source, struct trace_block *block)
{
    struct cursor start = reader(source, block->offset, GTRACE_BLOCK_HEADER_SIZE);
    if (cursor_left(&start) < GTRACE_BLOCK_HEADER_SIZE)
        return fail_short(source, block);
    if (!read_header(block, start.data))
        return false;
    if (block_size(block) > source->size - block->offset)
        return fail_short(source, block);
    while (block->bytes.size < block_size(block)) {
        struct cursor part = reader(source, block->end, 1);
        uint64_t missing = block_size(block) - block->bytes.size;
        size_t size = missing < cursor_left(&part) ? missing : cursor_left(&part);
        buffer_append(&block->bytes, part.data, size);
        if (!size || block->bytes.failed)
            return fail_short(source, block);
        block->end += size;
    }
    if (block_checksum(block->bytes.data, block->header.payload_size) != block->header.checksum)
        return fail(block, BLOCK_BROKEN, "a checksum does not match");
    return true;
}

/* Unpacks until the block has `wanted` bytes or its frame has ended. */
static bool unpack(struct source *source, struct trace_block *block, uint64_t wanted, bool *ended)
{
    while (!*ended && block->bytes.size < wanted) {
        uint64_t missing = wanted - block->bytes.size;
        size_t room = missing < UNPACK_STEP ? missing : UNPACK_STEP;
        ZSTD_outBuffer output = {buffer_reserve(&block->bytes, room), room, 0};
        if (!output.dst)
            return fail(block, BLOCK_BROKEN, "memory ran out");
        struct cursor part = reader(source, block->end, 1);
        ZSTD_inBuffer input = {part.data, cursor_left(&part), 0};
        size_t result = ZSTD_decompressStream(source->decompressor, &output, &input);
        if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
            return fail(block, BLOCK_FOREIGN, "a frame needs more memory than a trace's does");
        if (ZSTD_isError(result))
            return fail(block, BLOCK_BROKEN, ZSTD_getErrorName(result));
        if (!input.size && !output.pos && result)
            return fail_short(source, block);
        block->end += input.pos;
        block->bytes.size += output.pos;
        *ended = result == 0;
    }
    return true;
}

static bool read_packed(struct source *source, struct trace_block *block)
{
    ZSTD_DCtx_reset(source->decompressor, ZSTD_reset_session_only);
    bool ended = false;
    if (!unpack(source, block, GTRACE_BLOCK_HEADER_SIZE, &ended))
        return false;
    if (block->bytes.size < GTRACE_BLOCK_HEADER_SIZE)
        return fail(block, BLOCK_FOREIGN, "the data is not a block");
    if (!read_header(block, block->bytes.data)) {
        /* Only the frame's checksum tells a newer format from a damaged version number. */
        if (block->state == BLOCK_TOO_NEW)
            unpack(source, block, UNPACK_STEP, &ended);
        return false;
    }
    if (!unpack(source, block, block_size(block) + 1, &ended))
        return false;
    if (block->bytes.size > block_size(block))
        return fail(block, BLOCK_OVERRUN, "a frame holds more than its block");
    if (block->bytes.size < block_size(block))
        return fail(block, BLOCK_BROKEN, "a frame holds less than its block");
    return true;
}

static bool read_index(struct source *source, struct trace_block *block)
{
    struct cursor bytes = reader(source, block->offset, GTRACE_INDEX_SIZE);
    struct trace_index index;
    if (cursor_left(&bytes) < GTRACE_INDEX_SIZE)
        return fail_short(source, block);
    if (!trace_index_decode(bytes.data, block->offset, &index))
        return fail(block, BLOCK_BROKEN, "an index does not match its checksum");
    block->end = index.end;
    return true;
}

static bool read_frame(struct source *source, struct trace_block *block)
{
    struct cursor start = reader(source, block->offset, MAGIC_SIZE);
    uint64_t magic = cursor_fixed(&start, MAGIC_SIZE);
    if (start.error)
        return fail_short(source, block);
    if (magic == GTRACE_INDEX_MAGIC)
        return read_index(source, block);
    if (magic == ZSTD_MAGICNUMBER)
        return read_packed(source, block);
    return fail(block, BLOCK_FOREIGN, "the data is not a frame");
}

bool source_read(struct source *source, uint64_t offset, struct trace_block *block)
{
    buffer_clear(&block->bytes);
    *block = (struct trace_block){
        .offset = offset, .end = offset, .bytes = block->bytes, .budget = block->budget};
    if (!block->budget)
        return fail(block, BLOCK_BROKEN, "the file unpacks to far more than any trace does");
    source->read_error = 0;
    bool intact = source->packed ? read_frame(source, block) : read_unpacked(source, block);
    block_spend(block, block->bytes.size + (block->end - offset) + (intact ? 0 : COST_OF_FAILURE));
    return intact;
}

static bool has_magic(const struct source *source, const uint8_t *bytes)
{
    if (!source->packed)
        return memcmp(bytes, GTRACE_BLOCK_MAGIC, MAGIC_SIZE) == 0;
    uint32_t magic = bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24;
    return magic == ZSTD_MAGICNUMBER || magic == GTRACE_INDEX_MAGIC;
}

/* The first offset from this one on at which a block may begin, or the file's size. */
static uint64_t find_magic(struct source *source, uint64_t offset)
{
    while (offset < source->size) {
        struct cursor part = reader(source, offset, MAGIC_SIZE);
        if (cursor_left(&part) < MAGIC_SIZE) {
            offset += SOURCE_WINDOW_SIZE; /* past the end, or past a bad sector */
            continue;
        }
        size_t places = cursor_left(&part) - (MAGIC_SIZE - 1);
        for (size_t i = 0; i < places; i++) {
            if (has_magic(source, part.data + i))
                return offset + i;
        }
        offset += places;
    }
    return source->size;
}

bool source_resynchronize(struct source *source, struct trace_block *block)
{
    while (block->budget && block->offset < source->size) {
        uint64_t offset = find_magic(source, block->offset + 1);
        if (source_read(source, offset, block))
            return true;
    }
    block->offset = block->end = source->size;
    return false;
}

bool source_index_before(struct source *source, uint64_t offset, struct trace_index *index)
{
    if (!source->packed || offset < GTRACE_INDEX_SIZE)
        return false;
    struct cursor part = reader(source, offset - GTRACE_INDEX_SIZE, GTRACE_INDEX_SIZE);
    return cursor_left(&part) >= GTRACE_INDEX_SIZE &&
           trace_index_decode(part.data, offset - GTRACE_INDEX_SIZE, index);
}

bool source_last_index(struct source *source, uint64_t reach, struct trace_index *index)
{
    uint64_t floor = source->size > reach ? source->size - reach : 0;
    for (uint64_t end = source->size; source->packed && end - floor >= GTRACE_INDEX_SIZE;) {
        uint64_t start = end - floor > SOURCE_WINDOW_SIZE ? end - SOURCE_WINDOW_SIZE : floor;
        struct cursor part = reader(source, start, end - start);
        if (cursor_left(&part) < end - start)
            return false;
        for (size_t i = end - start - GTRACE_INDEX_SIZE + 1; i-- > 0;) {
            if (has_magic(source, part.data + i) &&
                trace_index_decode(part.data + i, start + i, index))
                return true;
        }
        end = start + GTRACE_INDEX_SIZE - 1;
    }
    return false;
}
