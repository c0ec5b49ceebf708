#include "support/map.h"

#include <stdlib.h>
#include <string.h>

void map_deinit(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

static size_t home_of(const struct map *map, uint64_t key)
{
    return hash_mix(0, key) & (map->capacity - 1);
}

/* The key's slot, or the empty one where it would go. */
static struct map_entry *slot_for(const struct map *map, uint64_t key)
{
    size_t index = home_of(map, key);
    while (map->entries[index].value && map->entries[index].key != key)
        index = (index + 1) & (map->capacity - 1);
    return &map->entries[index];
}

uint64_t map_get(const struct map *map, uint64_t key)
{
    return map->count ? slot_for(map, key)->value : 0;
}

void *map_get_pointer(const struct map *map, uint64_t key)
{
    return map->count ? slot_for(map, key)->pointer : NULL;
}

static bool grow(struct map *map)
{
    struct map larger = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 16};
    larger.entries = calloc(larger.capacity, sizeof(*larger.entries));
    if (!larger.entries)
        return false;
    map_for_each(entry, map)
        *slot_for(&larger, entry->key) = *entry;
    free(map->entries);
    *map = larger;
    return true;
}

bool map_put(struct map *map, uint64_t key, uint64_t value)
{
    if (!map_get(map, key)) {
        if (2 * map->count >= map->capacity && !grow(map))
            return false;
        map->count++;
    }
    *slot_for(map, key) = (struct map_entry){.key = key, .value = value};
    return true;
}

bool map_put_pointer(struct map *map, uint64_t key, void *pointer)
{
    return map_put(map, key, (uintptr_t)pointer);
}

void *map_remove(struct map *map, uint64_t key)
{
    if (!map_get(map, key))
        return NULL;
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(slot_for(map, key) - map->entries);
    void *removed = map->entries[hole].pointer;

    /* Later entries move back over the hole, so that no probe stops short of its key. */
    for (size_t next = (hole + 1) & mask; map->entries[next].value; next = (next + 1) & mask) {
        size_t displacement = (next - home_of(map, map->entries[next].key)) & mask;
        if (displacement >= ((next - hole) & mask)) {
            map->entries[hole] = map->entries[next];
            hole = next;
        }
    }
    map->entries[hole].value = 0;
    map->count--;
    return removed;
}

struct map_entry *map_next(const struct map *map, struct map_entry *previous)
{
    for (size_t i = previous ? (size_t)(previous - map->entries) + 1 : 0; i < map->capacity; i++) {
        if (map->entries[i].value)
            return &map->entries[i];
    }
    return NULL;
}

uint64_t hash_bytes(uint64_t hash, const void *data, size_t size)
{
    const char *bytes = data;
    hash = hash_mix(hash, size);
    uint64_t word;
    for (; size >= sizeof(word); bytes += sizeof(word), size -= sizeof(word)) {
        memcpy(&word, bytes, sizeof(word));
        hash = hash_mix(hash, word);
    }
    word = 0;
    if (size)
        memcpy(&word, bytes, size);
    return hash_mix(hash, word);
}

uint64_t hash_text(uint64_t hash, const char *text)
{
    return text ? hash_bytes(hash, text, strlen(text)) : hash_mix(hash, 1);
}
