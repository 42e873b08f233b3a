#include "executor/blocks/map_locations.h"

#include "executor/blocks/service.h"

/* A loop that releases nothing would otherwise add an entry each round, for ever. */
enum { MAX_CACHED_SHUFFLES = 64 };

struct location_cache {
    /* It is held while the driver is asked, so that a stage's first tasks ask only once. The
     * network thread, which brings the reply, never takes it. */
    pthread_mutex_t lock;
    struct map by_shuffle; /* it holds a reference */
};

void map_locations_release(struct map_locations *locations) {
    if (!locations || atomic_fetch_sub(&locations->references, 1) > 1) return;
    array_each (holder, &locations->holders) free(holder->maps);
    array_fini(&locations->holders);
    free(locations);
}

static void clear(struct location_cache *cache) {
    map_each (entry, &cache->by_shuffle) map_locations_release(entry->value);
    map_fini(&cache->by_shuffle);
}

struct location_cache *location_cache_new(void) {
    struct location_cache empty = {.lock = PTHREAD_MUTEX_INITIALIZER};
    return xmemdup(&empty, sizeof empty);
}

void location_cache_free(struct location_cache *cache) {
    clear(cache);
    free(cache);
}

static struct map_locations *group_by_holder(struct peers owners, uint64_t epoch) {
    struct map_locations *locations = xmalloc(sizeof *locations);
    *locations = (struct map_locations){
        .references = 1, .epoch = epoch, .map_words = divide_up(owners.count, 64)};
    struct map sets = {0};
    for (uint32_t map = 0; map < owners.count; map++) {
        struct peer owner = owners.items[map];
        uint64_t *maps = map_get(&sets, owner.executor);
        if (!maps) {
            map_put(&sets, owner.executor, maps = xcalloc(locations->map_words, sizeof *maps));
            array_push(&locations->holders, (struct map_holder){owner, map, maps});
        }
        maps[map / 64] |= (uint64_t)1 << map % 64;
    }
    map_fini(&sets);
    return locations;
}

static struct map_locations *ask_driver(struct task *task, const struct parent *shuffle) {
    struct message *reply =
        call_driver(task, (struct message){.kind = MSG_LOCATE_MAPS, .node = shuffle->id});
    bool complete =
        reply && reply->status == REPLY_OK && peers_in(reply).count == shuffle->partitions;
    struct map_locations *locations =
        complete ? group_by_holder(peers_in(reply), task->head.map_epoch) : NULL;
    message_free(reply);
    return locations;
}

struct map_locations *map_locations_acquire(struct task *task, const struct parent *shuffle) {
    struct location_cache *cache = task->executor->blocks->locations;
    pthread_mutex_lock(&cache->lock);
    struct map_locations *locations = map_get(&cache->by_shuffle, shuffle->id);
    if (!locations || locations->epoch < task->head.map_epoch) {
        locations = ask_driver(task, shuffle);
        if (cache->by_shuffle.count >= MAX_CACHED_SHUFFLES) clear(cache);
        if (locations) map_locations_release(map_put(&cache->by_shuffle, shuffle->id, locations));
    }
    if (locations) locations->references++;
    pthread_mutex_unlock(&cache->lock);
    return locations;
}
