#include "capsule/capsule.h"

#include "support/file.h"
#include "trace/codec.h"
#include "trace/fields.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

enum {
    CHUNK = 128 * 1024,
    /* Weights hardly compress, and this level gives up on them quickly. */
    FAST_LEVEL = -1,
    MAX_WINDOW_LOG = 23,
    MAX_DECODED = 1 << 30,
};

#define DAMAGED "it is damaged"

/* clang-format off */
#define OWNER struct capsule_code
static const struct field code_fields[] = {
    [1] = NUMBER(number),
    [2] = STRING(variable),
    [3] = NUMBER(size),
    [4] = NUMBER(packed_size),
    [5] = RECORDS(variables, mapping),
};
static const struct schema code_schema = SCHEMA(code_fields, NULL);
#undef OWNER

#define OWNER struct capsule_run
static const struct field run_fields[] = {
    [1] = NUMBER(address),
    [2] = NUMBER(size),
};
static const struct schema run_schema = SCHEMA(run_fields, NULL);
#undef OWNER

#define OWNER struct capsule_gap
static const struct field gap_fields[] = {
    [1] = NUMBER(address),
    [2] = STRING(reason),
};
static const struct schema gap_schema = SCHEMA(gap_fields, NULL);
#undef OWNER

#define OWNER struct capsule
static const struct field manifest_fields[] = {
    [1] = STRING(gtrace_version),
    [2] = NUMBER(saved_unix_ns),
    [3] = ENUM(markers, GTRACE_MARKERS_OFF),
    [4] = NUMBER(architecture),
    [5] = RECORD(incident, incident),
    [6] = RECORDS(code, code),
    [7] = RECORDS(runs, run),
    [8] = RECORDS(gaps, gap),
    [9] = RECORDS(incident.uploads, upload),
};
static const struct schema manifest_schema = SCHEMA(manifest_fields, NULL);
#undef OWNER
/* clang-format on */

void capsule_deinit(struct capsule *capsule)
{
    if (capsule->contents)
        munmap(capsule->contents, capsule->contents_size);
    arena_deinit(&capsule->arena);
    *capsule = (struct capsule){0};
}

static void free_packer(ZSTD_CCtx **packer)
{
    ZSTD_freeCCtx(*packer);
}

static bool pack(ZSTD_CCtx *packer, int file, const void *bytes, size_t size,
                 ZSTD_EndDirective directive)
{
    uint8_t chunk[CHUNK];
    ZSTD_inBuffer in = {bytes, size, 0};
    for (size_t left = 1; in.pos < in.size || (left && directive == ZSTD_e_end);) {
        ZSTD_outBuffer out = {chunk, sizeof(chunk), 0};
        left = ZSTD_compressStream2(packer, &out, &in, directive);
        errno = ENOMEM;
        if (ZSTD_isError(left) || !write_all(file, chunk, out.pos))
            return false;
    }
    return true;
}

uint64_t capsule_overhead(const struct capsule *capsule)
{
    CLEANUP(buffer_deinit) struct buffer manifest = {0};
    record_encode(&manifest_schema, capsule, &manifest);
    return CAPSULE_HEADER_SIZE + ZSTD_compressBound(manifest.size);
}

bool capsule_write(const struct capsule *capsule, int file)
{
    CLEANUP(buffer_deinit) struct buffer manifest = {0};
    CLEANUP(free_packer) ZSTD_CCtx *packer = ZSTD_createCCtx();
    record_encode(&manifest_schema, capsule, &manifest);
    errno = manifest.size > CAPSULE_MAX_MANIFEST ? EFBIG : ENOMEM;
    if (!packer || manifest.failed || manifest.size > CAPSULE_MAX_MANIFEST)
        return false;
    ZSTD_CCtx_setParameter(packer, ZSTD_c_compressionLevel, FAST_LEVEL);
    ZSTD_CCtx_setParameter(packer, ZSTD_c_checksumFlag, 1);

    uint8_t header[CAPSULE_HEADER_SIZE] = CAPSULE_MAGIC;
    put_fixed(header + CAPSULE_MAGIC_SIZE, CAPSULE_VERSION, 4);
    put_fixed(header + CAPSULE_MAGIC_SIZE + 4, manifest.size, 4);
    bool written = write_all(file, header, sizeof(header)) &&
                   pack(packer, file, manifest.data, manifest.size, ZSTD_e_continue);
    array_for_each(code, &capsule->code)
        written = written && pack(packer, file, code->packed, code->packed_size, ZSTD_e_continue);
    array_for_each(run, &capsule->runs)
        written = written && pack(packer, file, run->bytes, run->size, ZSTD_e_continue);
    return written && pack(packer, file, NULL, 0, ZSTD_e_end);
}

struct unpacker {
    ZSTD_DCtx *stream;
    int file;
    ZSTD_inBuffer in;
    bool ended; /* and the checksum was right */
    uint8_t chunk[CHUNK];
};

static void unpacker_deinit(struct unpacker *unpacker)
{
    ZSTD_freeDCtx(unpacker->stream);
}

/* With `to_end`, the frame must end after these bytes. */
static const char *unpack(struct unpacker *unpacker, void *bytes, size_t size, bool to_end)
{
    ZSTD_outBuffer out = {bytes, size, 0};
    while (out.pos < out.size || (to_end && !unpacker->ended)) {
        if (unpacker->ended)
            return DAMAGED;
        size_t before = out.pos + unpacker->in.pos;
        size_t left = ZSTD_decompressStream(unpacker->stream, &out, &unpacker->in);
        unpacker->ended = !left;
        bool moved = unpacker->ended || out.pos + unpacker->in.pos != before;
        if (ZSTD_isError(left) || (!moved && unpacker->in.pos < unpacker->in.size))
            return DAMAGED;
        if (moved)
            continue;
        ssize_t count = TEMP_FAILURE_RETRY(read(unpacker->file, unpacker->chunk, CHUNK));
        if (count <= 0)
            return count ? strerror(errno) : "it is cut off";
        unpacker->in = (ZSTD_inBuffer){unpacker->chunk, (size_t)count, 0};
    }
    return NULL;
}

