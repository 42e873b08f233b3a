/* Each peer has a link, which holds its connections and a backlog of unsent bytes. A sending thread
 * writes to the socket itself. If the socket is full, or there is none yet, it adds the rest to the
 * backlog and asks the network thread to service the link. That thread does all reading, opening
 * and closing; only connecting, which can block, runs on a short-lived thread of its own. */
#include "runtime/net/tcp.h"

#include "runtime/base/array.h"
#include "runtime/base/assert.h"
#include "runtime/base/map.h"
#include "runtime/base/system.h"
#include "runtime/net/acceptor.h"
#include "runtime/net/backend.h"
#include "runtime/net/backlog.h"
#include "runtime/net/decoder.h"

#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define READ_BUFFER_SIZE (64 * KIB)
/* A payload with this much still to come is read in place. */
#define READ_IN_PLACE_FROM (16 * KIB)

enum { PIECES_PER_FLUSH = 16, READS_PER_TURN = 8 };

struct connection {
    uv_poll_t poll;
    int socket;
    int events; /* being polled for */
    struct link *link;
    struct connection *next;
    struct decoder decoder;
};

/* Everything about one peer. It lasts as long as the transport. Two executors that dial each other
 * at once get two connections; each end reads both, and writes only to the first it had. */
struct link {
    struct tcp *tcp;
    struct peer peer;
    atomic_bool dropped;
    atomic_size_t backlog_size; /* readable without the lock */
    bool needs_service;         /* under the transport's lock: it is in that list */

    pthread_mutex_t lock; /* for these five; only the network thread changes `writer` */
    struct connection *writer;
    struct backlog backlog;
    struct address address;
    double speed;
    bool ended; /* no new connection will be made, so writes are discarded */

    struct connection *connections; /* the network thread's, like `dialer` */
    struct dialer *dialer;
};

/* A connection being made, on a thread of its own. */
struct dialer {
    struct link *link;
    struct dial dial;
    pthread_t thread;
    atomic_bool finished;
    int socket;
    struct error error;
};

typedef ARRAY(struct link *) link_array;

struct tcp {
    struct transport transport;
    struct credentials credentials;
    int cancel_dialers;

    pthread_mutex_t lock; /* for these three; never held while taking a link's */
    struct map links;
    link_array needs_service; /* links with work for the network thread */
    bool stop_asked;

    uv_loop_t loop;
    uv_async_t wake;
    uv_timer_t tick, silence_check, stop_deadline;
    struct acceptor acceptor;
    size_t connection_count;
    bool stopping;
    char read_buffer[READ_BUFFER_SIZE];
};

static struct tcp *tcp_of(struct transport *transport) {
    return CONTAINER_OF(transport, struct tcp, transport);
}

static bool is_driver_link(const struct link *link) {
    return peer_equal(link->peer, DRIVER) || peer_equal(link->tcp->credentials.self, DRIVER);
}

static struct link *link_to(struct tcp *tcp, struct peer peer) {
    pthread_mutex_lock(&tcp->lock);
    struct link *link = map_get(&tcp->links, peer_bits(peer));
    if (!link) {
        link = xcalloc(1, sizeof *link);
        link->tcp = tcp;
        link->peer = peer;
        link->ended = tcp->stop_asked;
        pthread_mutex_init(&link->lock, NULL);
        map_put(&tcp->links, peer_bits(peer), link);
    }
    pthread_mutex_unlock(&tcp->lock);
    return link;
}

/* A copy, since the map may grow while the caller walks it. */
static link_array all_links(struct tcp *tcp) {
    link_array links = {0};
    pthread_mutex_lock(&tcp->lock);
    map_each (entry, &tcp->links) array_push(&links, entry->value);
    pthread_mutex_unlock(&tcp->lock);
    return links;
}

