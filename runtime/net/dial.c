#include "runtime/net/dial.h"

#include "runtime/base/alloc.h"
#include "runtime/base/clock.h"
#include "runtime/base/system.h"
#include "runtime/net/decoder.h"
#include "runtime/net/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* A connection to one of the peer's endpoints. */
struct attempt {
    struct pollfd *poll; /* waits for POLLOUT until connected; its descriptor is -1 once over */
    int failure;
    struct transcript transcript;
    struct challenge challenge;
    size_t received;
};

static void abandon(struct attempt *attempt, int failure) {
    if (attempt->poll->fd < 0) return;
    close(attempt->poll->fd);
    attempt->poll->fd = -1;
    attempt->failure = failure;
}

static void begin(struct attempt *attempt, const union endpoint *endpoint, uint64_t timeout) {
    int link = socket(endpoint->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    *attempt->poll = (struct pollfd){.fd = link, .events = POLLOUT};
    attempt->failure = errno;
    if (link < 0) return;
    socket_tune(link, timeout);
    if (connect(link, &endpoint->any, sizeof *endpoint) != 0 && errno != EINPROGRESS)
        abandon(attempt, errno);
}

/* Takes the handshake one step on. True once both ends have proved themselves. */
static bool advance(struct attempt *attempt, const struct credentials *credentials) {
    struct transcript *transcript = &attempt->transcript;
    int link = attempt->poll->fd;
    if (attempt->poll->events == POLLOUT) {
        attempt->poll->events = POLLIN;
        transcript->caller_nonce = nonce_new();
        if (!send_exactly(link, &transcript->caller_nonce, sizeof(struct nonce)))
            abandon(attempt, errno);
        return false;
    }
    size_t wanted = sizeof attempt->challenge - attempt->received;
    ssize_t got = recv(link, (char *)&attempt->challenge + attempt->received, wanted, 0);
    if (got == 0 || (got < 0 && errno != EAGAIN)) abandon(attempt, got ? errno : ECONNRESET);
    attempt->received += (size_t)MAX(got, 0);
    if (attempt->received < sizeof attempt->challenge) return false;
    transcript->listener_nonce = attempt->challenge.nonce;
    if (!proof_equal(attempt->challenge.proof, listener_proof(&credentials->secret, transcript))) {
        abandon(attempt, EKEYREJECTED);
        return false;
    }
    struct response response = {credentials->self,
                                caller_proof(&credentials->secret, transcript, credentials->self)};
    if (send_exactly(link, &response, sizeof response)) return true;
    abandon(attempt, errno);
    return false;
}

/* Abandons the attempts that have timed out, and returns whether any is left. */
static bool any_alive(const struct dial *request, struct attempt *attempts, size_t count,
                      uint64_t waited) {
    uint64_t timeout = request->credentials->timeout;
    bool alive = false;
    for (struct attempt *attempt = attempts; attempt < attempts + count; attempt++) {
        bool connected = attempt->poll->events == POLLIN;
        bool late =
            connected ? !request->waits_for_process && waited >= 3 * timeout : waited >= timeout;
        if (late || (waited && socket_is_silent(attempt->poll->fd, timeout)))
            abandon(attempt, ETIMEDOUT);
        alive |= attempt->poll->fd >= 0;
    }
    return alive;
}

/* `polls` has an entry for each attempt, and then one for the descriptor that cancels them all. */
static int first_to_authenticate(const struct dial *request, struct attempt *attempts,
                                 struct pollfd *polls, size_t count) {
    /* Counting idle seconds leaves out any time for which this process was itself stopped. */
    for (uint64_t waited = 0; any_alive(request, attempts, count, waited);) {
        if (!poll_until(polls, count + 1, clock_now() + SECOND)) waited += SECOND;
        if (polls[count].revents) break;
        for (size_t i = 0; i < count; i++) {
            if (!polls[i].revents || !advance(&attempts[i], request->credentials)) continue;
            int link = polls[i].fd;
            polls[i].fd = -1;
            fcntl(link, F_SETFL, 0);
            return link;
        }
    }
    return -1;
}

int dial(const struct dial *request, struct error *error) {
    union endpoint endpoints[MAX_ENDPOINTS];
    struct attempt attempts[MAX_ENDPOINTS];
    struct pollfd polls[MAX_ENDPOINTS + 1];
    size_t count = address_endpoints(&request->address, endpoints);
    for (size_t i = 0; i < count; i++) {
        attempts[i] = (struct attempt){.poll = &polls[i], .transcript.listener = request->peer};
        begin(&attempts[i], &endpoints[i], request->credentials->timeout);
    }
    polls[count] = (struct pollfd){.fd = request->cancel ? *request->cancel : -1, .events = POLLIN};
    int link = first_to_authenticate(request, attempts, polls, count);
    for (size_t i = 0; i < count; i++) abandon(&attempts[i], ECANCELED);
    if (link >= 0) return link;
    error_set(error, count ? "cannot connect to" : "its address is not known");
    for (size_t i = 0; i < count; i++) {
        int failure = attempts[i].failure;
        error_set(error, "%s%s %s (%s)", error->message, i ? " or" : "",
                  endpoint_name(&endpoints[i]).text,
                  failure == EKEYREJECTED ? "another program answered" : strerror(failure));
    }
    return -1;
}

bool socket_send_message(int socket, const struct message *message) {
    struct message head = wire_head(message, message->payload.size);
    return send_exactly(socket, &head, sizeof head) &&
           send_exactly(socket, message->payload.data, message->payload.size);
}

bool socket_receive_message(int socket, struct message *message, struct error *text) {
    *text = (struct error){0};
    return receive_exactly(socket, message, sizeof *message) &&
           message->payload.size < sizeof text->message &&
           receive_exactly(socket, text->message, message->payload.size);
}

void socket_close_gracefully(int socket, uint64_t deadline) {
    char ignored[256];
    shutdown(socket, SHUT_WR);
    while (await_readable(socket, deadline) && recv(socket, ignored, sizeof ignored, 0) > 0) {
    }
    close(socket);
}
