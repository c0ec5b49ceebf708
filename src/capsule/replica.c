#include "capsule/replica.h"

#include "analyze/values/element.h"
#include "analyze/values/extent.h"
#include "trace/errors.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    PIECE_SIZE = 8 << 20,
    SAVED_ALIGNMENT = 256,
    MAX_DESCRIBED = 1 << 22, /* elements */
    TABLE_HEAD = 4096,
    MAX_SCAN_BLOCKS = 512,
};

struct buffer_piece {
    uint64_t address;
    size_t size;
};

void replica_deinit(struct replica *replica)
{
    free(replica->piece);
}

static bool check(struct replica *replica, CUresult result)
{
    if (result != CUDA_SUCCESS && !replica->failure)
        replica->failure =
            result == CUDA_ERROR_OUT_OF_MEMORY ? GTRACE_LIMIT_ROOM : GTRACE_LIMIT_FAILURE;
    return !replica->failure;
}

#define CALL(replica, ...)                                                                         \
    (!(replica)->failure && check(replica, GPU(&(replica)->session->gpu, __VA_ARGS__)))

static const struct flow_buffer *buffer_at(const struct replica *replica, uint32_t number)
{
    return &replica->flow->buffers.items[number];
}

static struct span span_of(const struct replica *replica, uint32_t number)
{
    const struct flow_buffer *buffer = buffer_at(replica, number);
    return (struct span){buffer->address, buffer->address + buffer->size};
}

/* Start from all zeros. It only moves on, and reads nothing. */
static bool next_piece(struct replica *replica, struct span span, struct buffer_piece *piece)
{
    piece->address = piece->size ? piece->address + piece->size : span.start;
    piece->size = MIN(span.end - piece->address, PIECE_SIZE);
    if (!replica->piece)
        replica->piece = malloc(2UL * PIECE_SIZE);
    return piece->size && check(replica, replica->piece ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY);
}

static bool read_piece(struct replica *replica, struct span span, struct buffer_piece *piece)
{
    return next_piece(replica, span, piece) &&
           CALL(replica, cuMemcpyDtoH_v2, replica->piece, piece->address, piece->size);
}

static bool read_jobs(struct replica *replica, struct buffer_piece piece, uint8_t *out)
{
    const struct memory_source *memory = replica->session->space.memory;
    return check(replica, source_read(memory, piece.address, out, piece.size) ? CUDA_SUCCESS
                                                                              : CUDA_ERROR_UNKNOWN);
}

static bool prepare_scanner(struct replica *replica, size_t digests_size)
{
    CUmodule module;
    return replica->digests ||
           (CALL(replica, cuModuleLoadData, &module, scan_code) &&
            CALL(replica, cuModuleGetFunction, &replica->scanner, module, SCAN_KERNEL) &&
            CALL(replica, cuMemAlloc_v2, &replica->digests, digests_size));
}

/* Set the scan's pattern, and what it replaces. */
static struct digest run_scan(struct replica *replica, struct span span, struct scan scan)
{
    struct digest parts[SCAN_THREADS], sum = {0};
    if (span.start + scan.pattern.size > span.end || !prepare_scanner(replica, sizeof(parts)))
        return sum;
    scan.address = span.start;
    scan.count = (span.end - span.start) / scan.pattern.size;
    scan.digests = replica->digests;
    unsigned blocks = (unsigned)MIN(howmany(scan.count, SCAN_THREADS), MAX_SCAN_BLOCKS);
    CUlaunchConfig config = {blocks, 1, 1, SCAN_THREADS, 1, 1, 0, NULL, NULL, 0};
    if (!CALL(replica, cuMemsetD8_v2, scan.digests, 0, sizeof(parts)) ||
        !CALL(replica, cuLaunchKernelEx, &config, replica->scanner, (void *[]){&scan}, NULL) ||
        !CALL(replica, cuMemcpyDtoH_v2, parts, scan.digests, sizeof(parts)))
        return sum;
    for (size_t i = 0; i < SCAN_THREADS; i++) {
        sum.hash += parts[i].hash;
        sum.hits += parts[i].hits;
        sum.replaced_hash += parts[i].replaced_hash;
    }
    return sum;
}

