#include "memory.h"

#include "context.h"
#include "kmd.h"

#include <stdlib.h>
#include <sys/mman.h>

#define SPACE_BYTES (32ULL << 30)
#define GRANULE_BYTES (64ULL << 10)
#define HINT_UNIT (32ULL << 20)

struct range {
    CUdeviceptr address;
    size_t size;
    enum memory_kind kind;
    CUcontext context;
    struct backing *backing;
};

static CUdeviceptr space;
static struct list placed;   /* in order of address */
static struct list attached; /* inside a reservation, or in the application's own memory */
static struct list hinted;   /* reservations outside the space */
static int64_t used_bytes[MAX_DEVICES];

static size_t rounded(size_t size)
{
    return (size + GRANULE_BYTES - 1) / GRANULE_BYTES * GRANULE_BYTES;
}

static bool is_on_host(enum memory_kind kind)
{
    return kind >= MEMORY_PINNED;
}

static bool is_charged(enum memory_kind kind)
{
    return kind == MEMORY_DEVICE || kind == MEMORY_POOL;
}

static bool is_in_space(CUdeviceptr address)
{
    return space && address - space < SPACE_BYTES;
}

static CUdeviceptr map_pages(CUdeviceptr address, size_t size, int protection)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0);
    void *pages = mmap((void *)address, size, protection, flags, -1, 0);
    if (pages == MAP_FAILED)
        misuse("no address space is left");
    return (CUdeviceptr)pages;
}

static struct range *find_in(const struct list *ranges, CUdeviceptr address)
{
    list_for_each(struct range, range, ranges) {
        if (address - range->address < range->size)
            return range;
    }
    return NULL;
}

static struct range *find(CUdeviceptr address)
{
    struct range *range = find_in(&attached, address);
    range = range ? range : find_in(&placed, address);
    return range ? range : find_in(&hinted, address);
}

static struct range *range_create(enum memory_kind kind, size_t size, CUdeviceptr address)
{
    struct range *range = allocate_zeroed(sizeof(*range));
    *range = (struct range){address, size, kind, context_current(),
                            is_charged(kind) ? backing_create(size) : NULL};
    if (range->backing)
        kmd_map(address, range->backing);
    return range;
}

static void range_destroy(struct range *range)
{
    if (is_charged(range->kind))
        used_bytes[range->context->device] -= (int64_t)range->size;
    if (is_on_host(range->kind) && is_in_space(range->address))
        map_pages(range->address, rounded(range->size), PROT_NONE);
    list_remove(&placed, range);
    list_remove(&attached, range);
    list_remove(&hinted, range);
    if (range->backing)
        kmd_unmap(range->address);
    backing_release(range->backing);
    free(range);
}

CUresult memory_charge(int64_t bytes)
{
    int64_t *used = &used_bytes[context_current()->device];
    REQUIRE(bytes <= (int64_t)(fake_settings.memory_mb << 20) - *used, CUDA_ERROR_OUT_OF_MEMORY);
    *used += bytes;
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuMemGetInfo_v2, IN_CONTEXT, (size_t * free_bytes, size_t *total), free_bytes, total)
{
    *total = fake_settings.memory_mb << 20;
    *free_bytes = *total - used_bytes[context_current()->device];
    return CUDA_SUCCESS;
}

