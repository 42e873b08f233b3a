#include "runtime/launch/registrar.h"

#include "runtime/base/system.h"
#include "runtime/net/server.h"
#include "runtime/net/sockets.h"

#include <sys/eventfd.h>
#include <unistd.h>

struct registrar {
    const struct bootstrap *bootstrap;
    struct socket_server *server;
    int arrived; /* an eventfd, readable once `waiting` has grown */

    pthread_mutex_t lock; /* for the rest */
    applicant_array waiting;
    uint32_t next_id; /* 0 until joiners are admitted */
};

void assignment_send(int socket, const struct assignment *assignment) {
    if (send_exactly(socket, &(struct error){0}, sizeof(struct error)))
        send_exactly(socket, assignment, sizeof *assignment);
}

/* A joiner that cannot run its executor tells its own user, so its last word is not awaited. */
static void answer_joiner(struct registrar *registrar, const struct applicant *joiner) {
    const struct bootstrap *bootstrap = registrar->bootstrap;
    struct error refusal = {0};
    if (joiner->registration.is_client ||
        host_check_build(&bootstrap->contact.driver_host, &joiner->registration.host, &refusal)) {
        struct assignment assignment;
        assignment_init(&assignment, bootstrap, registrar->next_id++, (struct neighbours){1, 1});
        assignment_send(joiner->socket, &assignment);
    } else {
        send_exactly(joiner->socket, &refusal, sizeof refusal);
    }
    close(joiner->socket);
}

static void on_caller(void *owner, int socket) {
    struct registrar *registrar = owner;
    struct applicant applicant = {.socket = socket};
    if (!receive_exactly(socket, &applicant.registration, sizeof applicant.registration)) {
        close(socket);
        return;
    }
    pthread_mutex_lock(&registrar->lock);
    if (registrar->next_id)
        answer_joiner(registrar, &applicant);
    else
        array_push(&registrar->waiting, applicant);
    pthread_mutex_unlock(&registrar->lock);
    eventfd_write(registrar->arrived, 1);
}

struct registrar *registrar_new(struct bootstrap *bootstrap, struct error *error) {
    struct listener listener;
    if (!listener_open(&listener, bootstrap->settings.interface, error)) return NULL;
    bootstrap->contact.registrar = listener.address;
    bootstrap->contact.registrar_nearby = listener.nearby;
    struct registrar *registrar = xcalloc(1, sizeof *registrar);
    registrar->bootstrap = bootstrap;
    registrar->arrived = wakeup_new();
    pthread_mutex_init(&registrar->lock, NULL);
    struct credentials credentials = contact_credentials(&bootstrap->contact, DRIVER);
    registrar->server = socket_server_new(&credentials, listener.socket, on_caller, registrar);
    return registrar;
}

void registrar_free(struct registrar *registrar) {
    if (!registrar) return;
    socket_server_free(registrar->server);
    array_each (applicant, &registrar->waiting) close(applicant->socket);
    array_fini(&registrar->waiting);
    close(registrar->arrived);
    pthread_mutex_destroy(&registrar->lock);
    free(registrar);
}

void registrar_take(struct registrar *registrar, applicant_array *applicants, uint64_t deadline) {
    eventfd_t ignored;
    if (await_readable(registrar->arrived, deadline)) eventfd_read(registrar->arrived, &ignored);
    pthread_mutex_lock(&registrar->lock);
    array_each (applicant, &registrar->waiting) array_push(applicants, *applicant);
    registrar->waiting.count = 0;
    pthread_mutex_unlock(&registrar->lock);
}

void registrar_admit_joiners(struct registrar *registrar) {
    pthread_mutex_lock(&registrar->lock);
    registrar->next_id = registrar->bootstrap->settings.executors + 1;
    array_each (applicant, &registrar->waiting) answer_joiner(registrar, applicant);
    registrar->waiting.count = 0;
    pthread_mutex_unlock(&registrar->lock);
}

/* ---- The caller's side ---- */

int registrar_dial(const struct contact *contact, const struct host *own, struct error *error) {
    bool nearby = host_equal(own, &contact->driver_host);
    struct dial request = {.address = nearby ? contact->registrar_nearby : contact->registrar};
    return contact_dial(contact, request, (struct peer){0, 1}, error);
}

bool assignment_receive(int socket, struct assignment *assignment, struct error *error) {
    bool answered = receive_exactly(socket, error, sizeof *error);
    if (answered && error_is_set(error)) return false;
    return (answered && receive_exactly(socket, assignment, sizeof *assignment)) ||
           fail(error, "the driver ended before the job started");
}

int registrar_apply(const struct contact *contact, const struct registration *registration,
                    struct assignment *assignment, struct error *error) {
    int socket = registrar_dial(contact, &registration->host, error);
    if (socket < 0) return -1;
    send_exactly(socket, registration, sizeof *registration);
    if (assignment_receive(socket, assignment, error)) return socket;
    close(socket);
    return -1;
}
