/* How rdd run hands a program the mpirun command that will start its executors. */
#ifndef RUNTIME_LAUNCH_REMOTE_H
#define RUNTIME_LAUNCH_REMOTE_H

#include <stdbool.h>

/* Leaves the command in the environment, for rdd_start in the program that this process execs.
 * `command` ends with NULL. False if it is too long to pass on. */
bool remote_request(const char *const *command);

#endif