static void request_service(struct link *link) {
    struct tcp *tcp = link->tcp;
    pthread_mutex_lock(&tcp->lock);
    if (!link->needs_service && !tcp->stop_asked) {
        link->needs_service = true;
        array_push(&tcp->needs_service, link);
        uv_async_send(&tcp->wake);
    }
    pthread_mutex_unlock(&tcp->lock);
}

/* ---- Writing ---- */

/* A failed write counts as zero bytes. The next read meets the same error, and closes the link. */
static size_t write_some(int socket, const struct iovec *pieces, size_t count) {
    struct msghdr header = {.msg_iov = (struct iovec *)pieces, .msg_iovlen = MIN(count, IOV_MAX)};
    ssize_t sent = sendmsg(socket, &header, MSG_NOSIGNAL | MSG_DONTWAIT);
    return (size_t)MAX(sent, 0);
}

static void tcp_write(struct transport *transport, struct peer to, const struct iovec *pieces,
                      size_t count) {
    struct link *link = link_to(tcp_of(transport), to);
    if (link->dropped) return;
    pthread_mutex_lock(&link->lock);
    bool was_idle = link->backlog.size == 0;
    size_t sent = was_idle && link->writer ? write_some(link->writer->socket, pieces, count) : 0;
    if (!link->ended) backlog_add(&link->backlog, pieces, count, sent);
    link->backlog_size = link->backlog.size;
    bool began_waiting = was_idle && link->backlog.size;
    pthread_mutex_unlock(&link->lock);
    if (began_waiting) request_service(link);
}

static void on_ready(uv_poll_t *poll, int status, int events);

static void poll_for(struct connection *connection, int events) {
    if (events != connection->events) uv_poll_start(&connection->poll, events, on_ready);
    connection->events = events;
}

static void flush(struct link *link) {
    ASSERT(link->writer);
    struct iovec pieces[PIECES_PER_FLUSH];
    pthread_mutex_lock(&link->lock);
    size_t count = backlog_peek(&link->backlog, 0, pieces, COUNT_OF(pieces));
    if (count) backlog_consume(&link->backlog, write_some(link->writer->socket, pieces, count));
    size_t left = link->backlog.size;
    link->backlog_size = left;
    /* The peer answers by closing, which shows that it has read everything. */
    if (link->tcp->stopping && !left) shutdown(link->writer->socket, SHUT_WR);
    pthread_mutex_unlock(&link->lock);
    poll_for(link->writer, left ? UV_READABLE | UV_WRITABLE : UV_READABLE);
}

/* ---- Opening and closing ---- */

static void on_connection_closed(uv_handle_t *handle) {
    struct connection *connection = handle->data;
    struct tcp *tcp = connection->link->tcp;
    decoder_fini(&connection->decoder);
    free(connection);
    ASSERT(tcp->connection_count > 0);
    if (--tcp->connection_count == 0 && tcp->stopping) uv_stop(&tcp->loop);
}

/* Closes the link's connections and discards its backlog. A link between two executors is dialled
 * again on the next send; one to or from the driver is not. */
static void close_link(struct link *link, const char *reason) {
    struct tcp *tcp = link->tcp;
    pthread_mutex_lock(&link->lock);
    link->writer = NULL;
    link->ended |= link->dropped || tcp->stopping || (link->connections && is_driver_link(link)) ||
                   peer_equal(link->peer, DRIVER);
    backlog_clear(&link->backlog);
    link->backlog_size = 0;
    pthread_mutex_unlock(&link->lock);
    for (struct connection *each = link->connections; each; each = each->next) {
        uv_close((uv_handle_t *)&each->poll, on_connection_closed);
        close(each->socket);
    }
    link->connections = NULL;
    struct receiver *receiver = tcp->transport.receiver;
    if (!link->dropped && !tcp->stopping) receiver->on_closed(receiver, link->peer, reason);
}

