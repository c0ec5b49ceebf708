#include "cli/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum {
    MAX_HELPERS = 7
};

struct work_queue {
    char *items;
    size_t count;
    size_t item_size;
    void (*work)(void *item);
    atomic_size_t next;
};

static void *drain(void *context)
{
    struct work_queue *queue = context;
    for (size_t i; (i = atomic_fetch_add(&queue->next, 1)) < queue->count;)
        queue->work(queue->items + i * queue->item_size);
    return NULL;
}

static size_t count_processors(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : 1;
}

void parallel_for_each(void *items, size_t count, size_t item_size, void (*work)(void *item))
{
    struct work_queue queue = {
        .items = items, .count = count, .item_size = item_size, .work = work};
    pthread_t helpers[MAX_HELPERS];
    size_t started = 0, processors = count_processors();
    while (started < MAX_HELPERS && started + 1 < processors && started + 1 < count &&
           pthread_create(&helpers[started], NULL, drain, &queue) == 0)
        started++;
    drain(&queue);
    while (started)
        pthread_join(helpers[--started], NULL);
}
