#include "record/stack/native/loader.h"

#include "support/map.h"

#include "support/compiler.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>

enum {
    MAX_WATCHED = 8,
    UNKNOWN_STATE = 0,
};

static struct {
    _Atomic uint64_t acknowledged;
    size_t count;
    const uint64_t *words[MAX_WATCHED];
} watch;

struct loader_data {
    const uint64_t *words;
    size_t count;
};

static uint64_t read_word(const uint64_t *word)
{
    return __atomic_load_n(word, __ATOMIC_RELAXED);
}

static int choose_words(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    const struct loader_data *data = argument;
    for (size_t i = 0; i < data->count && watch.count < MAX_WATCHED; i++) {
        if (read_word(&data->words[i]) == info->dlpi_adds)
            watch.words[watch.count++] = &data->words[i];
    }
    return 1;
}

void loader_start(void)
{
    void *address = dlsym(RTLD_DEFAULT, "_rtld_global");
    Dl_info info;
    void *entry = NULL;
    if (!address || !dladdr1(address, &info, &entry, RTLD_DL_SYMENT) || !entry)
        return;
    const ElfW(Sym) *symbol = entry;
    struct loader_data data = {address, symbol->st_size / sizeof(uint64_t)};
    dl_iterate_phdr(choose_words, &data);
}

static uint64_t current_state(void)
{
    uint64_t state = 0;
    for (size_t i = 0; i < watch.count; i++)
        state = hash_mix(state, read_word(watch.words[i]));
    return state | 1; /* never UNKNOWN_STATE */
}

HOT bool loader_may_have_loaded(void)
{
    return current_state() != atomic_load_explicit(&watch.acknowledged, memory_order_acquire);
}

uint64_t loader_state(unsigned long long loads)
{
    for (size_t i = 0; i < watch.count; i++) {
        if (read_word(watch.words[i]) == loads)
            return current_state();
    }
    return UNKNOWN_STATE;
}

void loader_acknowledge(uint64_t state)
{
    if (atomic_load_explicit(&watch.acknowledged, memory_order_relaxed) != state)
        atomic_store_explicit(&watch.acknowledged, state, memory_order_release);
}
