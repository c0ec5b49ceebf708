#include "capsule/address_space.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define GRANULE (2ULL << 20)
#define RESERVATION (32ULL << 20) /* the driver honours a hint only in these units */
#define OWN_REACH (128ULL << 30)  /* of the driver's and the loader's mappings */
#define TRIES_VARIABLE "GTRACE_LAYOUT_TRIES"
#define USUAL_STACK (8ULL << 20)

enum {
    MAX_TRIES = 6
};

/* A mapping takes the whole of its memory, so there is a large filler and a small one. */
static const uint64_t filler_sizes[] = {32 * GRANULE, GRANULE};

struct memory_span {
    uint64_t start;
    uint64_t end;
};

typedef ARRAY(struct memory_span) span_list;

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

static void add_span(span_list *spans, uint64_t start, uint64_t end, struct arena *arena)
{
    if (start < end)
        (void)array_append(arena, spans, (struct memory_span){start, end});
}

static int compare_spans(const void *left, const void *right)
{
    const struct memory_span *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

/* Sorted, and with those that touch joined. */
static span_list rounded(const span_list *spans, uint64_t unit, struct arena *arena)
{
    if (spans->count)
        qsort(spans->items, spans->count, sizeof(*spans->items), compare_spans);
    span_list whole = {0};
    array_for_each(span, spans) {
        uint64_t start = span->start / unit * unit, end = (span->end + unit - 1) / unit * unit;
        struct memory_span *last = whole.count ? &whole.items[whole.count - 1] : NULL;
        if (last && start <= last->end)
            last->end = end > last->end ? end : last->end;
        else
            add_span(&whole, start, end, arena);
    }
    return whole;
}

static bool reserve(struct gpu *gpu, const span_list *spans)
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

static bool map(struct gpu *gpu, uint64_t address, uint64_t size,
                CUmemGenericAllocationHandle handle)
{
    return gpu_check(gpu, GPU(gpu, cuMemMap, address, size, 0, handle, 0), "map memory");
}

static bool fill(struct address_space *space, uint64_t address, uint64_t end)
{
    for (size_t i = 0; i < COUNT_OF(filler_sizes); i++) {
        for (; address + filler_sizes[i] <= end; address += filler_sizes[i]) {
            if (!space->fillers[i].first_use) {
                if (!create(space->gpu, filler_sizes[i], &space->fillers[i].handle))
                    return false;
                space->fillers[i].first_use = address;
            }
            if (!map(space->gpu, address, filler_sizes[i], space->fillers[i].handle))
                return false;
        }
    }
    return true;
}

/* Each saved span lies inside a mapped one. */
static bool map_spans(struct address_space *space, const span_list *mapped, const span_list *saved)
{
    struct gpu *gpu = space->gpu;
    size_t next = 0;
    array_for_each(span, mapped) {
        uint64_t address = span->start;
        for (; next < saved->count && saved->items[next].start < span->end; next++) {
            struct memory_span own = saved->items[next];
            CUmemGenericAllocationHandle handle;
            if (!fill(space, address, own.start) || !create(gpu, own.end - own.start, &handle) ||
                !map(gpu, own.start, own.end - own.start, handle))
                return false;
            address = own.end;
        }
        if (!fill(space, address, span->end) ||
            !gpu_check(gpu, gpu_grant_access(gpu, span->start, span->end - span->start),
                       "map memory"))
            return false;
    }
    array_for_each(own, saved)
        GPU(gpu, cuMemsetD8_v2, own->start, 0, own->end - own->start);
    return true;
}

bool address_space_map(struct address_space *space, const struct plan *plan)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    span_list mapped = {0}, saved = {0};
    array_for_each(allocation, &plan->live)
        add_span(&mapped, (*allocation)->address, (*allocation)->address + (*allocation)->size,
                 &arena);
    /* Else a kernel that is given a module's variable would fail, however innocent. */
    array_for_each(step, &plan->steps) {
        array_for_each(need, &step->needs) {
            if (!need->allocation)
                add_span(&mapped, need->start, need->end, &arena);
        }
    }
    array_for_each(run, &space->capsule->runs) {
        add_span(&mapped, run->address, run->address + run->size, &arena);
        add_span(&saved, run->address, run->address + run->size, &arena);
    }
    span_list reserved = rounded(&mapped, RESERVATION, &arena);
    mapped = rounded(&mapped, GRANULE, &arena);
    saved = rounded(&saved, GRANULE, &arena);
    return gpu_check(space->gpu, arena.failed ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS,
                     "map memory") &&
           reserve(space->gpu, &reserved) && map_spans(space, &mapped, &saved);
}

static bool restore_span(const struct address_space *space, uint64_t start, uint64_t end)
{
    array_for_each(run, &space->capsule->runs) {
        uint64_t from = run->address > start ? run->address : start;
        uint64_t to = run->address + run->size < end ? run->address + run->size : end;
        if (from < to && !gpu_check(space->gpu,
                                    GPU(space->gpu, cuMemcpyHtoD_v2, from,
                                        run->bytes + (from - run->address), to - from),
                                    "copy the saved memory"))
            return false;
    }
    return true;
}

bool address_space_restore(const struct address_space *space, const need_list *needs)
{
    for (size_t i = 0; i < COUNT_OF(filler_sizes); i++) {
        if (space->fillers[i].first_use)
            GPU(space->gpu, cuMemsetD8_v2, space->fillers[i].first_use, 0, filler_sizes[i]);
    }
    if (!needs)
        return restore_span(space, 0, UINT64_MAX);
    array_for_each(need, needs) {
        if (!restore_span(space, need->start, need->end))
            return false;
    }
    return true;
}
