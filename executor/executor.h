/* An executor process: its task threads, its copy of the plan and its blocks. */
#ifndef EXECUTOR_EXECUTOR_H
#define EXECUTOR_EXECUTOR_H

#include "runtime/launch/launch.h"

struct executor {
    const struct settings *settings;
    struct peer self;
    struct transport *transport;
    uint64_t working_memory; /* see struct welcome */
    struct definitions *definitions;
    struct block_service *blocks;
    struct executor_globals *globals;
};

executor_entry executor_serve;

/* Sends MSG_WARNING. Any thread. */
void executor_warn(struct executor *executor, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
