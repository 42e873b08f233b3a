/* What the driver tells the processes that will run its executors. These structs hold no pointers,
 * so they travel as they lie in memory. Any thread. */
#ifndef RUNTIME_LAUNCH_BOOTSTRAP_H
#define RUNTIME_LAUNCH_BOOTSTRAP_H

#include "runtime/launch/host.h"
#include "runtime/net/dial.h"

/* Enough to reach the driver's registrar (registrar.h) and to authenticate there. */
struct contact {
    struct host driver_host;
    struct secret secret;
    uint64_t link_timeout;
    struct address registrar;
    struct address registrar_nearby; /* for callers on the driver's own host */
};

/* The bootstrap configuration, which is the same for every executor of a job. */
struct bootstrap {
    struct contact contact;
    struct settings settings; /* `executors` is the number that the job starts with */
    struct address driver;    /* of its transport */
    bool one_host;            /* so every process listens on loopback only */
};

/* Loads the settings and makes the secret. The addresses are left to the caller. */
bool bootstrap_init(struct bootstrap *bootstrap, struct error *error);

/* Where the job's processes listen, for listener_open. */
const char *bootstrap_interface(const struct bootstrap *bootstrap);

/* One executor's part in the job. */
struct assignment {
    struct bootstrap bootstrap;
    uint32_t executor;
    struct neighbours neighbours;
};

/* Leaves no padding undefined, since the struct is sent whole. */
void assignment_init(struct assignment *assignment, const struct bootstrap *bootstrap,
                     uint32_t executor, struct neighbours neighbours);

struct credentials contact_credentials(const struct contact *contact, struct peer self);
/* Connects to one of the driver's ports. Returns a blocking socket, or -1 with an error that says
 * what to change. */
int contact_dial(const struct contact *contact, struct dial request, struct peer self,
                 struct error *error);

#endif