CUresult memory_allocate(enum memory_kind kind, size_t size, CUdeviceptr *out)
{
    REQUIRE(size, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(size < SPACE_BYTES, CUDA_ERROR_OUT_OF_MEMORY);
    if (!space)
        space = rounded(map_pages(0, SPACE_BYTES + GRANULE_BYTES, PROT_NONE));
    CUdeviceptr address = space;
    size_t index = 0;
    list_for_each(struct range, range, &placed) {
        if (range->address - address >= size)
            break;
        address = range->address + rounded(range->size);
        index++;
    }
    REQUIRE(is_in_space(address + size), CUDA_ERROR_OUT_OF_MEMORY);
    if (is_charged(kind))
        TRY(memory_charge((int64_t)size));
    if (is_on_host(kind))
        map_pages(address, rounded(size), PROT_READ | PROT_WRITE);
    list_insert(&placed, index, range_create(kind, size, address));
    *out = address;
    return CUDA_SUCCESS;
}

CUresult memory_attach(enum memory_kind kind, size_t size, CUdeviceptr address)
{
    REQUIRE(!find_in(&attached, address), CUDA_ERROR_INVALID_VALUE);
    list_add(&attached, range_create(kind, size, address));
    return CUDA_SUCCESS;
}

bool memory_reserve_at(CUdeviceptr address, size_t size)
{
    if (!address || (address | size) % HINT_UNIT)
        return false;
    void *pages =
        mmap((void *)address, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == (void *)address)
        list_add(&hinted, range_create(MEMORY_RESERVED, size, address));
    else if (pages != MAP_FAILED)
        munmap(pages, size);
    return pages == (void *)address;
}

void memory_back(CUdeviceptr address, struct backing *backing)
{
    struct range *range = find(address);
    backing_release(range->backing);
    range->backing = backing;
    kmd_map(address, backing);
}

struct backing *memory_backing(enum memory_kind kind, CUdeviceptr address)
{
    const struct range *range = find(address);
    return range && range->kind == kind ? range->backing : NULL;
}

uint8_t *memory_bytes(CUdeviceptr address, size_t *size)
{
    const struct range *range = find(address);
    if (!range || !range->backing || !range->backing->bytes)
        return memory_on_host(address);
    size_t offset = address - range->address;
    *size = range->size - offset < *size ? range->size - offset : *size;
    return range->backing->bytes + offset;
}

CUresult memory_free(enum memory_kind kind, CUdeviceptr address)
{
    struct range *range = find(address);
    REQUIRE(range && range->address == address && range->kind == kind, CUDA_ERROR_INVALID_VALUE);
    range_destroy(range);
    return CUDA_SUCCESS;
}

void memory_free_if_pooled(CUdeviceptr address)
{
    memory_free(MEMORY_POOL, address);
}

static void free_all_in(struct list *ranges, CUcontext context)
{
    for (size_t i = ranges->count; i--;) {
        struct range *range = ranges->items[i];
        if (range->context == context)
            range_destroy(range);
    }
}

void memory_free_all(CUcontext context)
{
    free_all_in(&attached, context);
    free_all_in(&placed, context);
}

bool memory_is_known(CUdeviceptr address)
{
    return find(address);
}

bool memory_is_unmapped(CUdeviceptr address)
{
    const struct range *range = find(address);
    return range ? range->kind == MEMORY_RESERVED : is_in_space(address);
}

void *memory_on_host(CUdeviceptr address)
{
    const struct range *range = find(address);
    return (range ? is_on_host(range->kind) : !is_in_space(address)) ? (void *)address : NULL;
}

CUresult fake_check_access(CUcontext context, const void *address)
{
    const struct range *range = find((CUdeviceptr)address);
    REQUIRE(range && range->kind != MEMORY_RESERVED, CUDA_ERROR_ILLEGAL_ADDRESS);
    CUdevice owner = range->context->device;
    bool reachable =
        is_on_host(range->kind) || owner == context->device || (context->peers >> owner & 1);
    REQUIRE(reachable, CUDA_ERROR_ILLEGAL_ADDRESS);
    return (uintptr_t)address % sizeof(int) ? CUDA_ERROR_MISALIGNED_ADDRESS : CUDA_SUCCESS;
}

CUresult memory_get_range(CUdeviceptr address, CUdeviceptr *base, size_t *size)
{
    const struct range *range = find(address);
    REQUIRE(range, CUDA_ERROR_NOT_FOUND);
    if (base)
        *base = range->address;
    if (size)
        *size = range->size;
    return CUDA_SUCCESS;
}
