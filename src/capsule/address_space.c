#include "capsule/address_space.h"

#include "analyze/incident/fault.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#define GRANULE (2ULL << 20)
#define RESERVATION (32ULL << 20) /* the driver honours a hint only in these units */
#define OWN_REACH (128ULL << 30)  /* of the driver's and the loader's mappings */
#define TRIES_VARIABLE "GTRACE_LAYOUT_TRIES"
#define USUAL_STACK (8ULL << 20)

enum {
    MAX_TRIES = 6,
    COPY_SIZE = 64 << 20,
};

/* A mapping takes the whole of its memory, so there is a large filler and a small one. */
static const uint64_t filler_sizes[] = {32 * GRANULE, GRANULE};

static bool is_in_the_way(const struct trace_incident *incident)
{
    void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(page, 1);
    uint64_t here = (uintptr_t)page;
    array_for_each(allocation, &incident->allocations) {
        if (!allocation->freed_by && allocation->address < here + OWN_REACH / 8 &&
            allocation->address + allocation->size + OWN_REACH > here)
            return true;
    }
    return false;
}

static void run_anew(void)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    ARRAY(char *) arguments = {0};
    FILE *file = fopen("/proc/self/cmdline", "re");
    char *word = NULL;
    for (size_t size = 0; file && getdelim(&word, &size, '\0', file) > 0;)
        (void)array_append(&arena, &arguments, arena_strdup(&arena, word));
    free(word);
    if (file && fclose(file) == 0 && array_append(&arena, &arguments, NULL) && !arena.failed)
        execv("/proc/self/exe", arguments.items);
}

void address_space_avoid(const struct trace_incident *incident)
{
    const char *marks = getenv(TRIES_VARIABLE);
    size_t tries = marks ? strlen(marks) : 0;
    unsetenv(TRIES_VARIABLE);
    struct rlimit stack;
    if (tries >= MAX_TRIES || !is_in_the_way(incident) || getrlimit(RLIMIT_STACK, &stack) != 0)
        return;
    /* Linux maps far lower for a stack with no limit. Failing that, each start is at a new place.
     */
    if (stack.rlim_max == RLIM_INFINITY)
        stack.rlim_cur = stack.rlim_cur == RLIM_INFINITY ? USUAL_STACK : RLIM_INFINITY;
    setrlimit(RLIMIT_STACK, &stack);
    char more[MAX_TRIES + 1] = "";
    setenv(TRIES_VARIABLE, memset(more, '+', tries + 1), true);
    run_anew();
}

static bool reserve(struct gpu *gpu, const span_set *spans)
{
    array_for_each(span, spans) {
        CUdeviceptr given = 0;
        GPU(gpu, cuMemAddressReserve, &given, span->end - span->start, 0, span->start, 0);
        if (given != span->start) {
            snprintf(gpu->trouble, TROUBLE_SIZE,
                     "the job's addresses from %#llx could not be had again",
                     (unsigned long long)span->start);
            return false;
        }
    }
    return true;
}

static bool create(struct gpu *gpu, uint64_t size, CUmemGenericAllocationHandle *handle)
{
    CUmemAllocationProp properties = {
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = gpu->device},
    };
    return gpu_check(gpu, GPU(gpu, cuMemCreate, handle, size, &properties, 0),
                     "hold a copy of the job's buffers");
}

static bool map(struct address_space *space, uint64_t address, uint64_t size,
                CUmemGenericAllocationHandle handle)
{
    struct gpu *gpu = space->gpu;
    return gpu_check(gpu, GPU(gpu, cuMemMap, address, size, 0, handle, 0), "map memory") &&
           array_append(&space->arena, &space->mappings, (struct span){address, address + size});
}

static bool fill(struct address_space *space, uint64_t address, uint64_t end)
{
    for (size_t i = 0; i < COUNT_OF(filler_sizes); i++) {
        for (; address + filler_sizes[i] <= end; address += filler_sizes[i]) {
            if (!space->fillers[i].is_made &&
                !create(space->gpu, filler_sizes[i], &space->fillers[i].handle))
                return false;
            space->fillers[i].is_made = true;
            space->fillers[i].address = address;
            if (!map(space, address, filler_sizes[i], space->fillers[i].handle))
                return false;
        }
    }
    return true;
}

/* Each span that has memory of its own lies inside a mapped one. */
static bool map_spans(struct address_space *space, const span_set *mapped, const span_set *private)
{
    struct gpu *gpu = space->gpu;
    size_t next = 0;
    array_for_each(span, mapped) {
        uint64_t address = span->start;
        for (; next < private->count && private->items[next].start < span->end; next++) {
            struct span own = private->items[next];
            CUmemGenericAllocationHandle handle = 0;
            if (!fill(space, address, own.start) || !create(gpu, own.end - own.start, &handle) ||
                !map(space, own.start, own.end - own.start, handle))
                return false;
            GPU(gpu, cuMemRelease, handle); /* it lasts as long as its mapping */
            address = own.end;
        }
        if (!fill(space, address, span->end) ||
            !gpu_check(gpu, gpu_grant_access(gpu, span->start, span->end - span->start),
                       "map memory"))
            return false;
    }
    array_for_each(own, private)
        GPU(gpu, cuMemsetD8_v2, own->start, 0, own->end - own->start);
    return true;
}

