/* Requests that wait for one reply, from the driver or another executor. A call belongs to the
 * thread that starts it; the network thread completes it. */
#ifndef EXECUTOR_BLOCKS_CALLS_H
#define EXECUTOR_BLOCKS_CALLS_H

#include "runtime/base/map.h"
#include "runtime/net/transport.h"

#include <pthread.h>

struct calls {
    struct transport *transport;
    uint64_t timeout;     /* nanoseconds of silence after which an executor is unreachable */
    pthread_mutex_t lock; /* guards the fields below, and every pending call */
    struct map pending;
    struct map peer_states; /* by executor */
    uint64_t last_id;
    bool stopped;
};

/* A zeroed call is idle. A call must not move while it is pending. */
struct call {
    uint64_t id;
    struct peer peer;
    struct message *reply;
    bool failed;
    bool is_optional; /* it fails rather than wait for a slow peer */
    uint32_t unanswered_probes;
    pthread_cond_t wake;
};

void calls_init(struct calls *calls, struct transport *transport, uint64_t timeout);
void calls_fini(struct calls *calls);

static inline bool call_is_pending(const struct call *call) { return call->id != 0; }
void call_start(struct calls *calls, struct call *call, struct peer to, struct message request);
/* The call fails if the driver has said that its peer is slow, or says so before the reply. */
void call_make_optional(struct calls *calls, struct call *call);
/* Waits for the reply, which the caller frees. Returns NULL if the peer is lost or unreachable, the
 * calls have stopped, or `cancelled`, which may be NULL, is set. A peer that is only slow is waited
 * for.
 */
struct message *call_finish(struct calls *calls, struct call *call, const atomic_bool *cancelled);
/* Gives up on a call, if it is pending. */
void call_abandon(struct calls *calls, struct call *call);
/* Starts a call and finishes it. */
struct message *call_and_wait(struct calls *calls, struct peer to, struct message request,
                              const atomic_bool *cancelled);

/* The network thread calls these. calls_receive takes ownership of a reply or a probe, and returns
 * false for any other message. */
bool calls_receive(struct calls *calls, struct peer from, struct message *message);
void calls_peer_lost(struct calls *calls, struct peer peer, bool for_good);
void calls_peer_slow(struct calls *calls, struct peer_slow news);
void calls_wake(struct calls *calls);
void calls_stop(struct calls *calls);

#endif
