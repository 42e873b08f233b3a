#include "runtime/launch/bootstrap.h"

#include "runtime/base/alloc.h"
#include "runtime/base/clock.h"
#include "runtime/net/sockets.h"

#include <string.h>

/* TCP itself waits a second before it repeats a lost first packet. */
#define SHORTEST_LINK_TIMEOUT (2 * SECOND)

bool bootstrap_init(struct bootstrap *bootstrap, struct error *error) {
    memset(bootstrap, 0, sizeof *bootstrap);
    if (!settings_load(&bootstrap->settings, error)) return false;
    struct contact *contact = &bootstrap->contact;
    host_describe(&contact->driver_host);
    contact->secret = secret_new();
    contact->link_timeout = MAX(bootstrap->settings.heartbeat_timeout, SHORTEST_LINK_TIMEOUT);
    return true;
}

const char *bootstrap_interface(const struct bootstrap *bootstrap) {
    return bootstrap->one_host ? LOOPBACK : bootstrap->settings.interface;
}

void assignment_init(struct assignment *assignment, const struct bootstrap *bootstrap,
                     uint32_t executor, struct neighbours neighbours) {
    memset(assignment, 0, sizeof *assignment);
    memcpy(&assignment->bootstrap, bootstrap, sizeof *bootstrap);
    assignment->executor = executor;
    assignment->neighbours = neighbours;
}

struct credentials contact_credentials(const struct contact *contact, struct peer self) {
    return (struct credentials){contact->secret, self, contact->link_timeout};
}

int contact_dial(const struct contact *contact, struct dial request, struct peer self,
                 struct error *error) {
    struct credentials credentials = contact_credentials(contact, self);
    request.credentials = &credentials;
    request.peer = DRIVER;
    int socket = dial(&request, error);
    if (socket < 0)
        error_set(error,
                  "the driver on %s is out of reach: %s; let the hosts reach each other's TCP "
                  "ports, or choose a network with RDD_INTERFACE",
                  contact->driver_host.name, error->message);
    return socket;
}
