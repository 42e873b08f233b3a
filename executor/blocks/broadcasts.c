#include "executor/blocks/broadcasts.h"

#include "executor/blocks/service.h"
#include "runtime/base/pages.h"
#include "runtime/plan/parameters.h"

#include <limits.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

enum { PIECES_IN_FLIGHT = 3 };

/* A peer's MSG_READ_INPUT. */
struct piece_request {
    struct peer from;
    uint64_t call;
    uint32_t piece;
};

struct broadcast {
    atomic_size_t references;
    const struct node *node;
    char *mapping; /* of a large value, outside the memory budget */
    /* Under the lock of struct broadcasts. */
    uint32_t pieces_received;
    bool abandoned;                      /* no more pieces will come */
    ARRAY(struct piece_request) waiting; /* for pieces that have not come yet */
};

struct broadcasts {
    pthread_mutex_t lock;
    pthread_cond_t fetch_ended;
    struct map by_id; /* the large ones, whole or being fetched; it holds a reference */
};

static size_t size_of(const struct broadcast *broadcast) {
    return PARAMETERS(broadcast->node, struct broadcast_parameters)->size;
}

static size_t mapping_size(const struct broadcast *broadcast) {
    return round_up(size_of(broadcast) + PADDING, BROADCAST_PIECE_BYTES);
}

static uint32_t piece_count(const struct broadcast *broadcast) {
    return (uint32_t)divide_up(size_of(broadcast), BROADCAST_PIECE_BYTES);
}

rdd_bytes broadcast_value(const struct broadcast *broadcast) {
    const char *in_node = broadcast->node->parameters.data + sizeof(struct broadcast_parameters);
    return (rdd_bytes){broadcast->mapping ? broadcast->mapping : in_node, size_of(broadcast)};
}

void broadcast_release(struct broadcast *broadcast) {
    if (!broadcast || atomic_fetch_sub(&broadcast->references, 1) > 1) return;
    if (broadcast->mapping) munmap(broadcast->mapping, mapping_size(broadcast));
    node_release(broadcast->node);
    array_fini(&broadcast->waiting);
    free(broadcast);
}

struct broadcasts *broadcasts_new(void) {
    struct broadcasts empty = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, {0}};
    return xmemdup(&empty, sizeof empty);
}

void broadcasts_free(struct broadcasts *broadcasts) {
    map_each (entry, &broadcasts->by_id) broadcast_release(entry->value);
    map_fini(&broadcasts->by_id);
    free(broadcasts);
}

void broadcasts_forget(struct broadcasts *broadcasts, uint32_t id) {
    pthread_mutex_lock(&broadcasts->lock);
    struct broadcast *broadcast = map_remove(&broadcasts->by_id, id);
    pthread_mutex_unlock(&broadcasts->lock);
    broadcast_release(broadcast);
}

/* ---- Serving peers ---- */

/* `broadcast` is NULL if the piece cannot be given. */
static void answer(struct block_service *service, const struct broadcast *broadcast,
                   struct piece_request request) {
    struct message reply = {.kind = MSG_REPLY, .call = request.call, .status = REPLY_MISSING};
    if (broadcast) {
        reply.status = REPLY_OK;
        reply.payload = broadcast_piece(broadcast_value(broadcast), request.piece);
    }
    link_send_piece(&service->compression, request.from, broadcast ? broadcast->node->id : 0,
                    reply);
}

/* Answers the requests that need not wait any longer, and unlocks. */
static void answer_waiting_and_unlock(struct block_service *service, struct broadcast *broadcast) {
    ARRAY(struct piece_request) ready = {0};
    uint32_t received = broadcast->pieces_received;
    size_t kept = 0;
    array_each (request, &broadcast->waiting) {
        if (request->piece < received || broadcast->abandoned)
            array_push(&ready, *request);
        else
            broadcast->waiting.items[kept++] = *request;
    }
    broadcast->waiting.count = kept;
    pthread_mutex_unlock(&service->broadcasts->lock);
    array_each (request, &ready)
        answer(service, request->piece < received ? broadcast : NULL, *request);
    array_fini(&ready);
}

void serve_broadcast_piece(struct server *server, struct peer from, const struct message *message) {
    struct broadcasts *broadcasts = server->service->broadcasts;
    struct piece_request request = {from, message->call, message->read_input.batch};
    pthread_mutex_lock(&broadcasts->lock);
    struct broadcast *broadcast = map_get(&broadcasts->by_id, message->read_input.block.node);
    if (!broadcast || request.piece >= piece_count(broadcast)) {
        pthread_mutex_unlock(&broadcasts->lock);
        answer(server->service, NULL, request);
        return;
    }
    broadcast->references++;
    array_push(&broadcast->waiting, request);
    answer_waiting_and_unlock(server->service, broadcast);
    broadcast_release(broadcast);
}

/* ---- Fetching. Only the fetching task changes pieces_received, so it reads it unlocked ---- */

