/* Sends a real SIGKILL to executors, on this host or another. The library is not told. */
#ifndef COMMON_KILLING_H
#define COMMON_KILLING_H

#include "options.h"

enum { MAX_VICTIMS = 256 };

struct victims {
    rdd_executor list[MAX_VICTIMS]; /* all on one host */
    uint32_t count;
    bool with_supervisors; /* so that nothing is left there to restart them */
};

/* A snapshot of the job's executors, for free(). */
rdd_executor *list_executors(rdd_context *context, uint32_t *count);
bool is_on_this_host(const rdd_executor *executor);
void kill_victims(const struct options *options, const struct victims *victims);
/* Waits until the driver has detected the loss, then briefly for any restart. */
void await_loss_and_restart(const struct options *options, const struct victims *victims);

#endif
