/* A replica is a stream of MSG_PUT_BLOCK messages: one for each chunk, then PUT_END. To save round
 * trips, only the end and one chunk in each BYTES_PER_CALL are calls, which get a reply (calls.h).
 * The replies also limit how far the sender runs ahead. A peer that has no room forgets the stream,
 * and refuses the next call.
 */
#include "executor/blocks/replication.h"

#include "runtime/base/assert.h"

#define BYTES_PER_CALL (384 * KIB)

static struct calls *calls_of(const struct replication *replication) {
    return &replication->task->executor->blocks->calls;
}

static struct message put_message(const struct replication *replication,
                                  const struct replica *replica, enum put_part part) {
    const struct block_spec *spec = &replication->local->spec;
    return (struct message){.kind = MSG_PUT_BLOCK,
                            .put_block = {.stream = replica->stream,
                                          .task = replication->task->head.id,
                                          .block = spec->id,
                                          .level = spec->level,
                                          .epoch = spec->epoch,
                                          .part = part,
                                          .chunks_before = replica->chunks_sent}};
}

static bool has_peer_to_try(const struct replication *replication) {
    return replication->placement && !task_stopped(replication->task) &&
           replication->peers_tried < peers_in(replication->placement).count;
}

/* Starts a replica on the next peer. Fewer must be open than copies are wanted. */
static struct replica *open_replica(struct replication *replication) {
    struct block_service *service = replication->task->executor->blocks;
    struct replica *replica = replication->replicas;
    while (replica->open) replica++;
    ASSERT(replica < replication->replicas + replication->copies);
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
    /* After the last message the peer may publish the replica at any time. Even a cancelled task
     * waits for that, because the driver takes the end of a task to mean that no more of its blocks
     * will appear. A slow peer is not waited for, since the driver tells it to refuse the replica
     * (MSG_REFUSE_REPLICAS). */
    const atomic_bool *cancelled = replica->ended ? NULL : &replication->task->cancelled;
    if (has_peer_to_try(replication)) call_make_optional(calls_of(replication), call);
    struct message *reply = call_finish(calls_of(replication), call, cancelled);
    if (!reply || reply->status != REPLY_OK) close_replica(replication, replica, !reply);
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
    struct message message = put_message(replication, replica, PUT_CHUNK);
    message.payload =
        link_compress(&replication->task->executor->blocks->compression, replica->peer,
                      replication->local->spec.id.node, chunk, &replication->compressed);
    replica->chunks_sent++;
    replica->bytes_since_call += message.payload.size;
    if (replica->bytes_since_call >= BYTES_PER_CALL)
        send_as_call(replication, replica, message);
    else
        transport_send(replication->task->executor->transport, replica->peer, &message);
}

void replication_init(struct replication *replication, struct task *task, struct block *local,
                      uint32_t copies) {
    *replication = (struct replication){.task = task,
                                        .local = local,
                                        .copies = copies,
                                        .task_reads_local = local->must_stay_readable};
    if (copies < 2) return;
    replication->placement =
        call_driver(task, (struct message){.kind = MSG_PLACE_BLOCK, .block_id = local->spec.id});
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
           replication_count(replication) + !block_is_temporary(local) < replication->copies)
        if (!send_stored(replication, open_replica(replication))) return false;
    /* When an RDD far exceeds memory, offering every block to every peer only slows each pass. */
    bool may_offer = has_peer_to_try(replication) &&
                     replication->task->executor->blocks->last_refused_node != local->spec.id.node;
    local->must_stay_readable = may_offer || replication->task_reads_local;
    return local->must_stay_readable || !block_is_temporary(local);
}

