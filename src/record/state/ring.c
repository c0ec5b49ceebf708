#include "record/state/ring.h"

#include "support/clock.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_FULL_PAGES = 1024,
    MAX_SPARE_PAGES = 32,
    WAKE_EVERY_PAGES = 16,
};

_Static_assert(sizeof(struct ring_page) + sizeof(struct operation) + MAX_ARGUMENT_BYTES <
                   RING_PAGE_SIZE,
               "any launch fits in a page");

struct mutex history_lock = MUTEX_INIT(RANK_HISTORY);

static struct {
    struct mutex lock;
    struct ring_page *spare;
    size_t spare_count;
    size_t full_count; /* a ring's first page is extra, so that every thread can have one */
    uint64_t turns;
    sem_t wake;
} pool = {.lock = MUTEX_INIT(RANK_LEAF)};

void ring_start(void)
{
    sem_init(&pool.wake, 0, 0);
}

static struct ring_page *take_page(bool is_first)
{
    HOLD(&pool.lock);
    if (++pool.turns % WAKE_EVERY_PAGES == 0)
        ring_wake();
    if (!is_first && pool.full_count == MAX_FULL_PAGES)
        return NULL;
    struct ring_page *page =
        pool.spare ? pool.spare : aligned_alloc(RING_PAGE_SIZE, RING_PAGE_SIZE);
    if (pool.spare) {
        pool.spare = page->next;
        pool.spare_count--;
    }
    pool.full_count += page && !is_first;
    return page;
}

static bool keep_spare(struct ring_page *page)
{
    HOLD(&pool.lock);
    pool.full_count--;
    if (pool.spare_count == MAX_SPARE_PAGES)
        return false;
    page->next = pool.spare;
    pool.spare = page;
    pool.spare_count++;
    return true;
}

void ring_give_back(struct ring_page *page)
{
    if (!keep_spare(page))
        free(page);
}

COLD struct operation *ring_turn_page(struct ring *ring)
{
    struct ring_page *page = take_page(!ring->limit);
    if (!page)
        return NULL;
    *page = (struct ring_page){0};
    if (ring->limit) {
        struct ring_page *full = ring_page_of(ring->limit - 1);
        full->end = ring->end;
        full->next = page;
    } else {
        ring->oldest = page;
    }
    ring->limit = (uint8_t *)page + RING_PAGE_SIZE;
    atomic_store_explicit(&ring->end, page->records, memory_order_release); /* see ring_end() */
    return (struct operation *)page->records;
}

struct operation *ring_append(struct ring *ring, const struct operation *operation)
{
    struct operation *copy = ring_reserve(ring, operation->argument_bytes);
    if (!copy)
        return NULL;
    memcpy(copy, operation, sizeof(*copy) + operation->argument_bytes);
    copy->holds_signature = true;
    signature_retain(copy->signature);
    ring_publish(ring, copy);
    return copy;
}

const struct operation *ring_record_at(const struct ring *ring, struct ring_cursor *cursor,
                                       const uint8_t *end)
{
    if (!end)
        return NULL;
    if (!cursor->page)
        *cursor = (struct ring_cursor){ring->oldest, ring->oldest->records};
    while (cursor->page != ring_page_of(end - 1) && cursor->at == cursor->page->end)
        *cursor = (struct ring_cursor){cursor->page->next, cursor->page->next->records};
    return cursor->at == end ? NULL : (const struct operation *)cursor->at;
}

bool ring_wait(uint64_t deadline_ns)
{
    return clock_wait_on(&pool.wake, deadline_ns);
}

void ring_wake(void)
{
    sem_post(&pool.wake);
}
