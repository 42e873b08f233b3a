/* The listener's side of a connection. A caller stays here, in one of a fixed number of slots,
 * until it has proved the job secret. Network thread only. */
#ifndef RUNTIME_NET_GATE_H
#define RUNTIME_NET_GATE_H

#include "runtime/base/alloc.h"
#include "runtime/net/dial.h"

#include <uv.h>

enum { GATE_SLOTS = 128 };

struct stranger {
    struct gate *gate; /* NULL in a free slot */
    uv_poll_t poll;
    int socket; /* -1 while the slot is being freed */
    unsigned seconds;
    size_t received;
    struct {
        struct nonce nonce;
        struct introduction introduction;
    } said;
    struct transcript transcript;
};

struct gate {
    const struct credentials *credentials;
    /* Takes over the socket. */
    void (*admit)(struct gate *gate, int socket, struct peer caller);
    int listener;
    uv_poll_t poll;
    struct stranger strangers[GATE_SLOTS];
};

/* The first three fields are set, and the rest is zeroed. */
void gate_open(struct gate *gate, uv_loop_t *loop);
/* Call once a second. */
void gate_watch(struct gate *gate);
void gate_close(struct gate *gate);

#endif
