/*
 * The kernel module reads memory only for the process that owns it, so the job's library does the
 * reading, into a window that the two share. Several pieces are read at once, which doubles the
 * speed. A piece whose read does not come back keeps its slot, so that it can spoil no later one.
 */
#include "capsule/job_memory.h"

#include "kmd/kmd.h"
#include "support/file.h"
#include "support/isolate.h"
#include "symbols/device_code.h"
#include "trace/lookup.h"

#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>
#include <zstd.h>

enum {
    PIECE_SIZE = 8 << 20,
    WINDOW_SIZE = READ_SLOTS * PIECE_SIZE,
    PIECES_AT_ONCE = 4,
    ANSWER_TIMEOUT_MS = 1500,
    MAX_VARIABLE_SIZE = 64 << 20,
};

bool job_memory_open(struct job_memory *job, const struct brief *brief)
{
    *job = (struct job_memory){.brief = brief,
                               .window = memory_file(NULL, 0),
                               .pieces = MAP_FAILED,
                               .is_busy = shared_memory(READ_SLOTS + 1)};
    if (job->window >= 0 && ftruncate(job->window, WINDOW_SIZE) == 0)
        job->pieces = mmap(NULL, WINDOW_SIZE, PROT_READ, MAP_SHARED, job->window, 0);
    return job->pieces != MAP_FAILED && job->is_busy;
}

/* Frees the slot of the next answer, which may be to a question that was given up. */
static bool receive(struct job_memory *job, struct message *answer, int *descriptor)
{
    struct pollfd readable = {HELPER_SOCKET, POLLIN, 0};
    if (poll(&readable, 1, ANSWER_TIMEOUT_MS) <= 0 ||
        !channel_receive(HELPER_SOCKET, answer, descriptor) || answer->slot > READ_SLOTS)
        return false;
    job->is_busy[answer->slot] = false;
    return true;
}

/* Gives the answer's file, or -1. */
static int ask(struct job_memory *job, struct message question, int file)
{
    question.slot = READ_SLOTS;
    struct message answer;
    int descriptor = -1;
    for (bool waits = channel_send(HELPER_SOCKET, &question, file);
         waits && receive(job, &answer, &descriptor);) {
        if (answer.slot == READ_SLOTS && answer.address == question.address)
            return descriptor;
        descriptor_close(&descriptor);
    }
    return -1;
}

void job_tell(struct job_memory *job, enum message_kind kind,
              const struct trace_postmortem *postmortem)
{
    CLEANUP(descriptor_close) int file = record_to_file(&postmortem_schema, postmortem);
    ask(job, (struct message){.kind = kind}, file);
}

static bool read_pieces(struct job_memory *job, enum message_kind kind, uint64_t address,
                        uint8_t *out, uint64_t size)
{
    bool is_mine[READ_SLOTS + 1] = {false};
    for (uint64_t asked = 0, awaited = 0; asked < size || awaited;) {
        size_t slot = 0;
        while (slot < READ_SLOTS && job->is_busy[slot])
            slot++;
        if (asked < size && awaited < PIECES_AT_ONCE && slot < READ_SLOTS) {
            struct message question = {kind, slot, address + asked, MIN(size - asked, PIECE_SIZE),
                                       slot * PIECE_SIZE};
            if (!channel_send(HELPER_SOCKET, &question, job->window))
                return false;
            job->is_busy[slot] = is_mine[slot] = true;
            asked += question.size;
            awaited++;
            continue;
        }
        struct message answer;
        CLEANUP(descriptor_close) int unused = -1;
        if (!receive(job, &answer, &unused) || (is_mine[answer.slot] && answer.kind != ANSWER_YES))
            return false;
        if (is_mine[answer.slot]) {
            memcpy(out + (answer.address - address), job->pieces + answer.offset, answer.size);
            is_mine[answer.slot] = false;
            awaited--;
        }
    }
    return true;
}

static uint32_t memory_of(const struct job_memory *job, const struct trace_allocation *allocation)
{
    return trace_signature(&job->brief->incident.dictionary, allocation->signature)->memory;
}

static bool is_on_host(const struct job_memory *job, const struct trace_allocation *allocation)
{
    return !allocation->freed_by && memory_is_pinned(memory_of(job, allocation));
}

