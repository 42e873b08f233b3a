/* A reply may be late because the peer's disk is slow, or because the link is silently broken,
 * which the driver cannot see. To tell which, a waiting call sends probes, and the peer's network
 * thread answers them at once. */
#include "executor/blocks/calls.h"

#include "runtime/base/alloc.h"
#include "runtime/base/clock.h"
#include "runtime/base/system.h"

#include <stdlib.h>

enum { PROBES_PER_TIMEOUT = 4 };
/* After a peer proves unreachable, calls to it fail at once for this many timeouts, or until it is
 * heard from. So only the first call pays for finding out. */
enum { TIMEOUTS_UNREACHABLE = 6 };

struct peer_state {
    uint32_t lost_through; /* the latest incarnation that the driver has given up */
    uint32_t unreachable;  /* the incarnation that did not answer probes */
    uint32_t slow;         /* the incarnation that the driver has found to be slow, or 0 */
    uint64_t unreachable_until;
};

void calls_init(struct calls *calls, struct transport *transport, uint64_t timeout) {
    *calls = (struct calls){
        .transport = transport, .timeout = timeout, .lock = PTHREAD_MUTEX_INITIALIZER};
}

void calls_fini(struct calls *calls) {
    map_each (entry, &calls->peer_states) free(entry->value);
    map_fini(&calls->peer_states);
    map_fini(&calls->pending);
}

static struct peer_state *state_of(struct calls *calls, struct peer peer) {
    struct peer_state *state = map_get(&calls->peer_states, peer.executor);
    if (!state) map_put(&calls->peer_states, peer.executor, state = xcalloc(1, sizeof *state));
    return state;
}

static bool must_fail(struct calls *calls, struct peer peer) {
    if (calls->stopped) return true;
    if (peer_equal(peer, DRIVER)) return false;
    const struct peer_state *state = state_of(calls, peer);
    return peer.incarnation <= state->lost_through ||
           (peer.incarnation == state->unreachable && clock_now() < state->unreachable_until);
}

void call_start(struct calls *calls, struct call *call, struct peer to, struct message request) {
    pthread_mutex_lock(&calls->lock);
    bool failed = must_fail(calls, to);
    *call = (struct call){.id = ++calls->last_id, .peer = to, .failed = failed};
    condition_init(&call->wake);
    map_put(&calls->pending, call->id, call);
    pthread_mutex_unlock(&calls->lock);
    request.call = call->id;
    if (!failed) transport_send(calls->transport, to, &request);
}

void call_make_optional(struct calls *calls, struct call *call) {
    pthread_mutex_lock(&calls->lock);
    call->is_optional = true;
    call->failed |= state_of(calls, call->peer)->slow == call->peer.incarnation;
    pthread_mutex_unlock(&calls->lock);
}

static void fail_calls_to(struct calls *calls, const struct peer *peer) {
    map_each (entry, &calls->pending) {
        struct call *call = entry->value;
        if (peer && !peer_equal(call->peer, *peer)) continue;
        call->failed = true;
        pthread_cond_signal(&call->wake);
    }
}

/* Probes are counted, and not seconds, so that a pause of this process does not make its peers look
 * unreachable. */
static void probe(struct calls *calls, struct call *call) {
    if (call->unanswered_probes++ == PROBES_PER_TIMEOUT) {
        struct peer_state *state = state_of(calls, call->peer);
        state->unreachable = call->peer.incarnation;
        state->unreachable_until = clock_now() + TIMEOUTS_UNREACHABLE * calls->timeout;
        fail_calls_to(calls, &call->peer);
        return;
    }
    pthread_mutex_unlock(&calls->lock);
    transport_send(calls->transport, call->peer,
                   &(struct message){.kind = MSG_PROBE, .call = call->id});
    pthread_mutex_lock(&calls->lock);
}

static void wait_once(struct calls *calls, struct call *call) {
    if (peer_equal(call->peer, DRIVER)) {
        pthread_cond_wait(&call->wake, &calls->lock);
        return;
    }
    uint64_t end = clock_now() + calls->timeout / PROBES_PER_TIMEOUT;
    if (!condition_wait_until(&call->wake, &calls->lock, end)) probe(calls, call);
}

static struct message *remove_call(struct calls *calls, struct call *call) {
    struct message *reply = call->reply;
    map_remove(&calls->pending, call->id);
    pthread_cond_destroy(&call->wake);
    *call = (struct call){0};
    return reply;
}

struct message *call_finish(struct calls *calls, struct call *call, const atomic_bool *cancelled) {
    pthread_mutex_lock(&calls->lock);
    while (!call->reply && !call->failed && !(cancelled && *cancelled)) wait_once(calls, call);
    struct message *reply = remove_call(calls, call);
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
    state_of(calls, from)->unreachable = 0;
    struct call *call = map_get(&calls->pending, reply->call);
    if (call && peer_equal(call->peer, from) && !call->reply) {
        call->unanswered_probes = 0;
        if (reply->kind == MSG_REPLY) {
            call->reply = reply;
            reply = NULL;
            pthread_cond_signal(&call->wake);
        }
    }
    pthread_mutex_unlock(&calls->lock);
    if (reply) message_free(reply);
}

bool calls_receive(struct calls *calls, struct peer from, struct message *message) {
    if (message->kind == MSG_REPLY || message->kind == MSG_PROBE_ANSWER) {
        take_reply(calls, from, message);
        return true;
    }
    if (message->kind != MSG_PROBE) return false;
    transport_send(calls->transport, from,
                   &(struct message){.kind = MSG_PROBE_ANSWER, .call = message->call});
    message_free(message);
    return true;
}

void calls_peer_lost(struct calls *calls, struct peer peer, bool for_good) {
    pthread_mutex_lock(&calls->lock);
    struct peer_state *state = state_of(calls, peer);
    if (for_good) state->lost_through = MAX(state->lost_through, peer.incarnation);
    fail_calls_to(calls, &peer);
    pthread_mutex_unlock(&calls->lock);
}

void calls_peer_slow(struct calls *calls, struct peer_slow news) {
    pthread_mutex_lock(&calls->lock);
    state_of(calls, news.peer)->slow = news.is_slow ? news.peer.incarnation : 0;
    map_each (entry, &calls->pending) {
        struct call *call = entry->value;
        if (!news.is_slow || !call->is_optional || !peer_equal(call->peer, news.peer)) continue;
        call->failed = true;
        pthread_cond_signal(&call->wake);
    }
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
