#include "record/profile/counters/launch_choice.h"

#include "record/host/settings.h"
#include "support/map.h"

#include "record/host/locks.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_KERNELS = 64 * 1024
};

static struct mutex lock = MUTEX_INIT(RANK_LEAF);
static struct map allowances; /* by the hash of a name: launches still to choose, plus one */
static atomic_uint_fast64_t chosen;

static uint64_t limit(void)
{
    return settings.counters_limit ? settings.counters_limit : DEFAULT_LAUNCHES;
}

/* Reports show demangled names, so a filter that was copied from one must match too. */
static bool matches_demangled(const char *name, const char *filter)
{
    void *runtime = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
    if (!runtime)
        return false;
    char *(*demangle)(const char *, char *, size_t *, int *) = dlsym(runtime, "__cxa_demangle");
    char *demangled = demangle ? demangle(name, NULL, NULL, NULL) : NULL;
    bool matches = demangled && strstr(demangled, filter);
    free(demangled);
    dlclose(runtime);
    return matches;
}

static uint64_t first_allowance(const char *name)
{
    const char *filter = settings.counters_kernel;
    if (filter && !strstr(name, filter) && !matches_demangled(name, filter))
        return 0;
    return settings.counters_limit ? UINT64_MAX - 1 : DEFAULT_LAUNCHES_OF_KERNEL;
}

static uint64_t stored_allowance(uint64_t key)
{
    HOLD(&lock);
    return map_get(&allowances, key);
}

bool launch_choice_take(const char *name)
{
    uint64_t key = hash_bytes(0, name, strlen(name));
    /* Outside the lock, since it may take the dynamic loader's. */
    uint64_t allowance = stored_allowance(key) ? 0 : first_allowance(name);

    HOLD(&lock);
    uint64_t stored = map_get(&allowances, key);
    if (stored)
        allowance = stored - 1;
    bool taken = allowance > 0 && chosen < limit();
    chosen += taken;
    if (stored || allowances.count < MAX_KERNELS)
        map_put(&allowances, key, allowance - taken + 1);
    return taken;
}

uint64_t launch_choice_count(void)
{
    return chosen;
}

bool launch_choice_is_spent(void)
{
    return chosen >= limit();
}
