#include "executor/blocks/map_locations.h"

#include "executor/blocks/service.h"
#include "runtime/base/clock.h"

/* A loop that releases nothing would otherwise add an entry each round, for ever. */
enum { MAX_CACHED_SHUFFLES = 64 };

/* An executor that the driver refers to may itself be waiting for the list. */
enum { TRIES_AT_PEER = 8 };
#define FIRST_RETRY_DELAY (MILLISECOND / 2)

struct location_cache {
    /* It is held while the driver is asked, so that a stage's first tasks ask only once. The
     * network thread, which brings the reply, never takes it. */
    pthread_mutex_t lock;
    struct map by_shuffle; /* it holds a reference */
    /* The last list that came, for the executors that the driver refers here. It has a lock of its
     * own, since two executors that each held `lock` while asking the other would wait for ever. */
    pthread_mutex_t latest_lock;
    struct message *latest;
};

void map_locations_release(struct map_locations *locations) {
    if (!locations || atomic_fetch_sub(&locations->references, 1) > 1) return;
    array_each (holder, &locations->holders) {
        free(holder->maps);
        array_fini(&holder->listed);
    }
    array_fini(&locations->holders);
    free(locations);
}

static void clear(struct location_cache *cache) {
    map_each (entry, &cache->by_shuffle) map_locations_release(entry->value);
    map_fini(&cache->by_shuffle);
}

struct location_cache *location_cache_new(void) {
    struct location_cache empty = {.lock = PTHREAD_MUTEX_INITIALIZER,
                                   .latest_lock = PTHREAD_MUTEX_INITIALIZER};
    return xmemdup(&empty, sizeof empty);
}

void location_cache_free(struct location_cache *cache) {
    clear(cache);
    message_free(cache->latest);
    free(cache);
}

static struct map_locations *group_by_holder(struct peers owners, uint64_t epoch) {
    struct map_locations *locations = xmalloc(sizeof *locations);
    *locations = (struct map_locations){
        .references = 1, .epoch = epoch, .map_words = divide_up(owners.count, 64)};
    ARRAY(uint32_t) places = {0}; /* by executor: its index in `holders` plus 1, or 0 */
    for (uint32_t map = 0; map < owners.count; map++) {
        struct peer owner = owners.items[map];
        while (places.count <= owner.executor) array_push(&places, 0);
        if (!places.items[owner.executor]) {
            uint64_t *maps = xcalloc(locations->map_words, sizeof *maps);
            array_push(&locations->holders, (struct map_holder){.peer = owner, .maps = maps});
            places.items[owner.executor] = (uint32_t)locations->holders.count;
        }
        struct map_holder *holder = &locations->holders.items[places.items[owner.executor] - 1];
        holder->maps[map / 64] |= (uint64_t)1 << map % 64;
        array_push(&holder->listed, map);
    }
    array_fini(&places);
    return locations;
}

void serve_locate_maps(struct server *server, struct peer from, const struct message *message) {
    struct location_cache *cache = server->service->locations;
    struct message reply = {.status = REPLY_MISSING};
    pthread_mutex_lock(&cache->latest_lock);
    if (cache->latest && cache->latest->map_source.version == message->locate_maps.version)
        reply = *cache->latest;
    server_reply(server, from, message, reply);
    pthread_mutex_unlock(&cache->latest_lock);
}

/* NULL if the peer cannot be reached, is slow, or does not come by the list soon. */
static struct message *ask_peer(struct task *task, struct map_source source) {
    struct calls *calls = &task->executor->blocks->calls;
    struct message request = {.kind = MSG_LOCATE_MAPS, .locate_maps.version = source.version};
    for (unsigned tries = 0; tries < TRIES_AT_PEER; tries++) {
        struct call call;
        call_start(calls, &call, source.peer, request);
        call_make_optional(calls, &call);
        struct message *reply = call_finish(calls, &call, &task->cancelled);
        if (!reply || reply->status == REPLY_OK) return reply;
        message_free(reply);
        nanosleep(&(struct timespec){.tv_nsec = (long)(FIRST_RETRY_DELAY << tries)}, NULL);
    }
    return NULL;
}

static struct message *fetch_list(struct task *task, uint32_t shuffle) {
    struct message request = {.kind = MSG_LOCATE_MAPS, .locate_maps.node = shuffle};
    struct message *reply = call_driver(task, request);
    if (!reply || peer_equal(reply->map_source.peer, DRIVER)) return reply;
    struct map_source source = reply->map_source;
    message_free(reply);
    reply = ask_peer(task, source);
    request.locate_maps.refuses_referral = true;
    return reply ? reply : call_driver(task, request);
}

static struct map_locations *fetch_locations(struct task *task, const struct parent *shuffle) {
    struct location_cache *cache = task->executor->blocks->locations;
    struct message *reply = fetch_list(task, shuffle->id);
    bool complete =
        reply && reply->status == REPLY_OK && peers_in(reply).count == shuffle->partitions;
    struct map_locations *locations =
        complete ? group_by_holder(peers_in(reply), task->head.map_epoch) : NULL;
    pthread_mutex_lock(&cache->latest_lock);
    message_free(cache->latest);
    cache->latest = reply;
    pthread_mutex_unlock(&cache->latest_lock);
    return locations;
}

struct map_locations *map_locations_acquire(struct task *task, const struct parent *shuffle) {
    struct location_cache *cache = task->executor->blocks->locations;
    pthread_mutex_lock(&cache->lock);
    struct map_locations *locations = map_get(&cache->by_shuffle, shuffle->id);
    if (!locations || locations->epoch < task->head.map_epoch) {
        locations = fetch_locations(task, shuffle);
        if (cache->by_shuffle.count >= MAX_CACHED_SHUFFLES) clear(cache);
        if (locations) map_locations_release(map_put(&cache->by_shuffle, shuffle->id, locations));
    }
    if (locations) locations->references++;
    pthread_mutex_unlock(&cache->lock);
    return locations;
}
