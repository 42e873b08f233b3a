/* Actions that other actions are built on. Any thread. */
#ifndef DRIVER_API_ACTIONS_H
#define DRIVER_API_ACTIONS_H

#include "driver/api/handle.h"

/* rdd_aggregate, with `action` as its name in messages. */
bool aggregate_as(rdd *source, const char *action, rdd_ref total, rdd_fn add, rdd_fn merge);

#endif
