/* A reply may be late because the peer's disk is slow, or because the link is silently broken,
 * which the driver cannot see. To tell which, a waiting call sends probes, and the peer's network
 * thread answers them at once. */
#include "executor/blocks/calls.h"

#include "runtime/base/alloc.h"
#include "runtime/base/clock.h"

#include <errno.h>
#include <stdlib.h>

#define PROBE ((uint64_t)1 << 63) /* set in the call's id */
enum { PROBES_PER_PATIENCE = 4 };
/* Calls to a peer that was out of reach fail at once for this many patiences, or until it is heard
 * from, so that only the first pays for finding out. */
enum { PATIENCES_SHUNNED = 6 };

struct standing {
    uint32_t lost_through; /* incarnation */
    uint32_t shunned;
    uint64_t shunned_until;
};

void calls_init(struct calls *calls, struct transport *transport, uint64_t patience) {
    *calls = (struct calls){
        .transport = transport, .patience = patience, .lock = PTHREAD_MUTEX_INITIALIZER};
}

void calls_fini(struct calls *calls) {
    map_each (entry, &calls->standings) free(entry->value);
    map_fini(&calls->standings);
    map_fini(&calls->pending);
}

static struct standing *standing_of(struct calls *calls, struct peer peer) {
    struct standing *standing = map_get(&calls->standings, peer.executor);
    if (!standing)
        map_put(&calls->standings, peer.executor, standing = xcalloc(1, sizeof *standing));
    return standing;
}

static bool is_hopeless(struct calls *calls, struct peer peer) {
    if (calls->stopped) return true;
    if (peer_equal(peer, DRIVER)) return false;
    const struct standing *standing = standing_of(calls, peer);
    return peer.incarnation <= standing->lost_through ||
           (peer.incarnation == standing->shunned && clock_now() < standing->shunned_until);
}

void call_start(struct calls *calls, struct call *call, struct peer to, struct message request) {
    pthread_mutex_lock(&calls->lock);
    bool hopeless = is_hopeless(calls, to);
    *call = (struct call){
        .id = ++calls->last_id, .peer = to, .failed = hopeless, .wake = PTHREAD_COND_INITIALIZER};
    map_put(&calls->pending, call->id, call);
    pthread_mutex_unlock(&calls->lock);
    request.request.call = call->id;
    if (!hopeless) transport_send(calls->transport, to, &request);
}

static void fail_calls_to(struct calls *calls, const struct peer *peer) {
    map_each (entry, &calls->pending) {
        struct call *call = entry->value;
        if (peer && !peer_equal(call->peer, *peer)) continue;
        call->failed = true;
        pthread_cond_signal(&call->wake);
    }
}

/* Counting probes instead of time forgives a spell in which this process was stopped. */
static void probe(struct calls *calls, struct call *call) {
    if (call->unanswered_probes++ == PROBES_PER_PATIENCE) {
        struct standing *standing = standing_of(calls, call->peer);
        standing->shunned = call->peer.incarnation;
        standing->shunned_until = clock_now() + PATIENCES_SHUNNED * calls->patience;
        fail_calls_to(calls, &call->peer);
        return;
    }
    pthread_mutex_unlock(&calls->lock);
    transport_send(calls->transport, call->peer,
                   &(struct message){.kind = MSG_READ_BLOCK, .request.call = call->id | PROBE});
    pthread_mutex_lock(&calls->lock);
}

static void wait_once(struct calls *calls, struct call *call) {
    if (peer_equal(call->peer, DRIVER)) {
        pthread_cond_wait(&call->wake, &calls->lock);
        return;
    }
    uint64_t end = clock_now() + calls->patience / PROBES_PER_PATIENCE;
    struct timespec deadline = {.tv_sec = (time_t)(end / SECOND), .tv_nsec = (long)(end % SECOND)};
    if (pthread_cond_clockwait(&call->wake, &calls->lock, CLOCK_MONOTONIC, &deadline) == ETIMEDOUT)
        probe(calls, call);
}

static struct message *retire(struct calls *calls, struct call *call) {
    struct message *reply = call->reply;
    map_remove(&calls->pending, call->id);
    pthread_cond_destroy(&call->wake);
    *call = (struct call){0};
    return reply;
}

struct message *call_finish(struct calls *calls, struct call *call, const atomic_bool *cancelled) {
    pthread_mutex_lock(&calls->lock);
    while (!call->reply && !call->failed && !(cancelled && *cancelled)) wait_once(calls, call);
    struct message *reply = retire(calls, call);
    pthread_mutex_unlock(&calls->lock);
    return reply;
}

void call_abandon(struct calls *calls, struct call *call) {
    static const atomic_bool at_once = true;
    struct message *reply = call_is_pending(call) ? call_finish(calls, call, &at_once) : NULL;
    if (reply) message_free(reply);
}

struct message *call_and_wait(struct calls *calls, struct peer to, struct message request,
                              const atomic_bool *cancelled) {
    struct call call;
    call_start(calls, &call, to, request);
    return call_finish(calls, &call, cancelled);
}

static void take_reply(struct calls *calls, struct peer from, struct message *reply) {
    pthread_mutex_lock(&calls->lock);
    standing_of(calls, from)->shunned = 0;
    struct call *call = map_get(&calls->pending, reply->reply.call & ~PROBE);
    if (call && peer_equal(call->peer, from) && !call->reply) {
        call->unanswered_probes = 0;
        if (!(reply->reply.call & PROBE)) {
            call->reply = reply;
            reply = NULL;
            pthread_cond_signal(&call->wake);
        }
    }
    pthread_mutex_unlock(&calls->lock);
    if (reply) message_free(reply);
}

bool calls_receive(struct calls *calls, struct peer from, struct message *message) {
    if (message->kind == MSG_REPLY) {
        take_reply(calls, from, message);
        return true;
    }
    if (message->kind != MSG_READ_BLOCK || !(message->request.call & PROBE)) return false;
    transport_send(calls->transport, from,
                   &(struct message){.kind = MSG_REPLY, .reply.call = message->request.call});
    message_free(message);
    return true;
}

void calls_peer_lost(struct calls *calls, struct peer peer, bool for_good) {
    pthread_mutex_lock(&calls->lock);
    struct standing *standing = standing_of(calls, peer);
    if (for_good) standing->lost_through = MAX(standing->lost_through, peer.incarnation);
    fail_calls_to(calls, &peer);
    pthread_mutex_unlock(&calls->lock);
}

void calls_wake(struct calls *calls) {
    pthread_mutex_lock(&calls->lock);
    map_each (entry, &calls->pending) pthread_cond_signal(&((struct call *)entry->value)->wake);
    pthread_mutex_unlock(&calls->lock);
}

void calls_stop(struct calls *calls) {
    pthread_mutex_lock(&calls->lock);
    calls->stopped = true;
    fail_calls_to(calls, NULL);
    pthread_mutex_unlock(&calls->lock);
}