static void attach(struct link *link, int socket) {
    if (link->dropped || link->ended) {
        close(socket);
        return;
    }
    struct connection *connection = xmalloc(sizeof *connection);
    *connection = (struct connection){
        .poll.data = connection, .socket = socket, .link = link, .next = link->connections};
    link->connections = connection;
    link->tcp->connection_count++;
    uv_poll_init(&link->tcp->loop, &connection->poll, socket);
    poll_for(connection, UV_READABLE);
    pthread_mutex_lock(&link->lock);
    if (!link->writer) link->writer = connection;
    pthread_mutex_unlock(&link->lock);
    flush(link);
}

static void on_authenticated(struct acceptor *acceptor, int socket, struct peer caller) {
    attach(link_to(CONTAINER_OF(acceptor, struct tcp, acceptor), caller), socket);
}

static void *run_dialer(void *argument) {
    struct dialer *dialer = argument;
    dialer->socket = dial(&dialer->dial, &dialer->error);
    dialer->finished = true;
    request_service(dialer->link);
    return NULL;
}

static void start_dialing(struct link *link) {
    ASSERT(!link->dialer && !peer_equal(link->tcp->credentials.self, DRIVER));
    struct dialer *dialer = link->dialer = xcalloc(1, sizeof *dialer);
    dialer->link = link;
    pthread_mutex_lock(&link->lock);
    dialer->dial = (struct dial){.credentials = &link->tcp->credentials,
                                 .peer = link->peer,
                                 .address = link->address,
                                 .waits_for_process = is_driver_link(link),
                                 .cancel = &link->tcp->cancel_dialers};
    pthread_mutex_unlock(&link->lock);
    service_thread_start(&dialer->thread, run_dialer, dialer);
}

static void finish_dialing(struct link *link) {
    struct dialer *dialer = link->dialer;
    link->dialer = NULL;
    pthread_join(dialer->thread, NULL);
    if (dialer->socket >= 0)
        attach(link, dialer->socket);
    else if (!link->writer)
        close_link(link, dialer->error.message);
    free(dialer);
}

static void service_link(struct link *link) {
    if (link->dialer && link->dialer->finished) finish_dialing(link);
    if (link->dropped)
        close_link(link, NULL);
    else if (link->writer)
        flush(link);
    else if (link->backlog_size && peer_equal(link->tcp->credentials.self, DRIVER))
        close_link(link, "it has not connected");
    else if (link->backlog_size && !link->dialer)
        start_dialing(link);
}

/* ---- Reading ---- */

static void deliver(struct link *link, struct message *message) {
    struct receiver *receiver = link->tcp->transport.receiver;
    if (link->dropped)
        message_free(message);
    else if (message)
        receiver->on_message(receiver, link->peer, message);
}

/* Reads once. Returns whether more may be waiting, and sets *failure if the link must close. */
static bool read_some(struct connection *connection, const char **failure) {
    struct link *link = connection->link;
    struct decoder *decoder = &connection->decoder;
    bool in_place = decoder->unfilled.iov_len >= READ_IN_PLACE_FROM;
    struct iovec room =
        in_place ? decoder->unfilled : (struct iovec){link->tcp->read_buffer, READ_BUFFER_SIZE};
    ssize_t got = recv(connection->socket, room.iov_base, room.iov_len, MSG_DONTWAIT);
    if (got == 0) *failure = "the connection closed";
    if (got < 0 && errno != EAGAIN) *failure = strerror(errno);
    if (got <= 0) return false;
    if (in_place) {
        deliver(link, decoder_filled(decoder, (size_t)got));
    } else {
        rdd_bytes input = {room.iov_base, (size_t)got};
        for (struct message *message; (message = decoder_next(decoder, &input));)
            deliver(link, message);
    }
    if (decoder->failed) *failure = "it sent a malformed message";
    return !decoder->failed && (size_t)got == room.iov_len;
}