/* A search for the sought value. In a buffer that cannot hold it, nothing matches. */
static struct scan search_of(const struct replica *replica, uint32_t buffer, unsigned stand_in)
{
    uint32_t element = buffer_at(replica, buffer)->element;
    if (element && !sought_fits(&replica->sought, element))
        return (struct scan){.pattern = {.size = element_type(element)->size, .wanted = 1}};
    return (struct scan){.pattern = sought_pattern(&replica->sought, element),
                         .stand_in = sought_stand_in(&replica->sought, stand_in, element)};
}

void replica_map(struct replica *replica, uint32_t from)
{
    const struct dataflow *flow = replica->flow;
    CLEANUP(arena_deinit) struct arena arena = {0};
    span_set own = {0};
    for (uint32_t i = from; i < flow->work.count; i++) {
        const struct flow_work *work = &flow->work.items[i];
        for (size_t k = 0; (work->matters || i == dataflow_failed(flow)) && k < work->buffers.count;
             k++) {
            struct span span = span_of(replica, work->buffers.items[k]);
            spans_add(&own, span.start, span.end, &arena);
        }
    }
    if (arena.failed || !address_space_map(&replica->session->space, &own))
        check(replica,
              replica->session->gpu.lacked_room ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_UNKNOWN);
}

bool replica_run(struct replica *replica, const struct flow_work *work)
{
    struct session *session = replica->session;
    if (replica->failure)
        return false;
    CUresult result = work->upload ? GPU(&session->gpu, cuMemcpyHtoD_v2, work->work.values[0],
                                         work->upload->items, work->upload->count)
                                   : session_enqueue(session, &work->work);
    if (result != CUDA_SUCCESS && !error_info(result)->sticky)
        return false;
    return check(replica, result) && CALL(replica, cuStreamSynchronize, NULL);
}

bool replica_can_load(const struct replica *replica, uint32_t buffer)
{
    const struct flow_buffer *own = buffer_at(replica, buffer);
    return own->survived &&
           source_extent(replica->session->space.memory, own->address, own->size) == own->size;
}

void replica_load(struct replica *replica, uint32_t buffer)
{
    struct span span = span_of(replica, buffer);
    if (!replica->failure && !address_space_copy(&replica->session->space, span.start, span))
        check(replica, CUDA_ERROR_UNKNOWN);
}

/* A small number in every float type, with no byte that a flag could be. */
static uint32_t blank_of(const struct replica *replica, uint32_t buffer)
{
    uint32_t own = (buffer & 0x3f) | (buffer >> 6 & 0xf) << 8;
    return (replica->uses_other_filler ? 0xab6aa080 : 0x2b5a2040) | own;
}

void replica_fill(struct replica *replica, uint32_t buffer, enum filling filling)
{
    struct span span = span_of(replica, buffer);
    if (filling != FILL_SOUGHT) {
        (void)CALL(replica, cuMemsetD32_v2, span.start,
                   filling == FILL_BLANK ? blank_of(replica, buffer) : 0,
                   howmany(span.end - span.start, sizeof(uint32_t)));
        return;
    }
    for (struct buffer_piece piece = {0}; next_piece(replica, span, &piece);) {
        sought_fill(&replica->sought, buffer_at(replica, buffer)->element, replica->piece,
                    piece.size);
        (void)CALL(replica, cuMemcpyHtoD_v2, piece.address, replica->piece, piece.size);
    }
}

void replica_replace(struct replica *replica, uint32_t buffer, unsigned stand_in)
{
    struct scan scan = search_of(replica, buffer, stand_in);
    scan.replaces = true;
    run_scan(replica, span_of(replica, buffer), scan);
}

static uint64_t saved_size(const struct replica *replica, const struct flow_work *work)
{
    uint64_t size = 0;
    array_for_each(number, &work->buffers)
        size += roundup(buffer_at(replica, *number)->size, SAVED_ALIGNMENT);
    return size;
}

static void copy_saved(struct replica *replica, const struct flow_work *work, enum moment moment,
                       bool restores)
{
    uint64_t at = replica->saved + moment * saved_size(replica, work);
    array_for_each(number, &work->buffers) {
        const struct flow_buffer *buffer = buffer_at(replica, *number);
        (void)CALL(replica, cuMemcpyDtoD_v2, restores ? buffer->address : at,
                   restores ? at : buffer->address, buffer->size);
        at += roundup(buffer->size, SAVED_ALIGNMENT);
    }
}

void replica_save(struct replica *replica, const struct flow_work *work, enum moment moment)
{
    uint64_t size = 2 * saved_size(replica, work);
    if (size > replica->saved_size) {
        if (replica->saved)
            (void)CALL(replica, cuMemFree_v2, replica->saved);
        replica->saved_size = size;
        (void)CALL(replica, cuMemAlloc_v2, &replica->saved, size);
    }
    copy_saved(replica, work, moment, false);
}