/* Ends the replicas that are under way, and says whether there were any. */
static bool end_replicas(struct replication *replication, const struct publication *publication) {
    bool any = false;
    for (uint32_t i = 0; i < replication->copies; i++) {
        struct replica *replica = &replication->replicas[i];
        if (!replica->open || replica->ended) continue;
        struct message message = put_message(replication, replica, PUT_END);
        message.put_block.digest = publication->digest;
        message.payload = publication->updates;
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
    bool readable = replication->local->spillable.sealed;
    while (end_replicas(replication, publication))
        readable = readable && replication_replace_lost(replication);
    atomic_uint *last_refused_node = &replication->task->executor->blocks->last_refused_node;
    unsigned node = replication->local->spec.id.node;
    if (replication_count(replication) == 0)
        *last_refused_node = node;
    else
        atomic_compare_exchange_strong(last_refused_node, &node, 0);
}

void replication_fini(struct replication *replication) {
    for (uint32_t i = 0; i < replication->copies; i++)
        close_replica(replication, &replication->replicas[i], !replication->replicas[i].ended);
    buffer_fini(&replication->compressed);
    if (replication->placement) message_free(replication->placement);
}

/* ---- The receiving side, on a server's thread ---- */

struct incoming_replica {
    struct peer from;
    struct block *block;
};

static uint64_t incoming_key(struct peer from, uint64_t stream) {
    return (uint64_t)from.executor << 40 ^ stream;
}

static void incoming_free(struct incoming_replica *replica) {
    if (replica) block_release(replica->block);
    free(replica);
}

static struct incoming_replica *incoming_new(struct server *server, struct peer from,
                                             const struct put_block *put) {
    struct block_spec spec = {
        .kind = BLOCK_CACHED, .id = put->block, .level = put->level, .epoch = put->epoch};
    struct incoming_replica replica = {from, block_new(server->service->store, spec)};
    return xmemdup(&replica, sizeof replica);
}

static bool append_received(struct block *block, rdd_bytes frames) {
    struct error error = {0};
    struct buffer restored = {0};
    bool appended = frames_verify(frames, &error) && frames_restore(&frames, &restored) &&
                    block_append(block, frames, &error);
    buffer_fini(&restored);
    return appended;
}

static bool accept_part(struct block_service *service, struct block *block,
                        const struct message *message) {
    const struct put_block *put = &message->put_block;
    /* A link that broke and came back may have lost a chunk. */
    if (put->part == PUT_DISCARD || put->chunks_before != block->chunk_ends.count) return false;
    if (put->part == PUT_CHUNK) return append_received(block, message->payload);
    struct publication publication = {
        .event = BLOCK_COPIED, .digest = put->digest, .updates = message->payload};
    if (!block_seal(block)) return false;
    pthread_mutex_lock(&service->refusal_lock);
    bool published = put->task > service->last_refused_task && store_publish(block, &publication);
    pthread_mutex_unlock(&service->refusal_lock);
    return published;
}

void serve_put_block(struct server *server, struct peer from, const struct message *message) {
    const struct put_block *put = &message->put_block;
    uint64_t key = incoming_key(from, put->stream);
    if (put->part == PUT_CHUNK && put->chunks_before == 0)
        incoming_free(map_put(&server->incoming, key, incoming_new(server, from, put)));
    struct incoming_replica *replica = map_get(&server->incoming, key);
    bool taken = replica && peer_equal(replica->from, from) &&
                 accept_part(server->service, replica->block, message);
    if (!taken || put->part == PUT_END) incoming_free(map_remove(&server->incoming, key));
    server_reply(server, from, message,
                 (struct message){.status = taken ? REPLY_OK : REPLY_REFUSED});
}

void discard_incoming_replicas(struct server *server, struct peer from,
                               const struct message *message) {
    (void)message;
    struct map others = {0};
    map_each (entry, &server->incoming) {
        struct incoming_replica *replica = entry->value;
        if (peer_equal(replica->from, from))
            incoming_free(replica);
        else
            map_put(&others, entry->key, replica);
    }
    map_fini(&server->incoming);
    server->incoming = others;
}

void incoming_replicas_fini(struct server *server) {
    map_each (entry, &server->incoming) incoming_free(entry->value);
    map_fini(&server->incoming);
}
