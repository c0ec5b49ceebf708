#include "heap.h"

#include "../locked.h"
#include "support/map.h"
#include "symbols/imports.h"

#include <stdlib.h>
#include <string.h>

/* A set and not a count, since the library also frees what libc allocated for it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map blocks;

static void *add(void *block)
{
    LOCKED(&lock);
    if (block && !map_put(&blocks, (uintptr_t)block, 1))
        abort();
    return block;
}

static void *forget(void *block)
{
    LOCKED(&lock);
    map_remove(&blocks, (uintptr_t)block);
    return block;
}

static void *counted_malloc(size_t size)
{
    return add(malloc(size));
}

static void *counted_calloc(size_t count, size_t size)
{
    return add(calloc(count, size));
}

static void *counted_aligned_alloc(size_t alignment, size_t size)
{
    return add(aligned_alloc(alignment, size));
}

static void *counted_realloc(void *block, size_t size)
{
    return add(realloc(forget(block), size));
}

static char *counted_strdup(const char *text)
{
    return add(strdup(text));
}

static void counted_free(void *block)
{
    free(forget(block));
}

uint64_t fake_live_blocks(void)
{
    LOCKED(&lock);
    return blocks.count;
}

void heap_attach(void *library)
{
    import_replace(library, "aligned_alloc", counted_aligned_alloc);
    import_replace(library, "calloc", counted_calloc);
    import_replace(library, "free", counted_free);
    import_replace(library, "malloc", counted_malloc);
    import_replace(library, "realloc", counted_realloc);
    import_replace(library, "strdup", counted_strdup);
}