static void on_ready(uv_poll_t *poll, int status, int events) {
    struct connection *connection = poll->data;
    struct link *link = connection->link;
    struct receiver *receiver = link->tcp->transport.receiver;
    const char *failure = NULL;
    if (status < 0) {
        /* libuv has stopped polling. Messages that arrived before the error are still delivered. */
        while (read_some(connection, &failure)) {
        }
        if (!failure) read_some(connection, &failure);
        if (!failure) failure = "the connection broke";
    } else if (events & UV_READABLE) {
        for (int turn = 0; turn < READS_PER_TURN && read_some(connection, &failure); turn++) {
        }
        if (connection->decoder.message && receiver->on_progress && !link->dropped)
            receiver->on_progress(receiver, link->peer);
    }
    if (failure)
        close_link(link, failure);
    else if (events & UV_WRITABLE)
        flush(link);
}

/* ---- The network thread ---- */

static void on_tick(uv_timer_t *timer) {
    struct receiver *receiver = CONTAINER_OF(timer, struct tcp, tick)->transport.receiver;
    receiver->on_tick(receiver);
}

static bool is_silent(const struct link *link) {
    for (struct connection *each = link->connections; each; each = each->next)
        if (socket_is_silent(each->socket, link->tcp->credentials.timeout)) return true;
    return false;
}

static void on_silence_check(uv_timer_t *timer) {
    struct tcp *tcp = CONTAINER_OF(timer, struct tcp, silence_check);
    link_array links = all_links(tcp);
    array_each (link, &links) {
        if (is_silent(*link)) close_link(*link, "its host stopped answering");
    }
    array_fini(&links);
}

static void on_stop_deadline(uv_timer_t *timer) { uv_stop(timer->loop); }

/* Only links to or from the driver, and those with a backlog, are worth waiting for. */
static void begin_stopping(struct tcp *tcp) {
    tcp->stopping = true;
    uv_timer_stop(&tcp->tick);
    uv_timer_stop(&tcp->silence_check);
    uv_timer_start(&tcp->stop_deadline, on_stop_deadline, STOP_TIMEOUT / MILLISECOND, 0);
    acceptor_close(&tcp->acceptor);
    eventfd_write(tcp->cancel_dialers, 1);
    link_array links = all_links(tcp);
    array_each (each, &links) {
        struct link *link = *each;
        if (link->dialer) finish_dialing(link);
        if (link->writer && !link->dropped && (is_driver_link(link) || link->backlog_size))
            flush(link);
        else
            close_link(link, NULL);
    }
    array_fini(&links);
    if (tcp->connection_count == 0) uv_stop(&tcp->loop);
}

static void on_wake(uv_async_t *wake) {
    struct tcp *tcp = CONTAINER_OF(wake, struct tcp, wake);
    pthread_mutex_lock(&tcp->lock);
    link_array links = tcp->needs_service;
    tcp->needs_service = (link_array){0};
    array_each (link, &links) (*link)->needs_service = false;
    bool stop_asked = tcp->stop_asked;
    pthread_mutex_unlock(&tcp->lock);
    array_each (link, &links) service_link(*link);
    array_fini(&links);
    if (stop_asked && !tcp->stopping) begin_stopping(tcp);
}

static void tcp_run(struct transport *transport) {
    struct tcp *tcp = tcp_of(transport);
    uint64_t tick = divide_up(transport->tick, MILLISECOND);
    uv_update_time(&tcp->loop);
    if (tick && transport->receiver->on_tick) uv_timer_start(&tcp->tick, on_tick, tick, tick);
    uv_timer_start(&tcp->silence_check, on_silence_check, SECOND / MILLISECOND,
                   SECOND / MILLISECOND);
    if (!peer_equal(tcp->credentials.self, DRIVER)) start_dialing(link_to(tcp, DRIVER));
    uv_run(&tcp->loop, UV_RUN_DEFAULT);
    link_array links = all_links(tcp);
    array_each (link, &links) close_link(*link, NULL);
    array_fini(&links);
}

/* ---- The other operations ---- */

