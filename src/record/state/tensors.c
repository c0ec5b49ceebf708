#include "record/state/tensors.h"

#include "analyze/usage/levels.h"
#include "record/host/locks.h"
#include "record/host/mode.h"
#include "support/clock.h"
#include "support/map.h"

#include <string.h>
#include <sys/param.h>

enum {
    /* Several times what a host frees while it runs a full queue ahead of the GPU. */
    FREED_KEPT = 8192,
    MAX_ACCOUNTS = 16384,
};

/* The tensors of one stack on one device. Never freed. */
struct tensor_account {
    struct site *site; /* held; may be NULL */
    uint32_t device;
    struct level level;
};

struct tensor {
    uint64_t address;
    uint64_t size;
    uint64_t time_ns;
    uint64_t freed_ns;
    struct tensor_account *account;
    union {
        const struct site *freed_by;
        struct tensor *next_spare;
    };
    bool in_capture;
    bool is_gradient; /* these three as in struct given_tensor */
    uint32_t uses;
    uint32_t stamp;
    struct tensor_layout layout;
};

struct freed_tensors {
    uint64_t count;
    uint64_t since_ns; /* when the latest that was displaced had been freed */
    struct tensor ring[FREED_KEPT];
};

static struct mutex lock = MUTEX_INIT(RANK_LEAF);
static struct map live;     /* by address */
static struct map accounts; /* by stack and device */
static struct map freeing;  /* sites, by stack; each is held for good */
static struct levels levels;
static struct arena storage;
static struct tensor *spares;
/* The live ones by address, if NaNs are watched. A search touches no tensor on its way. */
static ARRAY(struct placed_tensor {
    uint64_t address;
    struct tensor *tensor;
}) in_order;
static _Atomic enum tensor_news news;

static int open_captures;
static uint64_t last_capture_ns;
/* Those that a graph may hold are kept apart, so that each step's temporaries do not displace them.
 */
static struct freed_tensors freed, freed_after_capture, captured;

/* Lets go of the lock while it makes the site. Once the table is full, new stacks have no site. */
COLD static struct tensor_account *open_account(uint64_t key, uint32_t device,
                                                const struct tensor_caller *caller)
{
    struct site *site = NULL;
    if (caller->key && accounts.count < MAX_ACCOUNTS) {
        mutex_unlock(&lock);
        site = caller->site(caller->self);
        mutex_lock(&lock);
    } else {
        key = device;
    }
    struct tensor_account *account = map_get_pointer(&accounts, key);
    if (account) {
        site_release(site);
        return account;
    }
    account = arena_alloc(&storage, 1, sizeof(*account));
    if (!account || !map_put_pointer(&accounts, key, account)) {
        site_release(site);
        return NULL;
    }
    *account = (struct tensor_account){.site = site, .device = device};
    levels_add(&levels, &account->level);
    return account;
}

static struct tensor_account *account_of(uint32_t device, const struct tensor_caller *caller)
{
    uint64_t key = caller->key + device;
    struct tensor_account *account = map_get_pointer(&accounts, key);
    return account ? account : open_account(key, device, caller);
}

/* Apart from the accounts, which tensors that are freed from many places would fill. */
COLD static const struct site *add_freeing_site(const struct tensor_caller *caller)
{
    mutex_unlock(&lock);
    struct site *site = caller->site(caller->self);
    mutex_lock(&lock);
    if (!site || map_get(&freeing, caller->key) || !map_put_pointer(&freeing, caller->key, site))
        site_release(site);
    return map_get_pointer(&freeing, caller->key);
}

static const struct site *freeing_site(const struct tensor_caller *caller)
{
    const struct site *site = map_get_pointer(&freeing, caller->key);
    return site || !caller->key || freeing.count >= MAX_ACCOUNTS ? site : add_freeing_site(caller);
}

static void note_change(void)
{
    if (atomic_load_explicit(&news, memory_order_relaxed) == TENSORS_UNCHANGED)
        news = TENSORS_CHANGED;
}

static void give_back(struct tensor *tensor)
{
    tensor->next_spare = spares;
    spares = tensor;
}

static size_t count_up_to(uint64_t address)
{
    return array_partition_point(each, &in_order, each->address <= address);
}

