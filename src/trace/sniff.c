#include "trace/sniff.h"

#include "support/compiler.h"
#include "support/file.h"

#include <errno.h>
#include <gtrace/format.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#define FRAME_MAGIC "\x28\xb5\x2f\xfd"

enum {
    HEAD_SIZE = 512,
    TAR_MAGIC_AT = 257,
    MAGIC_SIZE = 4,
    FIRST_BLOCK_SIZE = ZSTD_BLOCKSIZE_MAX + 3, /* with its header */
};

/* The bits of the byte that follows a zstd frame's magic (RFC 8878). */
enum {
    DICTIONARY_BITS = 3,
    SINGLE_SEGMENT_BIT = 1 << 5,
    CONTENT_SIZE_SHIFT = 6,
};

struct head {
    uint8_t bytes[HEAD_SIZE];
    size_t size;
};

static const struct wrapping tar = {"a tar archive", "tar", NULL};
static const struct wrapping tar_in_zstd = {"a tar archive, compressed with zstd", "tar", NULL};
static const struct wrapping zstd_twice = {"compressed twice with zstd", "zstd", ".zst"};

static const struct {
    const char *magic;
    struct wrapping wrapping;
} by_magic[] = {
    {"\x1f\x8b\x08", {"compressed with gzip", "gzip", ".gz"}},
    {"\3757zXZ", {"compressed with xz", "xz", ".xz"}},
    {"BZh", {"compressed with bzip2", "bzip2", ".bz2"}},
    {"PK\x03\x04", {"a zip archive", "unzip", NULL}},
};

static bool has_at(const struct head *head, size_t offset, const char *magic)
{
    size_t length = strlen(magic);
    return head->size >= offset + length && memcmp(head->bytes + offset, magic, length) == 0;
}

static size_t read_at(int fd, size_t offset, uint8_t *bytes, size_t size)
{
    ssize_t got = TEMP_FAILURE_RETRY(pread(fd, bytes, size, (off_t)offset));
    return got < 0 ? 0 : (size_t)got;
}

static size_t frame_header_size(uint8_t descriptor)
{
    static const uint8_t sizes[2][4] = {{1, 3, 5, 9},
                                        {1, 2, 4, 8}}; /* of window and content size */
    return MAGIC_SIZE + 1 +
           sizes[(descriptor & SINGLE_SEGMENT_BIT) != 0][descriptor >> CONTENT_SIZE_SHIFT];
}

/*
 * A frame's own header may ask for a window of gigabytes, which its first block cannot need. So
 * that block is unpacked behind a header that asks for 128 KiB.
 */
static struct head unpack_head(int fd, size_t block_offset)
{
    static const char header[] = FRAME_MAGIC "\x00\x38";
    size_t header_size = sizeof(header) - 1;
    struct head head = {0};
    uint8_t *frame = malloc(header_size + FIRST_BLOCK_SIZE);
    ZSTD_DCtx *decompressor = ZSTD_createDCtx();
    if (frame && decompressor) {
        memcpy(frame, header, header_size);
        size_t size = read_at(fd, block_offset, frame + header_size, FIRST_BLOCK_SIZE);
        ZSTD_inBuffer input = {frame, header_size + size, 0};
        ZSTD_outBuffer output = {head.bytes, sizeof(head.bytes), 0};
        if (!ZSTD_isError(ZSTD_decompressStream(decompressor, &output, &input)))
            head.size = output.pos;
    }
    ZSTD_freeDCtx(decompressor);
    free(frame);
    return head;
}

static struct content wrapped_in(const struct wrapping *wrapping)
{
    return (struct content){CONTENT_WRAPPED, wrapping};
}

static struct content sniff_frame(int fd, uint8_t descriptor)
{
    if (descriptor & DICTIONARY_BITS)
        return (struct content){.kind = CONTENT_UNKNOWN};
    struct head head = unpack_head(fd, frame_header_size(descriptor));
    if (has_at(&head, 0, GTRACE_BLOCK_MAGIC))
        return (struct content){.kind = CONTENT_TRACE};
    if (has_at(&head, TAR_MAGIC_AT, "ustar"))
        return wrapped_in(&tar_in_zstd);
    if (has_at(&head, 0, FRAME_MAGIC))
        return wrapped_in(&zstd_twice);
    bool is_other = head.size >= GTRACE_BLOCK_MAGIC_SIZE;
    return (struct content){.kind = is_other ? CONTENT_OTHER_ZSTD : CONTENT_UNKNOWN};
}

struct content sniff_descriptor(int fd)
{
    struct head head;
    head.size = read_at(fd, 0, head.bytes, sizeof(head.bytes));
    if (has_at(&head, 0, GTRACE_BLOCK_MAGIC))
        return (struct content){.kind = CONTENT_TRACE};
    /* Before tar, whose magic zstd may have stored as it is. */
    if (head.size > MAGIC_SIZE && has_at(&head, 0, FRAME_MAGIC))
        return sniff_frame(fd, head.bytes[MAGIC_SIZE]);
    if (has_at(&head, TAR_MAGIC_AT, "ustar"))
        return wrapped_in(&tar);
    for (size_t i = 0; i < COUNT_OF(by_magic); i++) {
        if (has_at(&head, 0, by_magic[i].magic))
            return wrapped_in(&by_magic[i].wrapping);
    }
    return (struct content){.kind = CONTENT_UNKNOWN};
}

struct content sniff_path(const char *path)
{
    CLEANUP(regular_file_close) struct regular_file file = regular_file_open(path);
    /* The files of /proc have no size, and reading some of them has effects. */
    if (file.descriptor < 0 || !file.status.st_size)
        return (struct content){.kind = CONTENT_UNKNOWN};
    return sniff_descriptor(file.descriptor);
}
