/* Which executor holds each map output of a shuffle. An executor asks the driver once, and its
 * tasks share the answer. Each task carries the driver's map epoch, which rises whenever a map
 * output that it has told of is lost or moved, and an answer serves only tasks of its own epoch or
 * an earlier one. Any thread. */
#ifndef EXECUTOR_BLOCKS_MAP_LOCATIONS_H
#define EXECUTOR_BLOCKS_MAP_LOCATIONS_H

#include "executor/task/task.h"

struct map_holder {
    struct peer peer;
    ARRAY(uint32_t) listed; /* its map outputs, in ascending order */
    uint64_t *maps;         /* a bit for each map output that it holds */
};

/* It does not change once it is shared. */
struct map_locations {
    atomic_size_t references;
    uint64_t epoch;
    size_t map_words; /* the length of each set of maps */
    ARRAY(struct map_holder) holders;
};

struct location_cache *location_cache_new(void);
void location_cache_free(struct location_cache *cache);

/* Retained. NULL if the task stopped, or if the driver says that a map output is missing. */
struct map_locations *map_locations_acquire(struct task *task, const struct parent *shuffle);
/* Accepts NULL. */
void map_locations_release(struct map_locations *locations);

#endif
