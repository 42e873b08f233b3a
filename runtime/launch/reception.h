/* The driver's end of the trial calls by which start-up learns that every host can reach it. It
 * runs a transport of its own on the listener, until the job's transport takes over. Main thread.
 */
#ifndef LAUNCH_RECEPTION_H
#define LAUNCH_RECEPTION_H

#include "launch/worker.h"

struct reception {
    struct receiver receiver;
    struct transport *transport;
    int announced; /* turns readable after reception_announce */
    atomic_uint executor_count;
};

void reception_open(struct reception *reception, const struct briefing *briefing,
                    const struct listener *listener);
void reception_close(struct reception *reception);

/* These are for the other end. */
bool reception_try(const struct worker *worker, struct error *error);
/* Tells a driver that is no rank that the job is ready. */
bool reception_announce(const struct worker *worker, uint32_t executor_count, struct error *error);

#endif
