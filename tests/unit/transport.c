/* The TCP transport over loopback, with every end in this process. */
#include "runtime/base/alloc.h"
#include "runtime/base/clock.h"
#include "runtime/base/pages.h"
#include "runtime/base/random.h"
#include "runtime/base/system.h"
#include "runtime/net/acceptor.h"
#include "runtime/net/decoder.h"
#include "runtime/net/tcp.h"

#include <criterion/criterion.h>
#include <semaphore.h>
#include <unistd.h>

enum { SENDERS = 3, MESSAGES = 400 };

#define PATTERN_SIZE (3 * MIB)

struct end {
    struct receiver receiver;
    struct credentials credentials;
    struct transport *transport;
    struct address address;
    sem_t arrived, closed;
    uint32_t next[SENDERS]; /* each sender's messages are numbered */
    size_t wrong;
    char reason[256];
};

static struct secret secret = {{1, 2}};
static char pattern[PATTERN_SIZE + MESSAGES];
static struct end driver, first, second;

/* Mostly short, with some that overflow any socket buffer. */
static rdd_bytes payload_of(uint32_t index) {
    uint64_t bits = mix64(index);
    return (rdd_bytes){pattern + index, bits % (index % 50 == 7 ? PATTERN_SIZE : 300)};
}

static struct message numbered(uint32_t sender, uint32_t index) {
    return (struct message){.kind = MSG_PUT_BLOCK,
                            .put_block = {.stream = sender, .chunks_before = index},
                            .payload = payload_of(index)};
}

static void on_message(struct receiver *receiver, struct peer from, struct message *message) {
    (void)from;
    struct end *end = CONTAINER_OF(receiver, struct end, receiver);
    rdd_bytes wanted = payload_of(end->next[message->put_block.stream]++);
    rdd_bytes got = message->payload;
    end->wrong += got.size != wanted.size || (uintptr_t)got.data % 16 ||
                  memcmp(got.data, wanted.data, got.size) != 0;
    message_free(message);
    sem_post(&end->arrived);
}

static void on_closed(struct receiver *receiver, struct peer peer, const char *reason) {
    struct end *end = CONTAINER_OF(receiver, struct end, receiver);
    snprintf(end->reason, sizeof end->reason, "%u: %s", peer.executor, reason);
    sem_post(&end->closed);
}

static void open_end(struct end *end, struct peer self) {
    *end = (struct end){.receiver = {.on_message = on_message, .on_closed = on_closed},
                        .credentials = {secret, self, 60 * SECOND}};
    sem_init(&end->arrived, 0, 0);
    sem_init(&end->closed, 0, 0);
    struct listener listener;
    cr_assert(listener_open(&listener, LOOPBACK, &(struct error){0}));
    end->address = listener.address;
    end->transport =
        tcp_transport_new(&end->credentials, &listener, self.executor ? &driver.address : NULL);
    transport_start(end->transport, &end->receiver, 0);
}

static void close_end(struct end *end) {
    if (end->transport) transport_free(end->transport);
    end->transport = NULL;
    cr_assert_eq(end->wrong, 0);
}

static void set_up(void) {
    for (size_t i = 0; i < sizeof pattern; i++) pattern[i] = (char)mix64(i);
    open_end(&driver, DRIVER);
    open_end(&first, (struct peer){1, 1});
    open_end(&second, (struct peer){2, 1});
    transport_add_peer(first.transport, second.credentials.self, &second.address);
    transport_add_peer(second.transport, first.credentials.self, &first.address);
}

/* Each test ends with this, since a failure in Criterion's own tear-down does not count. */
static void tear_down(void) {
    close_end(&first);
    close_end(&second);
    close_end(&driver);
    cr_assert_eq(pages_in_use(), 0);
}

TestSuite(transport, .init = set_up, .timeout = 60);

static void await(sem_t *event, size_t count) {
    while (count--) sem_wait(event);
}

struct sender {
    struct end *from, *to;
    uint32_t number;
    pthread_t thread;
};

/* Two senders send one message at a time, and the third all at once. */
static void *send_many(void *argument) {
    const struct sender *sender = argument;
    struct transport *transport = sender->from->transport;
    struct peer to = sender->to->credentials.self;
    struct message all[MESSAGES];
    for (uint32_t i = 0; i < MESSAGES; i++) {
        all[i] = numbered(sender->number, i);
        if (sender->number < 2) transport_send(transport, to, &all[i]);
    }
    if (sender->number == 2) transport_send_all(transport, to, all, MESSAGES);
    return NULL;
}

Test(transport, keeps_order_when_both_ends_call_at_once_from_many_threads) {
    struct sender senders[2 * SENDERS];
    for (uint32_t i = 0; i < COUNT_OF(senders); i++) {
        senders[i] = (struct sender){i % 2 ? &first : &second, i % 2 ? &second : &first, i / 2, 0};
        pthread_create(&senders[i].thread, NULL, send_many, &senders[i]);
    }
    for (size_t i = 0; i < COUNT_OF(senders); i++) pthread_join(senders[i].thread, NULL);
    await(&first.arrived, SENDERS * MESSAGES);
    await(&second.arrived, SENDERS * MESSAGES);
    tear_down();
}

static void send_next(struct end *from, struct end *to, uint32_t index) {
    struct message message = numbered(0, index);
    transport_send(from->transport, to->credentials.self, &message);
}

static void exchange_works(struct end *from, struct end *to) {
    send_next(from, to, to->next[0]);
    await(&to->arrived, 1);
}

Test(transport, stopping_delivers_what_is_queued_and_then_closes) {
    exchange_works(&first, &driver);
    send_many(&(struct sender){&first, &driver, 2, 0});
    close_end(&first);
    await(&driver.closed, 1);
    cr_assert_eq(driver.next[2], MESSAGES);
    cr_assert_str_eq(driver.reason, "1: the connection closed");
    tear_down();
}

