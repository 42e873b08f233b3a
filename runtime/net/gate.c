#include "runtime/net/gate.h"

#include "runtime/base/alloc.h"
#include "runtime/base/clock.h"
#include "runtime/base/system.h"
#include "runtime/net/sockets.h"

#include <errno.h>
#include <unistd.h>

static void on_caller(uv_poll_t *poll, int status, int events);

static void resume(struct gate *gate) {
    if (gate->listener >= 0) uv_poll_start(&gate->poll, UV_READABLE, on_caller);
}

static void on_slot_freed(uv_handle_t *handle) {
    struct stranger *stranger = handle->data;
    resume(stranger->gate);
    stranger->gate = NULL;
}

/* Frees the slot, and returns its socket. */
static int release(struct stranger *stranger) {
    int socket = stranger->socket;
    stranger->socket = -1;
    uv_close((uv_handle_t *)&stranger->poll, on_slot_freed);
    return socket;
}

static bool is_waiting(const struct stranger *stranger) {
    return stranger->gate && stranger->socket >= 0;
}

static bool answer(struct stranger *stranger) {
    const struct credentials *credentials = stranger->gate->credentials;
    struct transcript *transcript = &stranger->transcript;
    *transcript = (struct transcript){stranger->said.nonce, nonce_new(), credentials->self};
    struct answer answer = {transcript->listener_nonce,
                            listener_proof(&credentials->secret, transcript)};
    return send_exactly(stranger->socket, &answer, sizeof answer);
}

static void judge(struct stranger *stranger) {
    struct gate *gate = stranger->gate;
    struct introduction claim = stranger->said.introduction;
    int socket = release(stranger);
    if (claim.proof !=
        caller_proof(&gate->credentials->secret, &stranger->transcript, claim.caller)) {
        close(socket);
        return;
    }
    socket_tune(socket, gate->credentials->timeout);
    gate->admit(gate, socket, claim.caller);
}

static void on_stranger_bytes(uv_poll_t *poll, int status, int events) {
    (void)events;
    struct stranger *stranger = poll->data;
    size_t have = stranger->received;
    size_t goal = have < sizeof(struct nonce) ? sizeof(struct nonce) : sizeof stranger->said;
    ssize_t got = recv(stranger->socket, (char *)&stranger->said + have, goal - have, 0);
    if (got < 0 && errno == EAGAIN && status == 0) return;
    stranger->received += (size_t)MAX(got, 0);
    if (stranger->received == sizeof stranger->said)
        judge(stranger);
    else if (got <= 0 || status < 0 || (stranger->received == goal && !answer(stranger)))
        close(release(stranger));
}

static struct stranger *free_slot(struct gate *gate) {
    for (size_t i = 0; i < GATE_SLOTS; i++)
        if (!gate->strangers[i].gate) return &gate->strangers[i];
    return NULL;
}

/* With no slot or descriptor free, callers wait in the kernel's queue until one is. */
static void on_caller(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    struct gate *gate = poll->data;
    for (struct stranger *stranger; (stranger = free_slot(gate));) {
        int socket = accept4(gate->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (socket < 0 && (errno == EAGAIN || errno == ECONNABORTED)) return;
        if (socket < 0) break;
        *stranger = (struct stranger){.gate = gate, .socket = socket, .poll.data = stranger};
        uv_poll_init(poll->loop, &stranger->poll, socket);
        uv_poll_start(&stranger->poll, UV_READABLE, on_stranger_bytes);
    }
    uv_poll_stop(poll);
}

void gate_open(struct gate *gate, uv_loop_t *loop) {
    uv_poll_init(loop, &gate->poll, gate->listener);
    gate->poll.data = gate;
    resume(gate);
}

void gate_watch(struct gate *gate) {
    bool crowded = !free_slot(gate);
    uint64_t patience = crowded ? SECOND : 3 * gate->credentials->timeout;
    for (struct stranger *each = gate->strangers; each < gate->strangers + GATE_SLOTS; each++)
        if (is_waiting(each) && each->seconds++ * SECOND >= patience) close(release(each));
    resume(gate);
}

void gate_close(struct gate *gate) {
    for (struct stranger *each = gate->strangers; each < gate->strangers + GATE_SLOTS; each++)
        if (is_waiting(each)) close(release(each));
    uv_close((uv_handle_t *)&gate->poll, NULL);
    close(gate->listener);
    gate->listener = -1;
}