static void put_in_order(struct tensor *tensor)
{
    size_t place = count_up_to(tensor->address);
    if (place && in_order.items[place - 1].address == tensor->address) {
        in_order.items[place - 1].tensor = tensor;
    } else if (array_push(&storage, &in_order)) {
        memmove(in_order.items + place + 1, in_order.items + place,
                (in_order.count - 1 - place) * sizeof(*in_order.items));
        in_order.items[place] = (struct placed_tensor){tensor->address, tensor};
    }
}

static void take_out_of_order(const struct tensor *tensor)
{
    size_t next = count_up_to(tensor->address);
    if (next && in_order.items[next - 1].tensor == tensor)
        memmove(in_order.items + next - 1, in_order.items + next,
                (in_order.count-- - next) * sizeof(*in_order.items));
}

/* Only allocations tick, so that a program's final clean-up does not hide its leak. */
HOT void tensors_add(uint64_t address, uint64_t size, uint32_t device,
                     const struct tensor_layout *layout, const struct tensor_caller *caller)
{
    uint64_t now_ns = clock_now();
    HOLD(&lock);
    struct tensor_account *account = account_of(device, caller);
    struct tensor *tensor = spares ? spares : arena_alloc(&storage, 1, sizeof(*tensor));
    if (!tensor || !account)
        return;
    spares = tensor->next_spare;
    *tensor = (struct tensor){.address = address,
                              .size = size,
                              .time_ns = now_ns,
                              .account = account,
                              .in_capture = open_captures > 0,
                              .layout = *layout};
    if (!map_put_pointer(&live, address, tensor)) {
        give_back(tensor);
        return;
    }
    if (UNLIKELY(mode_watches_nans()))
        put_in_order(tensor);
    levels_raise(&levels, &account->level, size);
    levels_tick(&levels, now_ns);
    note_change();
}

HOT void tensors_free(uint64_t address, const struct tensor_caller *caller)
{
    uint64_t now_ns = clock_now();
    HOLD(&lock);
    const struct site *freed_by = freeing_site(caller);
    struct tensor *tensor = map_remove(&live, address);
    if (!tensor)
        return;
    if (UNLIKELY(mode_watches_nans()))
        take_out_of_order(tensor);
    levels_lower(&levels, &tensor->account->level, tensor->size);
    levels_note_floor(&levels, &tensor->account->level);
    note_change();
    tensor->freed_ns = now_ns;
    tensor->freed_by = freed_by;
    struct freed_tensors *kept = tensor->in_capture                  ? &captured
                                 : tensor->time_ns < last_capture_ns ? &freed_after_capture
                                                                     : &freed;
    struct tensor *slot = &kept->ring[kept->count++ % FREED_KEPT];
    kept->since_ns = slot->freed_ns;
    *slot = *tensor;
    give_back(tensor);
}

enum gtrace_element tensors_scalar_type(uint64_t address, uint64_t bytes)
{
    HOLD(&lock);
    const struct tensor *tensor = map_get_pointer(&live, address);
    const struct tensor_type *type = tensor ? tensor->layout.type : NULL;
    return type && type->size == bytes ? type->element : GTRACE_ELEMENT_UNKNOWN;
}

static struct tensor *tensor_around(uint64_t address)
{
    if (!in_order.count || address < in_order.items[0].address || address >> 56)
        return NULL;
    struct tensor *tensor = in_order.items[count_up_to(address) - 1].tensor;
    return address - tensor->address < tensor->size ? tensor : NULL;
}

size_t tensors_note_use(const void *words, size_t count, struct tensor_use use,
                        struct given_tensor *given, size_t most)
{
    HOLD(&lock);
    size_t found = 0;
    for (size_t i = 0; i < count && found < most; i++) {
        uint64_t word;
        memcpy(&word, (const uint8_t *)words + i * sizeof(word), sizeof(word));
        struct tensor *tensor = tensor_around(word);
        size_t known = 0;
        while (tensor && known < found && given[known].address != tensor->address)
            known++;
        if (!tensor || known < found)
            continue;
        tensor->is_gradient |= !tensor->uses && use.makes_gradients;
        given[found++] =
            (struct given_tensor){tensor->address,     MIN(tensor->layout.bytes, tensor->size),
                                  tensor->layout.type, tensor->uses,
                                  tensor->stamp,       tensor->is_gradient};
        tensor->uses += tensor->uses < UINT32_MAX;
        tensor->stamp = use.stamp;
    }
    return found;
}