static bool store_piece(struct block_service *service, struct broadcast *broadcast,
                        const struct message *reply) {
    uint32_t piece = broadcast->pieces_received;
    size_t size = broadcast_piece(broadcast_value(broadcast), piece).size;
    char *to = broadcast->mapping + piece * BROADCAST_PIECE_BYTES;
    if (!reply || reply->status != REPLY_OK || !link_receive_piece(reply, to, size)) return false;
    pthread_mutex_lock(&service->broadcasts->lock);
    broadcast->pieces_received++;
    answer_waiting_and_unlock(service, broadcast);
    return true;
}

/* Returns whether the value is whole afterwards. */
static bool fetch_from(struct task *task, struct broadcast *broadcast, struct peer source) {
    struct block_service *service = task->executor->blocks;
    struct call window[PIECES_IN_FLIGHT] = {0};
    struct message request = {
        .kind = MSG_READ_INPUT,
        .read_input = {.block.node = broadcast->node->id, .batch = broadcast->pieces_received}};
    uint32_t *next = &request.read_input.batch;
    bool working = !task_stopped(task);
    while (working && broadcast->pieces_received < piece_count(broadcast)) {
        uint32_t due = broadcast->pieces_received;
        for (; *next < MIN(piece_count(broadcast), due + PIECES_IN_FLIGHT); ++*next)
            call_start(&service->calls, &window[*next % PIECES_IN_FLIGHT], source, request);
        struct message *reply =
            call_finish(&service->calls, &window[due % PIECES_IN_FLIGHT], &task->cancelled);
        working = store_piece(service, broadcast, reply);
        message_free(reply);
    }
    for (size_t i = 0; i < PIECES_IN_FLIGHT; i++) call_abandon(&service->calls, &window[i]);
    return working;
}

static uint64_t host_hash(void) {
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, HOST_NAME_MAX);
    return XXH64(name, strlen(name), 0);
}

static bool fetch_value(struct task *task, struct broadcast *broadcast) {
    struct locate_broadcast request = {.host = host_hash(), .node = broadcast->node->id};
    struct message *reply = call_driver(
        task, (struct message){.kind = MSG_LOCATE_BROADCAST, .locate_broadcast = request});
    if (!reply) return false;
    struct peers sources = peers_in(reply);
    bool whole = false;
    for (size_t i = 0; !whole && i < sources.count; i++)
        whole = fetch_from(task, broadcast, sources.items[i]);
    message_free(reply);
    return whole || (!task_stopped(task) &&
                     task_fail(task, TASK_FAILED, "a broadcast was released while a task read it"));
}

/* Called with the lock held, which it releases. */
static bool fetch_and_unlock(struct task *task, struct broadcast *broadcast) {
    struct block_service *service = task->executor->blocks;
    struct broadcasts *broadcasts = service->broadcasts;
    broadcast->mapping = pages_map(mapping_size(broadcast));
    broadcast->references++;
    map_put(&broadcasts->by_id, broadcast->node->id, broadcast);
    pthread_mutex_unlock(&broadcasts->lock);
    bool whole = fetch_value(task, broadcast);
    if (!whole) broadcasts_forget(broadcasts, broadcast->node->id);
    pthread_mutex_lock(&broadcasts->lock);
    broadcast->abandoned = !whole;
    pthread_cond_broadcast(&broadcasts->fetch_ended);
    answer_waiting_and_unlock(service, broadcast);
    return whole;
}

/* Waits, with the lock held, while another task fetches the value. NULL if none has it. */
static struct broadcast *await_other_fetch(struct task *task, uint32_t id) {
    struct broadcasts *broadcasts = task->executor->blocks->broadcasts;
    struct broadcast *found;
    while ((found = map_get(&broadcasts->by_id, id)) &&
           found->pieces_received < piece_count(found) && !task_stopped(task)) {
        struct timespec deadline;
        clock_gettime(CLOCK_REALTIME, &deadline);
        deadline.tv_sec++; /* only a cancelled task needs it */
        pthread_cond_timedwait(&broadcasts->fetch_ended, &broadcasts->lock, &deadline);
    }
    return found;
}

struct broadcast *broadcast_acquire(struct task *task, uint32_t id) {
    const struct node *node = executor_require(task, id);
    if (!node) return NULL;
    struct broadcast *broadcast = xmalloc(sizeof *broadcast);
    *broadcast = (struct broadcast){.references = 1, .node = node};
    if (size_of(broadcast) <= SMALL_BROADCAST_BYTES) return broadcast;

    struct broadcasts *broadcasts = task->executor->blocks->broadcasts;
    pthread_mutex_lock(&broadcasts->lock);
    struct broadcast *found = await_other_fetch(task, id);
    if (!found) {
        if (fetch_and_unlock(task, broadcast)) return broadcast;
    } else {
        if (task_stopped(task))
            found = NULL;
        else
            found->references++;
        pthread_mutex_unlock(&broadcasts->lock);
    }
    broadcast_release(broadcast);
    return found;
}