/* The driver maps more than is asked for, and an access to the rest did not fault in the job. */
static void add_mapped(span_set *mapped, const struct plan *plan, uint64_t start, uint64_t end,
                       struct arena *arena)
{
    const struct trace_mapping *first = index_range(plan->index, start);
    const struct trace_mapping *last = index_range(plan->index, end - 1);
    bool is_sound = first && last && last->end >> 56 == 0;
    if (start < end)
        spans_add(mapped, is_sound ? first->start : start, is_sound ? last->end : end, arena);
}

/* An overrun goes on through the driver's own memory, and faults only beyond that. */
static void add_neighbours(span_set *mapped, const span_set *reserved,
                           const struct trace_incident *incident, struct arena *arena)
{
    array_for_each(range, &incident->ranges) {
        uint64_t start = range->start / GRANULE * GRANULE, end = roundup(range->end, GRANULE);
        if (start >= end || fault_lies_in(&incident->fault, start, end - start))
            continue;
        spans_for_each(part, spans_next, reserved, start, end)
            spans_add(mapped, part.start, part.end, arena);
    }
}

bool address_space_reserve(struct address_space *space, const struct plan *plan,
                           const span_set *more)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    span_set mapped = {0};
    array_for_each(allocation, &plan->live)
        add_mapped(&mapped, plan, (*allocation)->address,
                   (*allocation)->address + (*allocation)->size, &arena);
    array_for_each(step, &plan->steps) {
        array_for_each(need, &step->needs) {
            if (!need->allocation)
                add_mapped(&mapped, plan, need->start, need->end, &arena);
        }
    }
    array_for_each(span, more)
        spans_add(&mapped, span->start, span->end, &arena);
    span_set reserved = spans_rounded(&mapped, RESERVATION, &arena);
    if (fault_is_global(&plan->incident->fault))
        add_neighbours(&mapped, &reserved, plan->incident, &arena);
    space->reach = spans_rounded(&mapped, GRANULE, &space->arena);
    return gpu_check(space->gpu,
                     arena.failed || space->arena.failed ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS,
                     "map memory") &&
           reserve(space->gpu, &reserved);
}

bool address_space_map(struct address_space *space, const span_set *own)
{
    array_for_each(mapping, &space->mappings)
        GPU(space->gpu, cuMemUnmap, mapping->start, mapping->end - mapping->start);
    space->mappings.count = 0;
    for (size_t i = 0; i < COUNT_OF(filler_sizes); i++)
        space->fillers[i].address = 0;
    span_set private = spans_rounded(own, GRANULE, &space->arena);
    return gpu_check(space->gpu, space->arena.failed ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS,
                     "map memory") &&
           map_spans(space, &space->reach, &private);
}

void address_space_deinit(struct address_space *space)
{
    arena_deinit(&space->arena);
    free(space->buffer);
}

void address_space_reset(struct address_space *space)
{
    space->loaded.count = 0;
    for (size_t i = 0; i < COUNT_OF(filler_sizes); i++) {
        if (space->fillers[i].address)
            GPU(space->gpu, cuMemsetD8_v2, space->fillers[i].address, 0, filler_sizes[i]);
    }
}

bool address_space_copy(struct address_space *space, uint64_t to, struct span from)
{
    if (!space->buffer)
        space->buffer = malloc(COPY_SIZE);
    spans_for_each(part, spans_next, &space->memory->readable, from.start, from.end) {
        for (uint64_t at = part.start, size; at < part.end; at += size) {
            size = MIN(part.end - at, COPY_SIZE);
            if (!space->buffer || !source_read(space->memory, at, space->buffer, size) ||
                GPU(space->gpu, cuMemcpyHtoD_v2, to + (at - from.start), space->buffer, size))
                return false;
        }
    }
    return true;
}

bool address_space_load(struct address_space *space, const need_list *needs)
{
    array_for_each(need, needs) {
        uint64_t start = need->start / CAPSULE_PAGE * CAPSULE_PAGE;
        uint64_t end = roundup(need->end, CAPSULE_PAGE);
        spans_for_each(part, spans_next_gap, &space->loaded, start, end) {
            if (!address_space_copy(space, part.start, part))
                return false;
        }
        spans_add(&space->loaded, start, end, &space->arena);
    }
    return true;
}