static const char *read_header(int file, size_t *manifest_size)
{
    uint8_t bytes[CAPSULE_HEADER_SIZE];
    size_t size = 0;
    for (ssize_t count = 1; count > 0 && size < sizeof(bytes); size += (size_t)count) {
        count = TEMP_FAILURE_RETRY(read(file, bytes + size, sizeof(bytes) - size));
        if (count < 0)
            return strerror(errno);
    }
    if (size < CAPSULE_MAGIC_SIZE || memcmp(bytes, CAPSULE_MAGIC, CAPSULE_MAGIC_SIZE) != 0)
        return size ? "it is not a capsule" : "it is empty";
    struct cursor header = cursor_over(bytes + CAPSULE_MAGIC_SIZE, size - CAPSULE_MAGIC_SIZE);
    uint64_t version = cursor_fixed(&header, 4);
    *manifest_size = cursor_fixed(&header, 4);
    if (header.error)
        return "it is cut off";
    if (version > CAPSULE_VERSION)
        return "it was written by a newer gtrace";
    return version && *manifest_size <= CAPSULE_MAX_MANIFEST ? NULL : DAMAGED;
}

static const char *read_manifest(struct capsule *capsule, struct unpacker *unpacker, size_t size)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    if (!buffer_reserve(&bytes, size + 1))
        return strerror(ENOMEM);
    const char *problem = unpack(unpacker, bytes.data, size, false);
    if (problem)
        return problem;
    struct cursor cursor = cursor_over(bytes.data, size);
    record_decode(&manifest_schema, capsule, &cursor, &capsule->arena);
    return cursor.error || capsule->incident.kind != GTRACE_INCIDENT_FAULT ? DAMAGED : NULL;
}

/* UINT64_MAX if a part is out of its limits. */
static uint64_t contents_size(const struct capsule *capsule)
{
    uint64_t size = 0, end = 0;
    array_for_each(code, &capsule->code) {
        if (code->size > CAPSULE_MAX_CODE || code->packed_size > CAPSULE_MAX_CODE)
            return UINT64_MAX;
        size += code->packed_size;
    }
    array_for_each(run, &capsule->runs) {
        if (run->address < end || run->address > INT64_MAX || run->size > CAPSULE_MAX_CONTENTS ||
            (run->address | run->size) % CAPSULE_PAGE)
            return UINT64_MAX;
        end = run->address + run->size;
        size += run->size;
    }
    return size;
}

static const char *read_contents(struct capsule *capsule, struct unpacker *unpacker, uint64_t most)
{
    uint64_t size = contents_size(capsule);
    if (size > most)
        return size == UINT64_MAX ? DAMAGED : "it holds more than a capsule may";
    uint8_t *at = mmap(NULL, size + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (at == MAP_FAILED)
        return strerror(errno);
    capsule->contents = at;
    capsule->contents_size = size + 1;
    madvise(at, size, MADV_HUGEPAGE);
    array_for_each(code, &capsule->code) {
        code->packed = at;
        at += code->packed_size;
    }
    array_for_each(run, &capsule->runs) {
        run->bytes = at;
        at += run->size;
    }
    return unpack(unpacker, capsule->contents, size, true);
}

const char *capsule_read(struct capsule *capsule, int file, uint64_t max_contents)
{
    CLEANUP(unpacker_deinit) struct unpacker unpacker = {.stream = ZSTD_createDCtx(), .file = file};
    if (!unpacker.stream)
        return strerror(ENOMEM);
    ZSTD_DCtx_setParameter(unpacker.stream, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
    capsule->arena.limit = MAX_DECODED;
    size_t manifest_size = 0;
    const char *problem = read_header(file, &manifest_size);
    problem = problem ? problem : read_manifest(capsule, &unpacker, manifest_size);
    return problem ? problem : read_contents(capsule, &unpacker, max_contents);
}

/* The contents of runs follow each other in memory, so runs that touch are one piece. */
static bool read_saved(void *context, uint64_t address, void *out, uint64_t size)
{
    const struct capsule *capsule = context;
    size_t next = array_partition_point(earlier, &capsule->runs, earlier->address <= address);
    const struct capsule_run *run = &capsule->runs.items[next - 1];
    memcpy(out, run->bytes + (address - run->address), size);
    return true;
}

static const char *why_not_saved(void *context, const struct trace_allocation *allocation)
{
    array_for_each(gap, &((const struct capsule *)context)->gaps) {
        if (allocation && gap->address == allocation->address)
            return gap->reason;
    }
    return allocation ? NULL : "no traced call allocated, which was not saved";
}

struct memory_source capsule_memory(const struct capsule *capsule, struct arena *arena)
{
    struct memory_source source = {
        .read = read_saved, .why_not = why_not_saved, .context = (void *)capsule};
    array_for_each(run, &capsule->runs)
        spans_add(&source.readable, run->address, run->address + run->size, arena);
    return source;
}

const struct capsule_code *capsule_code(const struct capsule *capsule, uint32_t number)
{
    array_for_each(code, &capsule->code) {
        if (number && code->number == number)
            return code;
    }
    return NULL;
}

void *capsule_unpack(const struct capsule_code *code, struct arena *arena)
{
    void *image = arena_alloc(arena, code->size + 1, 1);
    size_t size = image ? ZSTD_decompress(image, code->size, code->packed, code->packed_size) : 0;
    return size == code->size ? image : NULL;
}
