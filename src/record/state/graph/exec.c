#include "record/state/graph/exec.h"

#include "support/clock.h"

#include "record/host/locks.h"

#include <stdlib.h>

struct graph_exec {
    uint64_t number;
    uint64_t replays;
    struct graph_version *version;
    struct map indices; /* plus one, by node handle; built when first needed */
};

/* Those who change the table hold both. A replay reads it under the second, an incident the first.
 */
static struct mutex changes_lock = MUTEX_INIT(RANK_GRAPH_CHANGES);
static struct mutex lock = MUTEX_INIT(RANK_GRAPHS);
static struct map execs;
static uint64_t exec_count;

static struct graph_exec *find(CUgraphExec handle)
{
    return map_get_pointer(&execs, (uintptr_t)handle);
}

static void destroy(struct graph_exec *exec)
{
    if (!exec)
        return;
    graph_version_release(exec->version);
    map_deinit(&exec->indices);
    free(exec);
}

void graph_exec_add(CUgraphExec handle, struct graph_version *version)
{
    struct graph_exec *exec = calloc(1, sizeof(*exec));
    HOLD(&changes_lock);
    HOLD(&lock);
    destroy(map_remove(&execs, (uintptr_t)handle));
    if (exec && map_put_pointer(&execs, (uintptr_t)handle, exec))
        *exec = (struct graph_exec){.number = ++exec_count, .version = version};
    else
        free(exec); /* The version is kept, since the graph's markers write to its slots. */
}

void graph_exec_remove(CUgraphExec handle)
{
    HOLD(&changes_lock);
    HOLD(&lock);
    destroy(map_remove(&execs, (uintptr_t)handle));
}

struct graph_version *graph_exec_begin_replay(CUgraphExec handle, uint64_t *number,
                                              uint64_t *replay)
{
    HOLD(&lock);
    const struct graph_exec *exec = find(handle);
    if (!exec)
        return NULL;
    *number = exec->number;
    *replay = exec->replays + 1;
    return graph_version_retain(exec->version);
}

void graph_exec_count_replay(CUgraphExec handle)
{
    HOLD(&lock);
    struct graph_exec *exec = find(handle);
    if (exec)
        exec->replays++;
}

struct graph_version *graph_exec_version(CUgraphExec handle)
{
    HOLD(&lock);
    const struct graph_exec *exec = find(handle);
    return exec ? graph_version_retain(exec->version) : NULL;
}

bool graph_exec_find_node(CUgraphExec handle, CUgraphNode node, size_t *index)
{
    HOLD(&lock);
    struct graph_exec *exec = find(handle);
    if (!exec || !exec->version)
        return false;
    const struct graph_layout *layout = exec->version->layout;
    for (size_t i = exec->indices.count; i < layout->links.count; i++)
        map_put(&exec->indices, (uintptr_t)layout->links.items[i].handle, i + 1);
    uint64_t found = map_get(&exec->indices, (uintptr_t)node);
    *index = found - 1;
    return found;
}

static bool has_node(const struct graph_exec *exec, size_t index)
{
    return exec && exec->version && index < exec->version->layout->links.count;
}

struct graph_work *graph_exec_work(CUgraphExec handle, size_t index)
{
    HOLD(&lock);
    const struct graph_exec *exec = find(handle);
    return has_node(exec, index) ? graph_work_retain(exec->version->work[index]) : NULL;
}

/* References are only taken under one of the locks, or from another reference, so a count of one
 * stays one.
 */
static bool make_private(struct graph_exec *exec)
{
    if (exec->version->references == 1)
        return true;
    struct graph_version *copy = graph_version_create(exec->version->layout, exec->version);
    if (copy) {
        graph_version_release(exec->version);
        exec->version = copy;
    }
    return copy;
}

void graph_exec_set_work(CUgraphExec handle, size_t index, struct graph_work *work)
{
    HOLD(&changes_lock);
    HOLD(&lock);
    struct graph_exec *exec = find(handle);
    if (!has_node(exec, index) || !make_private(exec)) {
        graph_work_release(work);
        return;
    }
    graph_work_release(exec->version->work[index]);
    exec->version->work[index] = work;
    exec->version->built_ns = clock_now();
}

bool graph_exec_any_marked(void)
{
    HOLD(&lock);
    map_for_each(entry, &execs) {
        const struct graph_exec *exec = entry->pointer;
        if (exec->version && exec->version->layout->slots.host)
            return true;
    }
    return false;
}

struct graph_version *graph_exec_numbered(uint64_t number)
{
    HOLD(&changes_lock);
    map_for_each(entry, &execs) {
        const struct graph_exec *exec = entry->pointer;
        if (exec->number == number)
            return graph_version_retain(exec->version);
    }
    return NULL;
}

void graph_exec_visit_device_launchable(void (*visit)(struct graph_version *version, void *state),
                                        void *state)
{
    HOLD(&changes_lock);
    map_for_each(entry, &execs) {
        const struct graph_exec *exec = entry->pointer;
        if (exec->version && exec->version->layout->device_launchable)
            visit(exec->version, state);
    }
}