Test(transport, reports_a_peer_that_is_gone_and_tries_again_on_the_next_send) {
    close_end(&second);
    send_next(&first, &second, 0);
    await(&first.closed, 1);
    cr_assert(strstr(first.reason, "2: cannot connect to 127.0.0.1"), "%s", first.reason);
    open_end(&second, (struct peer){2, 1});
    transport_add_peer(first.transport, second.credentials.self, &second.address);
    exchange_works(&first, &second);
    tear_down();
}

Test(transport, a_dropped_peer_stays_out) {
    exchange_works(&first, &second);
    transport_drop_peer(second.transport, first.credentials.self);
    await(&first.closed, 1);
    send_next(&first, &second, 1);
    await(&first.closed, 1);
    close_end(&second);
    cr_assert_eq(second.next[0], 1);
    cr_assert_str_empty(second.reason);
    tear_down();
}

Test(transport, will_not_take_another_incarnation_for_the_one_it_calls) {
    transport_add_peer(first.transport, (struct peer){2, 2}, &second.address);
    transport_send(first.transport, (struct peer){2, 2}, &(struct message){0});
    await(&first.closed, 1);
    cr_assert(strstr(first.reason, "another program answered"), "%s", first.reason);
    tear_down();
}

static int connect_plainly(const struct end *end) {
    union endpoint endpoints[MAX_ENDPOINTS];
    address_endpoints(&end->address, endpoints);
    int link = socket(AF_INET, SOCK_STREAM, 0);
    cr_assert_eq(connect(link, &endpoints[0].any, sizeof endpoints[0].v4), 0);
    return link;
}

static int dial_driver(struct secret with, uint32_t incarnation) {
    struct credentials credentials = {with, {9, incarnation}, 60 * SECOND};
    return dial(&(struct dial){.credentials = &credentials, .address = driver.address},
                &(struct error){0});
}

static void await_close(int link) {
    for (char byte; recv(link, &byte, 1, 0) > 0;) {
    }
    close(link);
}

static void nothing_was_disturbed(void) {
    cr_assert_eq(pages_in_use(), 0);
    cr_assert_eq(sem_trywait(&driver.arrived), -1);
    exchange_works(&first, &driver);
    tear_down();
}

Test(transport, drops_callers_without_the_secret) {
    cr_assert_lt(dial_driver((struct secret){{1, 3}}, 1), 0);
    int link = connect_plainly(&driver);
    send_exactly(link, pattern, MIB);
    await_close(link);

    link = connect_plainly(&driver);
    struct challenge challenge;
    cr_assert(send_exactly(link, pattern, sizeof(struct nonce)));
    cr_assert(receive_exactly(link, &challenge, sizeof challenge));
    struct response echo = {first.credentials.self, challenge.proof};
    send_exactly(link, &echo, sizeof echo);
    socket_send_message(link, &(struct message){.kind = MSG_STOP});
    await_close(link);
    cr_assert_eq(sem_trywait(&driver.closed), -1);
    nothing_was_disturbed();
}

Test(transport, drops_a_peer_that_sends_garbage_or_an_absurd_length) {
    struct message heads[] = {wire_head(&(struct message){.kind = MSG_KINDS}, 0),
                              wire_head(&(struct message){.kind = MSG_TASK_ROWS}, SIZE_MAX - 7)};
    for (uint32_t i = 0; i < COUNT_OF(heads); i++) {
        int link = dial_driver(secret, i + 1);
        cr_assert(send_exactly(link, &heads[i], sizeof *heads));
        await_close(link);
        await(&driver.closed, 1);
        cr_assert_str_eq(driver.reason, "9: it sent a malformed message");
    }
    nothing_was_disturbed();
}

Test(transport, many_silent_connections_do_not_keep_a_peer_out) {
    for (int i = 0; i < MAX_PENDING_CONNECTIONS + 20; i++) connect_plainly(&second);
    exchange_works(&first, &second);
    tear_down();
}

/* The kernel probes a full window at growing intervals; the reader's host answers each probe. */
Test(transport, a_reader_that_pauses_is_not_silent) {
    struct listener listener;
    cr_assert(listener_open(&listener, LOOPBACK, &(struct error){0}));
    int link = connect_plainly(&(struct end){.address = listener.address});
    socket_tune(link, 200 * MILLISECOND);
    while (send(link, pattern, MIB, MSG_DONTWAIT) > 0) {
    }
    for (int look = 0; look < 150; look++) {
        cr_assert_not(await_readable(link, clock_now() + 10 * MILLISECOND));
        cr_assert_not(socket_is_silent(link, 200 * MILLISECOND));
    }
    tear_down();
}

Test(authentication, a_proof_holds_for_one_secret_connection_and_role) {
    struct secret key = secret_new();
    struct secret other_key = secret_new();
    struct transcript transcript = {nonce_new(), nonce_new(), DRIVER};
    struct peer caller = {1, 1};
    struct proof proof = caller_proof(&key, &transcript, caller);
    cr_assert(proof_equal(proof, caller_proof(&key, &transcript, caller)));
    cr_assert_not(proof_equal(proof, caller_proof(&other_key, &transcript, caller)));
    cr_assert_not(proof_equal(proof, caller_proof(&key, &transcript, (struct peer){1, 2})));
    cr_assert_not(proof_equal(proof, listener_proof(&key, &transcript)));
    for (size_t byte = 0; byte < sizeof transcript; byte++) {
        struct transcript changed = transcript;
        ((char *)&changed)[byte] ^= 1;
        cr_assert_not(proof_equal(proof, caller_proof(&key, &changed, caller)));
    }
}