static void tcp_ask_to_stop(struct transport *transport) {
    struct tcp *tcp = tcp_of(transport);
    pthread_mutex_lock(&tcp->lock);
    tcp->stop_asked = true;
    uv_async_send(&tcp->wake);
    pthread_mutex_unlock(&tcp->lock);
}

static void close_handle(uv_handle_t *handle, void *unused) {
    (void)unused;
    if (!uv_is_closing(handle)) uv_close(handle, NULL);
}

static void tcp_free(struct transport *transport) {
    struct tcp *tcp = tcp_of(transport);
    if (!tcp->stopping) acceptor_close(&tcp->acceptor);
    uv_walk(&tcp->loop, close_handle, NULL);
    while (uv_loop_close(&tcp->loop) == UV_EBUSY) uv_run(&tcp->loop, UV_RUN_NOWAIT);
    map_each (entry, &tcp->links) {
        struct link *link = entry->value;
        ASSERT(!link->connections && !link->dialer);
        backlog_clear(&link->backlog);
        pthread_mutex_destroy(&link->lock);
        free(link);
    }
    map_fini(&tcp->links);
    array_fini(&tcp->needs_service);
    pthread_mutex_destroy(&tcp->lock);
    close(tcp->cancel_dialers);
    free(tcp);
}

static void tcp_add_peer(struct transport *transport, struct peer peer,
                         const struct address *address) {
    struct link *link = link_to(tcp_of(transport), peer);
    pthread_mutex_lock(&link->lock);
    link->address = *address;
    pthread_mutex_unlock(&link->lock);
}

static void tcp_drop_peer(struct transport *transport, struct peer peer) {
    struct link *link = link_to(tcp_of(transport), peer);
    link->dropped = true;
    request_service(link);
}

/* A busy processor makes single samples too low, so this follows their peaks. */
static double tcp_speed(struct transport *transport, struct peer to) {
    struct link *link = link_to(tcp_of(transport), to);
    pthread_mutex_lock(&link->lock);
    double sample = link->writer ? socket_delivery_rate(link->writer->socket) : 0;
    double speed = link->speed = MAX(sample, link->speed / 2);
    pthread_mutex_unlock(&link->lock);
    return speed;
}

static size_t tcp_backlog(struct transport *transport, struct peer to) {
    return link_to(tcp_of(transport), to)->backlog_size;
}

struct transport *tcp_transport_new(const struct credentials *credentials,
                                    const struct listener *listener, const struct address *driver) {
    static const struct transport_operations operations = {.run = tcp_run,
                                                           .ask_to_stop = tcp_ask_to_stop,
                                                           .free = tcp_free,
                                                           .add_peer = tcp_add_peer,
                                                           .drop_peer = tcp_drop_peer,
                                                           .write = tcp_write,
                                                           .backlog = tcp_backlog,
                                                           .speed = tcp_speed};
    struct tcp *tcp = xcalloc(1, sizeof *tcp);
    tcp->transport = (struct transport){.operations = &operations, .address = listener->address};
    tcp->credentials = *credentials;
    pthread_mutex_init(&tcp->lock, NULL);
    tcp->cancel_dialers = wakeup_new();
    must(uv_loop_init(&tcp->loop) == 0 && uv_async_init(&tcp->loop, &tcp->wake, on_wake) == 0,
         "start an event loop");
    uv_timer_init(&tcp->loop, &tcp->tick);
    uv_timer_init(&tcp->loop, &tcp->silence_check);
    uv_timer_init(&tcp->loop, &tcp->stop_deadline);
    tcp->acceptor.credentials = &tcp->credentials;
    tcp->acceptor.on_authenticated = on_authenticated;
    tcp->acceptor.listener = listener->socket;
    acceptor_open(&tcp->acceptor, &tcp->loop);
    if (driver) tcp_add_peer(&tcp->transport, DRIVER, driver);
    return &tcp->transport;
}
