/* MSG_PUT_BLOCK carries chunk `index` of the sender's stream number `token`, with the level in
 * `flags`. PUT_END follows the last chunk, and carries the digest and then the updates. Only some
 * of the messages are calls. A peer that has no room forgets the stream, and refuses the next call.
 */
#include "executor/blocks/replication.h"

#include "runtime/base/wire.h"

#define BYTES_PER_CALL (384 * KIB)

enum { PUT_END = 1 << 30, PUT_DISCARD = 1 << 29 };

static struct calls *calls_of(const struct replication *replication) {
    return &replication->task->executor->blocks->calls;
}

static struct message put_message(const struct replication *replication,
                                  const struct replica *replica, uint32_t flags) {
    return (struct message){.kind = MSG_PUT_BLOCK,
                            .request = {.block = replication->local->plan.id,
                                        .index = replica->chunks_sent,
                                        .flags = replication->local->plan.level | flags,
                                        .token = replica->stream,
                                        .epoch = replication->local->plan.epoch}};
}

static bool has_peer_to_try(const struct replication *replication) {
    return replication->placement && !task_stopped(replication->task) &&
           replication->peers_tried < peers_in(replication->placement).count;
}

/* To the next peer, while fewer are open than copies are wanted. */
static struct replica *open_replica(struct replication *replication) {
    struct block_service *service = replication->task->executor->blocks;
    struct replica *replica = replication->replicas;
    while (replica->open) replica++;
    *replica =
        (struct replica){.peer = peers_in(replication->placement).items[replication->peers_tried++],
                         .stream = atomic_fetch_add(&service->replicas_begun, 1),
                         .open = true};
    return replica;
}

static void close_replica(struct replication *replication, struct replica *replica, bool discard) {
    if (!replica->open) return;
    replica->open = false;
    for (size_t i = 0; i < REPLICA_WINDOW; i++)
        call_abandon(calls_of(replication), &replica->window[i]);
    struct message message = put_message(replication, replica, PUT_DISCARD);
    if (discard) transport_send(replication->task->executor->transport, replica->peer, &message);
}

static void await_call(struct replication *replication, struct replica *replica,
                       struct call *call) {
    if (!call_is_pending(call)) return;
    /* Once a replica may appear, the task outlasts it, so that the driver is not surprised later.
     */
    const atomic_bool *cancelled = replica->ended ? NULL : &replication->task->cancelled;
    struct message *reply = call_finish(calls_of(replication), call, cancelled);
    if (!reply || reply->reply.status != REPLY_OK) close_replica(replication, replica, !reply);
    if (reply) message_free(reply);
}

static void send_as_call(struct replication *replication, struct replica *replica,
                         struct message message) {
    struct call *call = &replica->window[replica->calls_made++ % REPLICA_WINDOW];
    await_call(replication, replica, call);
    if (replica->open) call_start(calls_of(replication), call, replica->peer, message);
    replica->bytes_since_call = 0;
}

static void send_chunk(struct replication *replication, struct replica *replica, rdd_bytes chunk) {
    if (!replica->open) return;
    struct message message = put_message(replication, replica, 0);
    message.payload = chunk;
    replica->chunks_sent++;
    replica->bytes_since_call += chunk.size;
    if (replica->bytes_since_call >= BYTES_PER_CALL)
        send_as_call(replication, replica, message);
    else
        transport_send(replication->task->executor->transport, replica->peer, &message);
}

void replication_init(struct replication *replication, struct task *task, struct block *local,
                      uint32_t copies) {
    *replication = (struct replication){.task = task, .local = local, .copies = copies};
    if (copies < 2) return;
    replication->placement = call_driver(
        task, (struct message){.kind = MSG_PLACE_BLOCK, .request.block = local->plan.id});
    replication_replace_lost(replication);
}

void replication_send(struct replication *replication, rdd_bytes chunk) {
    for (uint32_t i = 0; i < replication->copies; i++)
        send_chunk(replication, &replication->replicas[i], chunk);
}

uint32_t replication_count(const struct replication *replication) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < replication->copies; i++) count += replication->replicas[i].open;
    return count;
}

/* False if the local copy cannot be read. */
static bool send_stored(struct replication *replication, struct replica *replica) {
    struct block *local = replication->local;
    struct spillable_reader reader = {0};
    struct error error;
    bool readable = true;
    for (size_t i = 0; readable && replica->open && i < local->chunk_ends.count; i++) {
        rdd_bytes chunk;
        readable = block_read_chunk(local, i, &reader, &chunk, &error);
        if (readable) send_chunk(replication, replica, chunk);
    }
    spillable_reader_fini(&reader);
    if (!readable) close_replica(replication, replica, true);
    return readable;
}

