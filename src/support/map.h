/* A hash map from 64-bit keys to 64-bit values or pointers. Not thread-safe. */
#ifndef GTRACE_SUPPORT_MAP_H
#define GTRACE_SUPPORT_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A value of 0 marks an empty slot, so it cannot be stored. Any key can. */
struct map_entry {
    uint64_t key;
    union {
        uint64_t value;
        void *pointer;
    };
};

/* All zeros is empty. */
struct map {
    struct map_entry *entries;
    size_t count;
    size_t capacity;
};

void map_deinit(struct map *map);

/* 0 or NULL when the key is absent. */
uint64_t map_get(const struct map *map, uint64_t key);
void *map_get_pointer(const struct map *map, uint64_t key);

/* Adds or replaces. False when memory runs out, and then the map is unchanged. */
bool map_put(struct map *map, uint64_t key, uint64_t value);
bool map_put_pointer(struct map *map, uint64_t key, void *pointer);

/* Removes the key and gives what it held, or NULL. */
void *map_remove(struct map *map, uint64_t key);

/* The body must not add or remove keys. */
#define map_for_each(entry, map)                                                                   \
    for (struct map_entry *entry = map_next((map), NULL); entry; entry = map_next((map), entry))
struct map_entry *map_next(const struct map *map, struct map_entry *previous);

/* For making keys. Not proof against chosen input. */
static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
    __uint128_t product =
        (__uint128_t)(hash ^ word ^ 0x2545f4914f6cdd1dULL) * 0x9e3779b97f4a7c15ULL;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}
uint64_t hash_bytes(uint64_t hash, const void *data, size_t size);
uint64_t hash_text(uint64_t hash, const char *text); /* which may be NULL */

#endif
