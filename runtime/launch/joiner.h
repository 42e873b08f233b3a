/* How rdd run and rdd join tell a program that it is to run an executor of a job that exists. */
#ifndef RUNTIME_LAUNCH_JOINER_H
#define RUNTIME_LAUNCH_JOINER_H

#include "runtime/launch/bootstrap.h"

/* This travels in JOIN_VARIABLE. It holds the secret, and only a process's owner can read its
 * environment. */
struct join_options {
    struct contact contact;
    uint32_t launcher;          /* as in struct registration */
    uint32_t slots;             /* as in struct executor_setup */
    uint32_t first_rank_leaves; /* it only stands for the driver, unless it is alone */
    uint32_t detach;            /* let the launcher end once the job has started */
};

/* "NAME=VALUE", for the environment. The caller frees it. */
char *join_options_variable(const struct join_options *options);

#endif
