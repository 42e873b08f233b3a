#include "runtime/net/acceptor.h"

#include "runtime/base/assert.h"
#include "runtime/base/clock.h"
#include "runtime/base/system.h"
#include "runtime/net/sockets.h"

#include <errno.h>
#include <unistd.h>

static void on_incoming(uv_poll_t *poll, int status, int events);

static void resume_accepting(struct acceptor *acceptor) {
    if (acceptor->listener >= 0) uv_poll_start(&acceptor->poll, UV_READABLE, on_incoming);
}

static void on_entry_freed(uv_handle_t *handle) {
    struct pending_connection *pending = handle->data;
    resume_accepting(pending->acceptor);
    pending->acceptor = NULL;
}

static bool is_pending(const struct pending_connection *pending) {
    return pending->acceptor && pending->socket >= 0;
}

/* Frees the entry, and returns its socket. */
static int take_socket(struct pending_connection *pending) {
    ASSERT(is_pending(pending));
    int socket = pending->socket;
    pending->socket = -1;
    uv_close((uv_handle_t *)&pending->poll, on_entry_freed);
    return socket;
}

static bool send_challenge(struct pending_connection *pending) {
    const struct credentials *credentials = pending->acceptor->credentials;
    struct transcript *transcript = &pending->transcript;
    *transcript = (struct transcript){pending->received.nonce, nonce_new(), credentials->self};
    struct challenge challenge = {transcript->listener_nonce,
                                  listener_proof(&credentials->secret, transcript)};
    return send_exactly(pending->socket, &challenge, sizeof challenge);
}

static void check_response(struct pending_connection *pending) {
    struct acceptor *acceptor = pending->acceptor;
    struct response response = pending->received.response;
    struct proof expected =
        caller_proof(&acceptor->credentials->secret, &pending->transcript, response.caller);
    int socket = take_socket(pending);
    if (!proof_equal(response.proof, expected)) {
        close(socket);
        return;
    }
    socket_tune(socket, acceptor->credentials->timeout);
    acceptor->on_authenticated(acceptor, socket, response.caller);
}

/* Reads no further than the handshake's current step, so that later bytes stay in the socket. */
static void on_handshake_bytes(uv_poll_t *poll, int status, int events) {
    (void)events;
    struct pending_connection *pending = poll->data;
    size_t have = pending->received_size;
    size_t goal = have < sizeof(struct nonce) ? sizeof(struct nonce) : sizeof pending->received;
    ssize_t got = recv(pending->socket, (char *)&pending->received + have, goal - have, 0);
    if (got < 0 && errno == EAGAIN && status == 0) return;
    pending->received_size += (size_t)MAX(got, 0);
    if (pending->received_size == sizeof pending->received)
        check_response(pending);
    else if (got <= 0 || status < 0 || (pending->received_size == goal && !send_challenge(pending)))
        close(take_socket(pending));
}

static struct pending_connection *free_entry(struct acceptor *acceptor) {
    for (size_t i = 0; i < MAX_PENDING_CONNECTIONS; i++)
        if (!acceptor->pending[i].acceptor) return &acceptor->pending[i];
    return NULL;
}

/* With no entry or descriptor free, callers wait in the kernel's queue until one is. */
static void on_incoming(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    struct acceptor *acceptor = poll->data;
    for (struct pending_connection *pending; (pending = free_entry(acceptor));) {
        int socket = accept4(acceptor->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (socket < 0 && (errno == EAGAIN || errno == ECONNABORTED)) return;
        if (socket < 0) break;
        *pending = (struct pending_connection){
            .acceptor = acceptor, .socket = socket, .poll.data = pending};
        uv_poll_init(poll->loop, &pending->poll, socket);
        uv_poll_start(&pending->poll, UV_READABLE, on_handshake_bytes);
    }
    uv_poll_stop(poll);
}

/* Drops callers that have not finished the handshake, and sooner when others may be waiting. */
static void on_second(uv_timer_t *timer) {
    struct acceptor *acceptor = timer->data;
    uint64_t limit = free_entry(acceptor) ? 3 * acceptor->credentials->timeout : SECOND;
    for (size_t i = 0; i < MAX_PENDING_CONNECTIONS; i++) {
        struct pending_connection *pending = &acceptor->pending[i];
        if (is_pending(pending) && pending->age_in_seconds++ * SECOND >= limit)
            close(take_socket(pending));
    }
    resume_accepting(acceptor);
}

void acceptor_open(struct acceptor *acceptor, uv_loop_t *loop) {
    uv_poll_init(loop, &acceptor->poll, acceptor->listener);
    uv_timer_init(loop, &acceptor->timer);
    acceptor->poll.data = acceptor->timer.data = acceptor;
    uv_timer_start(&acceptor->timer, on_second, SECOND / MILLISECOND, SECOND / MILLISECOND);
    resume_accepting(acceptor);
}

void acceptor_close(struct acceptor *acceptor) {
    for (size_t i = 0; i < MAX_PENDING_CONNECTIONS; i++)
        if (is_pending(&acceptor->pending[i])) close(take_socket(&acceptor->pending[i]));
    uv_close((uv_handle_t *)&acceptor->poll, NULL);
    uv_close((uv_handle_t *)&acceptor->timer, NULL);
    close(acceptor->listener);
    acceptor->listener = -1;
}