void tensors_note_capture(bool begun)
{
    HOLD(&lock);
    open_captures += begun ? 1 : -1;
    last_capture_ns = clock_now();
}

uint64_t tensors_capture_began_ns(void)
{
    HOLD(&lock);
    return open_captures > 0 ? last_capture_ns : 0;
}

void tensors_mark_refusal(void)
{
    HOLD(&lock);
    levels_mark_refusal(&levels);
    if (levels.peak_bytes)
        news = TENSORS_REFUSED;
}

typedef ARRAY(struct tensor) tensor_list;

static void copy_freed(tensor_list *list, const struct freed_tensors *kept, struct arena *arena)
{
    for (size_t i = 0; i < FREED_KEPT && i < kept->count; i++)
        (void)array_append(arena, list, kept->ring[i]);
}

static struct trace_layout export_layout(const struct tensor_layout *layout, struct arena *arena)
{
    struct trace_layout exported = {.bytes = layout->bytes};
    exported.element = layout->type ? layout->type->element : GTRACE_ELEMENT_UNKNOWN;
    if (!layout->type || layout->lacks_shape)
        return exported;
    exported.type = layout->type->name;
    for (size_t i = 0; i < layout->rank; i++) {
        (void)array_append(arena, &exported.shape, layout->sizes[i]);
        if (layout->is_permuted)
            (void)array_append(arena, &exported.order, layout->order[i]);
    }
    return exported;
}

/* Sites are exported without the lock, which the program's allocator waits for. */
void tensors_export(struct exporter *exporter, struct trace_incident *incident)
{
    CLEANUP(arena_deinit) struct arena scratch = {0};
    tensor_list copies = {0};
    mutex_lock(&lock);
    copy_freed(&copies, &freed, &scratch);
    copy_freed(&copies, &freed_after_capture, &scratch);
    copy_freed(&copies, &captured, &scratch);
    incident->tensors_since_ns = MAX(freed.since_ns, freed_after_capture.since_ns);
    incident->captured_tensors_since_ns = captured.since_ns;
    map_for_each(entry, &live)
        (void)array_append(&scratch, &copies, *(const struct tensor *)entry->pointer);
    mutex_unlock(&lock);
    array_for_each(tensor, &copies) {
        struct trace_tensor exported = {
            .address = tensor->address,
            .size = tensor->size,
            .time_ns = tensor->time_ns,
            .freed_ns = tensor->freed_ns,
            .site = export_site(exporter, tensor->account->site),
            .freed_site = tensor->freed_by ? export_site(exporter, tensor->freed_by) : 0,
            .in_capture = tensor->in_capture,
            .layout = export_layout(&tensor->layout, &exporter->arena),
        };
        (void)array_append(&exporter->arena, &incident->tensors, exported);
    }
}

enum tensor_news tensors_news(void)
{
    return news;
}

static struct trace_tensor_total total_of(struct tensor_account *account)
{
    struct level *level = &account->level;
    levels_settle(&levels, level);
    return (struct trace_tensor_total){
        .device = account->device,
        .bytes = level->bytes,
        .count = level->count,
        .bytes_at_peak = level->at[MOMENT_PEAK].bytes,
        .bytes_at_refusal = level->at[MOMENT_REFUSAL].bytes,
        .count_at_refusal = level->at[MOMENT_REFUSAL].count,
        .growth_per_second = levels_growth(&levels, level),
    };
}

void tensors_take_census(struct exporter *exporter, struct trace_census *census,
                         struct arena *arena)
{
    ARRAY(const struct site *) sites = {0};
    mutex_lock(&lock);
    news = TENSORS_UNCHANGED;
    *census = (struct trace_census){.peak_bytes = levels.peak_bytes,
                                    .peak_ns = levels.peak_ns,
                                    .growth_per_second = levels_growth(&levels, &levels.total)};
    map_for_each(entry, &accounts) {
        struct tensor_account *account = entry->pointer;
        struct trace_tensor_total total = total_of(account);
        if (!(total.bytes | total.bytes_at_peak | total.bytes_at_refusal | total.growth_per_second))
            continue;
        if (!array_append(arena, &sites, account->site) ||
            !array_append(arena, &census->totals, total))
            break;
    }
    mutex_unlock(&lock);
    for (size_t i = 0; i < census->totals.count && i < sites.count; i++)
        census->totals.items[i].site = export_site(exporter, sites.items[i]);
}