bool replication_replace_lost(struct replication *replication) {
    struct block *local = replication->local;
    while (has_peer_to_try(replication) &&
           replication_count(replication) + !block_is_stranded(local) < replication->copies)
        if (!send_stored(replication, open_replica(replication))) return false;
    /* When an RDD far exceeds memory, offering every block to every peer only slows each pass. */
    local->must_stay_readable =
        has_peer_to_try(replication) &&
        replication->task->executor->blocks->crowded_out != local->plan.id.node;
    return local->must_stay_readable || !block_is_stranded(local);
}

/* Ends the replicas that are under way, and says whether there were any. */
static bool end_replicas(struct replication *replication, rdd_bytes ending) {
    bool any = false;
    for (uint32_t i = 0; i < replication->copies; i++) {
        struct replica *replica = &replication->replicas[i];
        if (!replica->open || replica->ended) continue;
        struct message message = put_message(replication, replica, PUT_END);
        message.payload = ending;
        send_as_call(replication, replica, message);
        any = replica->ended = true;
    }
    for (uint32_t i = 0; i < replication->copies; i++)
        for (size_t j = 0; j < REPLICA_WINDOW; j++)
            await_call(replication, &replication->replicas[i], &replication->replicas[i].window[j]);
    return any;
}

void replication_finish(struct replication *replication, const struct publication *publication) {
    if (!replication->placement) return;
    struct buffer ending = {0};
    write_u64(&ending, publication->digest);
    buffer_append(&ending, publication->updates.data, publication->updates.size);
    bool readable = replication->local->spillable.sealed;
    while (end_replicas(replication, buffer_bytes(&ending)))
        readable = readable && replication_replace_lost(replication);
    buffer_fini(&ending);
    atomic_uint *crowded_out = &replication->task->executor->blocks->crowded_out;
    unsigned node = replication->local->plan.id.node;
    if (replication_count(replication) == 0)
        *crowded_out = node;
    else
        atomic_compare_exchange_strong(crowded_out, &node, 0);
}

void replication_fini(struct replication *replication) {
    for (uint32_t i = 0; i < replication->copies; i++)
        close_replica(replication, &replication->replicas[i], !replication->replicas[i].ended);
    if (replication->placement) message_free(replication->placement);
}

/* ---- The receiving side, on a server's thread ---- */

struct arrival {
    struct peer from;
    struct block *block;
};

static uint64_t arrival_key(struct peer from, uint64_t stream) {
    return (uint64_t)from.executor << 40 ^ stream;
}

static void arrival_free(struct arrival *arrival) {
    if (arrival) block_release(arrival->block);
    free(arrival);
}

static struct arrival *arrival_new(struct server *server, struct peer from,
                                   const struct request *request) {
    struct block_plan plan = {.kind = BLOCK_CACHED,
                              .id = request->block,
                              .level = request->flags,
                              .epoch = request->epoch};
    struct arrival arrival = {from, block_new(server->service->store, plan)};
    return xmemdup(&arrival, sizeof arrival);
}

static bool take_part(struct block *block, const struct message *message) {
    /* A link that broke and came back may have lost a chunk. */
    if (message->request.flags & PUT_DISCARD || message->request.index != block->chunk_ends.count)
        return false;
    struct error error = {0};
    if (!(message->request.flags & PUT_END))
        return frames_verify(message->payload, &error) &&
               block_append(block, message->payload, &error);
    struct reader ending = {.rest = message->payload};
    struct publication publication = {.event = BLOCK_COPIED, .digest = read_u64(&ending)};
    publication.updates = ending.rest;
    return block_seal(block) && store_publish(block, &publication);
}

void serve_put_block(struct server *server, struct peer from, const struct message *message) {
    const struct request *request = &message->request;
    uint64_t key = arrival_key(from, request->token);
    if (request->index == 0 && !(request->flags & (PUT_END | PUT_DISCARD)))
        arrival_free(map_put(&server->arrivals, key, arrival_new(server, from, request)));
    struct arrival *arrival = map_get(&server->arrivals, key);
    bool taken = arrival && peer_equal(arrival->from, from) && take_part(arrival->block, message);
    if (!taken || request->flags & PUT_END) arrival_free(map_remove(&server->arrivals, key));
    struct reply reply = {.status = taken ? REPLY_OK : REPLY_REFUSED};
    server_reply(server, from, message, reply, (rdd_bytes){0});
}

void discard_arrivals(struct server *server, struct peer from, const struct message *message) {
    (void)message;
    struct map others = {0};
    map_each (entry, &server->arrivals) {
        struct arrival *arrival = entry->value;
        if (peer_equal(arrival->from, from))
            arrival_free(arrival);
        else
            map_put(&others, entry->key, arrival);
    }
    map_fini(&server->arrivals);
    server->arrivals = others;
}

void arrivals_fini(struct server *server) {
    map_each (entry, &server->arrivals) arrival_free(entry->value);
    map_fini(&server->arrivals);
}
