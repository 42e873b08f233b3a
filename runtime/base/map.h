/* The hash map for bookkeeping: 64-bit keys to non-NULL pointers. A zeroed one is empty. No
 * locking. */
#ifndef RUNTIME_BASE_MAP_H
#define RUNTIME_BASE_MAP_H

#include <stddef.h>
#include <stdint.h>

struct map_entry {
    uint64_t key;
    void *value;
};

struct map {
    struct map_entry *entries;
    size_t count;
    size_t capacity;
};

void *map_get(const struct map *map, uint64_t key);
/* These return the value that was there, if any. */
void *map_put(struct map *map, uint64_t key, void *value);
void *map_remove(struct map *map, uint64_t key);
void map_fini(struct map *map);
struct map_entry *map_next(const struct map *map, struct map_entry *after);

/* Declares `entry`. The order depends only on the calls made. The loop must not change the map. */
#define map_each(entry, map) \
    for (struct map_entry *entry = map_next(map, NULL); entry; (entry) = map_next(map, entry))

static inline uint64_t pair_key(uint32_t high, uint32_t low) { return (uint64_t)high << 32 | low; }

#endif
