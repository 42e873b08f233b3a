#include "runtime/base/map.h"

#include "runtime/base/alloc.h"
#include "runtime/base/assert.h"
#include "runtime/base/random.h"

#include <stdlib.h>

static size_t home(const struct map *map, uint64_t key) { return mix64(key) & (map->capacity - 1); }

static struct map_entry *probe(const struct map *map, uint64_t key) {
    size_t at = home(map, key);
    while (map->entries[at].value && map->entries[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->entries[at];
}

static void grow(struct map *map) {
    struct map bigger = {.count = map->count, .capacity = MAX(map->capacity * 2, 8)};
    bigger.entries = xcalloc(bigger.capacity, sizeof *bigger.entries);
    map_each (entry, map) *probe(&bigger, entry->key) = *entry;
    free(map->entries);
    *map = bigger;
}

void *map_get(const struct map *map, uint64_t key) {
    return map->count ? probe(map, key)->value : NULL;
}

void *map_put(struct map *map, uint64_t key, void *value) {
    ASSERT(value != NULL); /* NULL marks an empty entry */
    if (map->count * 2 >= map->capacity) grow(map);
    struct map_entry *entry = probe(map, key);
    void *old = entry->value;
    *entry = (struct map_entry){key, value};
    map->count += !old;
    return old;
}

void *map_remove(struct map *map, uint64_t key) {
    void *old = map_get(map, key);
    if (!old) return NULL;
    /* Linear probing with backward-shift deletion: later entries move back over the hole, so no
     * tombstone is needed. */
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(probe(map, key) - map->entries);
    for (size_t at = (hole + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
        if (((at - home(map, map->entries[at].key)) & mask) < ((at - hole) & mask)) continue;
        map->entries[hole] = map->entries[at];
        hole = at;
    }
    map->entries[hole].value = NULL;
    map->count--;
    return old;
}

void map_fini(struct map *map) {
    free(map->entries);
    *map = (struct map){0};
}

struct map_entry *map_next(const struct map *map, struct map_entry *after) {
    for (size_t at = after ? (size_t)(after - map->entries) + 1 : 0; at < map->capacity; at++)
        if (map->entries[at].value) return &map->entries[at];
    return NULL;
}