static bool read_job(void *context, uint64_t address, void *out, uint64_t size)
{
    struct job_memory *job = context;
    spans_for_each(part, spans_next, &job->on_host, address, address + size) {
        if (!read_pieces(job, ASK_HOST_MEMORY, part.start, (uint8_t *)out + (part.start - address),
                         part.end - part.start))
            return false;
    }
    spans_for_each(part, spans_next_gap, &job->on_host, address, address + size) {
        if (!read_pieces(job, ASK_DEVICE_MEMORY, part.start,
                         (uint8_t *)out + (part.start - address), part.end - part.start))
            return false;
    }
    return true;
}

static const char *why_not_readable(void *context, const struct trace_allocation *allocation)
{
    static const char *const by_reach[] = {
        [KMD_READS] = "is not mapped, or is not the job's own",
        [KMD_REFUSES] = "the driver refuses to read here, as it does under gVisor",
        [KMD_IS_UNKNOWN] = "cannot be read with this driver, as under WSL2",
        [KMD_IS_SILENT] = "the driver did not read in time",
    };
    const struct job_memory *job = context;
    uint32_t memory = allocation ? memory_of(job, allocation) : GTRACE_MEMORY_NONE;
    /* Touching it would have the dead context move its pages. */
    if (memory == GTRACE_MEMORY_MANAGED)
        return "is managed, and cannot be read after a fault";
    if (memory == GTRACE_MEMORY_IPC)
        return "is not the job's own";
    return by_reach[job->brief->reach % COUNT_OF(by_reach)];
}

struct memory_source job_memory_source(struct job_memory *job, struct arena *arena)
{
    const struct trace_incident *incident = &job->brief->incident;
    struct memory_source source = {.read = read_job, .why_not = why_not_readable, .context = job};
    array_for_each(range, &incident->ranges) {
        if (range->readable && job->brief->reach == KMD_READS)
            spans_add(&source.readable, range->start, range->end, arena);
    }
    array_for_each(allocation, &incident->allocations) {
        uint64_t end = allocation->address + (is_on_host(job, allocation) ? allocation->size : 0);
        spans_add(&job->on_host, allocation->address, end, arena);
        spans_add(&source.readable, allocation->address, end, arena);
    }
    return source;
}

/* The driver gives no address after a fault, so only those that the program asked for are known. */
static void find_variables(struct capsule_code *code, const struct cubin *cubin,
                           struct capsule *capsule)
{
    struct device_variable variable;
    for (size_t index = 0; device_code_next_variable(cubin, &index, &variable);) {
        struct trace_mapping found = {0};
        size_t count = 0;
        array_for_each(known, &capsule->incident.variables) {
            if (known->path && strcmp(known->path, variable.name) == 0 && !count++)
                found = (struct trace_mapping){known->start, known->start + variable.size, true,
                                               known->path};
        }
        if (count == 1 && variable.size <= MAX_VARIABLE_SIZE)
            (void)array_append(&capsule->arena, &code->variables, found);
        else if (!code->variable && (count || !variable.is_constant))
            code->variable = arena_strdup(&capsule->arena, variable.name);
    }
}

void job_fetch_code(struct job_memory *job, uint32_t number, struct capsule *capsule)
{
    struct capsule_code code = {.number = number};
    if (!code.number || capsule_code(capsule, code.number))
        return;
    CLEANUP(descriptor_close)
    int file = ask(job, (struct message){.kind = ASK_CODE, .address = code.number}, -1);
    CLEANUP(mapped_file_close) struct mapped_file image = mapped_file_open(file);
    size_t bound = ZSTD_compressBound(image.size);
    uint8_t *packed = image.size && image.size <= CAPSULE_MAX_CODE
                          ? arena_alloc(&capsule->arena, bound, 1)
                          : NULL;
    code.size = image.size;
    code.packed = packed;
    code.packed_size = packed ? ZSTD_compress(packed, bound, image.bytes, image.size, 1) : 0;
    if (!packed || ZSTD_isError(code.packed_size))
        return;
    struct cubin cubin = cubin_open(image.bytes, image.size);
    find_variables(&code, &cubin, capsule);
    (void)array_append(&capsule->arena, &capsule->code, code);
}

void job_fetch_plans_code(struct job_memory *job, const struct plan *plan, struct capsule *capsule)
{
    array_for_each(suspect, &plan->suspects) {
        if (!(*suspect)->refusal || (*suspect)->work.kernel->match == GTRACE_MATCH_SAME)
            job_fetch_code(job, (*suspect)->work.kernel->code, capsule);
    }
    array_for_each(step, &plan->steps) {
        if (!step->refusal)
            job_fetch_code(job, step->work.kernel->code, capsule);
    }
}
