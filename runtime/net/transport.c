#include "runtime/net/backend.h"

#include "runtime/base/alloc.h"
#include "runtime/base/assert.h"
#include "runtime/base/system.h"
#include "runtime/net/decoder.h"

#include <stdlib.h>

/* Sends of up to this many messages allocate nothing. */
enum { FEW = 32 };

static void *run(void *argument) {
    struct transport *transport = argument;
    transport->operations->run(transport);
    return NULL;
}

void transport_start(struct transport *transport, struct receiver *receiver, uint64_t tick) {
    ASSERT(!transport->running && receiver->on_message && receiver->on_closed);
    transport->receiver = receiver;
    transport->tick = tick;
    transport->running = true;
    service_thread_start(&transport->thread, run, transport);
}

void transport_stop(struct transport *transport) {
    if (!transport->running) return;
    ASSERT(!pthread_equal(pthread_self(), transport->thread));
    transport->operations->ask_to_stop(transport);
    pthread_join(transport->thread, NULL);
    transport->running = false;
}

void transport_free(struct transport *transport) {
    transport_stop(transport);
    transport->operations->free(transport);
}

struct address transport_address(struct transport *transport) { return transport->address; }

void transport_add_peer(struct transport *transport, struct peer peer,
                        const struct address *address) {
    transport->operations->add_peer(transport, peer, address);
}

void transport_drop_peer(struct transport *transport, struct peer peer) {
    transport->operations->drop_peer(transport, peer);
}

size_t transport_backlog(struct transport *transport, struct peer to) {
    return transport->operations->backlog(transport, to);
}

double transport_speed(struct transport *transport, struct peer to) {
    return transport->operations->speed ? transport->operations->speed(transport, to) : 0;
}

void transport_send(struct transport *transport, struct peer to, const struct message *message) {
    transport_send_all(transport, to, message, 1);
}

void transport_send_all(struct transport *transport, struct peer to, const struct message *messages,
                        size_t count) {
    if (count == 0) return;
    struct message few_heads[FEW];
    struct iovec few_pieces[2 * FEW];
    struct message *heads = count <= FEW ? few_heads : xcalloc(count, sizeof *heads);
    struct iovec *pieces = count <= FEW ? few_pieces : xcalloc(2 * count, sizeof *pieces);
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        rdd_bytes payload = messages[i].payload;
        ASSERT((uint32_t)messages[i].kind < MSG_KINDS && payload.size <= MAX_PAYLOAD);
        heads[i] = wire_head(&messages[i], payload.size);
        pieces[used++] = (struct iovec){&heads[i], sizeof *heads};
        if (payload.size) pieces[used++] = (struct iovec){(void *)payload.data, payload.size};
    }
    transport->operations->write(transport, to, pieces, used);
    if (heads != few_heads) free(heads);
    if (pieces != few_pieces) free(pieces);
}