void replica_restore(struct replica *replica, const struct flow_work *work, enum moment moment)
{
    copy_saved(replica, work, moment, true);
}

struct digest replica_digest(struct replica *replica, uint32_t buffer)
{
    return run_scan(replica, span_of(replica, buffer), search_of(replica, buffer, 0));
}

uint64_t replica_hits(struct replica *replica, uint32_t buffer, struct span part)
{
    struct scan scan = search_of(replica, buffer, 0);
    struct span whole = span_of(replica, buffer);
    part.start -= (part.start - whole.start) % scan.pattern.size;
    part.end = MIN(part.end, whole.end);
    return run_scan(replica, part, scan).hits;
}

static bool is_blank(const uint8_t *bytes, size_t at, size_t size, uint32_t blank)
{
    for (size_t i = at; i < at + size; i++) {
        if (bytes[i] != (uint8_t)(blank >> 8 * (i % sizeof(blank))))
            return false;
    }
    return true;
}

bool replica_has_gaps(struct replica *replica, uint32_t buffer)
{
    uint64_t size = buffer_at(replica, buffer)->size < sizeof(uint32_t) ? 2 : 4;
    struct scan scan = {.pattern = pattern_of_bits(size, blank_of(replica, buffer))};
    return run_scan(replica, span_of(replica, buffer), scan).hits;
}

bool replica_holds_pointers(struct replica *replica, uint32_t buffer)
{
    struct span head = span_of(replica, buffer);
    head.end = MIN(head.end, head.start + TABLE_HEAD);
    struct buffer_piece piece = {0};
    return read_piece(replica, head, &piece) &&
           bytes_hold_pointers(replica->flow->work.items->work.index,
                               &(trace_bytes){.items = replica->piece, .count = piece.size});
}

static bool piece_matches(const struct replica *replica, uint32_t buffer, size_t size,
                          unsigned leniency)
{
    const uint8_t *own = replica->piece, *jobs = own + PIECE_SIZE;
    uint32_t element = buffer_at(replica, buffer)->element, width = element_type(element)->size;
    bool fits = sought_fits(&replica->sought, element);
    if (memcmp(own, jobs, size) == 0)
        return true;
    for (size_t at = 0; at + width <= size; at += width) {
        if (memcmp(own + at, jobs + at, width) == 0 ||
            (leniency & PASS_OVER_SOUGHT && fits &&
             sought_count(&replica->sought, element, own + at, width)))
            continue;
        if (!(leniency & PASS_OVER_BLANKS) ||
            !is_blank(own, at, width, blank_of(replica, buffer)) ||
            (leniency & INSIST_ON_SOUGHT && fits &&
             sought_count(&replica->sought, element, jobs + at, width)))
            return false;
    }
    return true;
}

bool replica_matches_job(struct replica *replica, uint32_t buffer, unsigned leniency)
{
    for (struct buffer_piece piece = {0}; read_piece(replica, span_of(replica, buffer), &piece);) {
        if (!read_jobs(replica, piece, replica->piece + PIECE_SIZE) ||
            !piece_matches(replica, buffer, piece.size, leniency))
            return false;
    }
    return !replica->failure;
}

struct trace_values replica_values(struct replica *replica, uint32_t buffer, bool is_result,
                                   bool in_job, struct arena *arena)
{
    const struct flow_buffer *own = buffer_at(replica, buffer);
    const struct sought *sought =
        is_result && sought_fits(&replica->sought, own->element) ? &replica->sought : NULL;
    struct trace_values values = {.address = own->address, .element = own->element};
    if (own->tensor)
        values.layout = own->tensor->layout;
    struct span span = span_of(replica, buffer);
    for (struct buffer_piece piece = {0};
         own->element &&
         (in_job ? next_piece(replica, span, &piece) && read_jobs(replica, piece, replica->piece)
                 : read_piece(replica, span, &piece));) {
        values.cut_short = values.count >= MAX_DESCRIBED;
        if (values.cut_short && (!sought || values.outlier_count))
            break;
        if (values.cut_short && !sought_count(sought, own->element, replica->piece, piece.size))
            values.count += piece.size / element_type(own->element)->size;
        else
            sought_describe(sought, &values, replica->piece, piece.size, arena);
    }
    return values;
}
