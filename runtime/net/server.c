#include "runtime/net/server.h"

#include "runtime/base/clock.h"
#include "runtime/base/system.h"
#include "runtime/net/acceptor.h"

#include <fcntl.h>
#include <stdlib.h>

/* A caller may be busy with its disk between two steps of an exchange. */
#define SHORTEST_TIME_LIMIT (30 * SECOND)

struct socket_server {
    struct credentials credentials;
    connection_handler *handler;
    void *owner;
    uv_loop_t loop;
    uv_async_t stop;
    struct acceptor acceptor;
    pthread_t thread;
};

static void on_authenticated(struct acceptor *acceptor, int socket, struct peer caller) {
    (void)caller;
    struct socket_server *server = CONTAINER_OF(acceptor, struct socket_server, acceptor);
    uint64_t nanoseconds = MAX(server->credentials.timeout, SHORTEST_TIME_LIMIT);
    struct timeval limit = {.tv_sec = (time_t)(nanoseconds / SECOND)};
    fcntl(socket, F_SETFL, 0);
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    server->handler(server->owner, socket);
}

/* The loop ends when its last handle has closed. */
static void on_stop(uv_async_t *stop) {
    acceptor_close(&CONTAINER_OF(stop, struct socket_server, stop)->acceptor);
    uv_close((uv_handle_t *)stop, NULL);
}

static void *run_loop(void *loop) {
    uv_run(loop, UV_RUN_DEFAULT);
    return NULL;
}

struct socket_server *socket_server_new(const struct credentials *credentials, int listener,
                                        connection_handler *handler, void *owner) {
    struct socket_server *server = xcalloc(1, sizeof *server);
    server->credentials = *credentials;
    server->handler = handler;
    server->owner = owner;
    must(uv_loop_init(&server->loop) == 0 &&
             uv_async_init(&server->loop, &server->stop, on_stop) == 0,
         "start an event loop");
    server->acceptor.credentials = &server->credentials;
    server->acceptor.on_authenticated = on_authenticated;
    server->acceptor.listener = listener;
    acceptor_open(&server->acceptor, &server->loop);
    service_thread_start(&server->thread, run_loop, &server->loop);
    return server;
}

void socket_server_free(struct socket_server *server) {
    uv_async_send(&server->stop);
    pthread_join(server->thread, NULL);
    uv_loop_close(&server->loop);
    free(server);
}
