/* The driver's end of the trial calls by which start-up learns that every host can reach it. It has
 * a port and a transport of its own, for the length of the handshake. Main thread. */
#ifndef RUNTIME_LAUNCH_RECEPTION_H
#define RUNTIME_LAUNCH_RECEPTION_H

#include "runtime/launch/worker.h"

struct reception {
    struct receiver receiver;
    struct transport *transport;
    struct listener job;
    int announced; /* turns readable after reception_announce */
    atomic_uint executor_count;
};

/* Listens on `interface` for the job and for trials, and fills in `entrance`. */
bool reception_open(struct reception *reception, const struct briefing *briefing,
                    const char *interface, struct entrance *entrance, struct error *error);
/* Leaves `job` open. A zeroed reception is closed already. */
void reception_close(struct reception *reception);

/* These are for the other end. */
bool reception_try(const struct worker *worker, struct error *error);
/* Tells a driver that is no rank that the job is ready. */
bool reception_announce(const struct worker *worker, uint32_t executor_count, struct error *error);

#endif
