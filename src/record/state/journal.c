#include "record/state/journal.h"

#include "record/state/kernel.h"
#include "support/clock.h"
#include "support/lock.h"

#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

enum {
    CAPACITY = 1 << 16,
    HISTORY = 1 << 13,
    WAKE_EVERY = 1 << 13,
    ARGUMENT_CAPACITY = 8 << 20,
    USUAL_ARGUMENT_BYTES = 512,
};

/* Positions only grow, and released <= drained <= appended <= released + CAPACITY. */
static struct {
    pthread_mutex_t lock;
    uint64_t appended;
    uint64_t drained;
    uint64_t released;      /* entries from here on hold their references */
    uint64_t unbroken_from; /* nothing was lost after this entry */
    uint64_t argument_end;
    struct trace_counts counts;
    struct operation *operations;
    uint8_t *arguments;
    sem_t wake;
} journal = {.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP};

bool journal_start(void)
{
    journal.operations = calloc(CAPACITY, sizeof(*journal.operations));
    journal.arguments = malloc(ARGUMENT_CAPACITY);
    return journal.operations && journal.arguments && sem_init(&journal.wake, 0, 0) == 0;
}

static struct operation *entry_at(uint64_t position)
{
    return &journal.operations[position % CAPACITY];
}

static void count(const struct operation *operation)
{
    static uint64_t *const counters[] = {
        [GTRACE_KIND_LAUNCH] = &journal.counts.launches,
        [GTRACE_KIND_GRAPH_LAUNCH] = &journal.counts.launches,
        [GTRACE_KIND_COPY] = &journal.counts.copies,
        [GTRACE_KIND_MEMSET] = &journal.counts.memsets,
        [GTRACE_KIND_SYNC_EVENT] = &journal.counts.syncs,
        [GTRACE_KIND_SYNC_STREAM] = &journal.counts.syncs,
        [GTRACE_KIND_SYNC_CONTEXT] = &journal.counts.syncs,
        [GTRACE_KIND_ALLOC] = &journal.counts.allocations,
        [GTRACE_KIND_FREE] = &journal.counts.frees,
        [GTRACE_KIND_ERROR] = &journal.counts.errors,
    };
    uint8_t kind = operation->shape.kind;
    journal.counts.events++;
    if (operation->shape.flags & (GTRACE_FLAG_CAPTURED | GTRACE_FLAG_QUERY))
        return;
    if (kind < COUNT_OF(counters) && counters[kind])
        ++*counters[kind];
    journal.counts.replays += kind == GTRACE_KIND_GRAPH_LAUNCH;
    journal.counts.collectives +=
        kind == GTRACE_KIND_LAUNCH && operation->kernel && operation->kernel->collective;
}

static void store_arguments(struct operation *operation, const uint8_t *arguments)
{
    size_t room = ARGUMENT_CAPACITY - journal.argument_end % ARGUMENT_CAPACITY;
    if (operation->argument_bytes > room)
        journal.argument_end += room;
    operation->arguments_at = journal.argument_end;
    memcpy(journal.arguments + journal.argument_end % ARGUMENT_CAPACITY, arguments,
           operation->argument_bytes);
    journal.argument_end += operation->argument_bytes;
    if (room > operation->argument_bytes + USUAL_ARGUMENT_BYTES)
        prefetch_for_writing(journal.arguments + journal.argument_end % ARGUMENT_CAPACITY,
                             USUAL_ARGUMENT_BYTES);
}

/* The new end of the ring, or 0 if it is full. */
static uint64_t store(struct operation *operation, const uint8_t *arguments)
{
    HOLD(&journal.lock);
    count(operation);
    if (operation->argument_bytes)
        store_arguments(operation, arguments);
    if (journal.appended - journal.released == CAPACITY) {
        journal.counts.lost++;
        journal.unbroken_from = journal.appended;
        return 0;
    }
    *entry_at(journal.appended) = *operation;
    prefetch_for_writing(entry_at(journal.appended + 1), sizeof(*operation));
    return ++journal.appended;
}

void journal_append(struct operation *operation, const uint8_t *arguments)
{
    operation_retain(operation);
    uint64_t end = store(operation, arguments);
    if (!end) {
        struct operation unused = *operation;
        operation_release(&unused);
    } else if (end % WAKE_EVERY == 0) {
        journal_wake();
    }
}

void journal_count_lost(uint64_t events)
{
    HOLD(&journal.lock);
    journal.counts.lost += events;
}

void journal_wait(uint64_t deadline_ns)
{
    clock_wait_on(&journal.wake, deadline_ns);
}

void journal_wake(void)
{
    sem_post(&journal.wake);
}

static uint64_t history_start(uint64_t end)
{
    return end > HISTORY ? end - HISTORY : 0;
}

struct trace_counts journal_drain(void (*visit)(const struct operation *operation))
{
    pthread_mutex_lock(&journal.lock);
    uint64_t end = journal.appended;
    struct trace_counts counts = journal.counts;
    pthread_mutex_unlock(&journal.lock);

    /* No lock: appends go past the end, and an export reads nothing before the history. */
    for (; journal.drained < end; journal.drained++)
        visit(entry_at(journal.drained));
    for (uint64_t position = journal.released; position < history_start(end); position++)
        operation_release(entry_at(position));

    HOLD(&journal.lock);
    journal.released = history_start(end);
    return counts;
}

static trace_bytes held_arguments(struct exporter *exporter, const struct operation *operation)
{
    if (journal.argument_end - operation->arguments_at > ARGUMENT_CAPACITY)
        return (trace_bytes){0};
    return export_bytes(exporter, journal.arguments + operation->arguments_at % ARGUMENT_CAPACITY,
                        operation->argument_bytes);
}

trace_bytes journal_export_arguments(struct exporter *exporter, const struct operation *operation)
{
    HOLD(&journal.lock);
    return held_arguments(exporter, operation);
}

void journal_export(struct exporter *exporter, struct trace_incident *incident)
{
    HOLD(&journal.lock);
    incident->counts = journal.counts;
    uint64_t start = history_start(journal.appended);
    if (start < journal.unbroken_from)
        start = journal.unbroken_from;
    for (uint64_t position = start; position < journal.appended; position++) {
        struct trace_operation exported = export_operation(exporter, entry_at(position));
        exported.arguments = held_arguments(exporter, entry_at(position));
        array_append(&exporter->arena, &incident->recent, exported);
    }
}
