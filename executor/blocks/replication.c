/* MSG_PUT_BLOCK carries chunk `index` of the sender's stream number `token`, with the level in
 * `flags`. PUT_END follows the last chunk, and carries the digest and then the tallies. Only some
 * of the messages are calls. A peer that has no room forgets the stream, and refuses the next call.
 */
#include "blocks/replication.h"

#include "base/wire.h"

#define BYTES_PER_CALL (384 * KIB)

enum { PUT_END = 1 << 30, PUT_DISCARD = 1 << 29 };

static struct calls *calls_of(const struct replication *replication) {
    return &replication->task->executor->blocks->calls;
}

static struct message put_message(const struct replication *replication,
                                  const struct replica *replica, uint32_t flags) {
    return (struct message){.kind = MSG_PUT_BLOCK,
                            .request = {.block = replication->block,
                                        .index = replica->chunks_sent,
                                        .flags = replication->level | flags,
                                        .token = replica->stream}};
}

/* False if no peer is left to try. */
static bool open_replica(struct replication *replication, struct replica *replica) {
    struct executor *executor = replication->task->executor;
    struct peers peers = peers_in(replication->placement);
    if (replication->peers_tried == peers.count) return false;
    *replica = (struct replica){.peer = peers.items[replication->peers_tried++],
                                .stream = atomic_fetch_add(&executor->blocks->replicas_begun, 1),
                                .open = true};
    return true;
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

static void send_end(struct replication *replication, struct replica *replica, rdd_bytes ending) {
    struct message message = put_message(replication, replica, PUT_END);
    message.payload = ending;
    if (replica->open) send_as_call(replication, replica, message);
    replica->ended = true;
}

/* Whether the peer holds the copy. */
static bool await_end(struct replication *replication, struct replica *replica) {
    for (size_t i = 0; i < REPLICA_WINDOW; i++)
        await_call(replication, replica, &replica->window[i]);
    bool held = replica->open;
    close_replica(replication, replica, false);
    return held;
}

void replication_init(struct replication *replication, struct task *task, struct block_id block,
                      rdd_level level) {
    *replication = (struct replication){.task = task, .block = block, .level = level};
    if (rdd_level_copies(level) < 2) return;
    replication->placement =
        call_driver(task, (struct message){.kind = MSG_PLACE_BLOCK, .request.block = block});
    while (replication->placement && replication->replica_count + 1 < rdd_level_copies(level) &&
           open_replica(replication, &replication->replicas[replication->replica_count]))
        replication->replica_count++;
}

void replication_send(struct replication *replication, rdd_bytes chunk) {
    for (uint32_t i = 0; i < replication->replica_count; i++)
        send_chunk(replication, &replication->replicas[i], chunk);
}

/* False if the local copy cannot be read. */
static bool send_stored(struct replication *replication, struct replica *replica,
                        struct block *local) {
    struct tape_reader reader = {0};
    struct error error;
    bool readable = true;
    for (size_t i = 0; readable && replica->open && i < local->chunk_ends.count; i++) {
        rdd_bytes chunk;
        readable = block_read_chunk(local, i, &reader, &chunk, &error);
        if (readable) send_chunk(replication, replica, chunk);
    }
    tape_reader_fini(&reader);
    return readable;
}

uint32_t replication_finish(struct replication *replication, struct block *local,
                            const struct publication *publication) {
    if (replication->replica_count == 0) return 0;
    struct buffer ending = {0};
    write_u64(&ending, publication->digest);
    buffer_append(&ending, publication->tallies.data, publication->tallies.size);
    uint32_t made = 0;
    for (uint32_t i = 0; i < replication->replica_count; i++)
        send_end(replication, &replication->replicas[i], buffer_bytes(&ending));
    for (uint32_t i = 0; i < replication->replica_count; i++)
        made += await_end(replication, &replication->replicas[i]);

    struct replica *spare = &replication->replicas[0];
    while (made < replication->replica_count && local->tape.sealed &&
           !task_stopped(replication->task) && open_replica(replication, spare) &&
           send_stored(replication, spare, local)) {
        send_end(replication, spare, buffer_bytes(&ending));
        made += await_end(replication, spare);
    }
    buffer_fini(&ending);
    return made;
}

void replication_fini(struct replication *replication) {
    for (uint32_t i = 0; i < replication->replica_count; i++)
        close_replica(replication, &replication->replicas[i], true);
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
    struct block_plan plan = {.kind = BLOCK_CACHED, .id = request->block, .level = request->flags};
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
    publication.tallies = ending.rest;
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
