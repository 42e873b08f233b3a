/* The command line of rdd run. The command checks it and then becomes the program, whose rdd_start
 * reads it again and starts the launchers. Main thread. */
#ifndef RUNTIME_LAUNCH_RUN_REQUEST_H
#define RUNTIME_LAUNCH_RUN_REQUEST_H

#include "runtime/base/array.h"
#include "runtime/base/error.h"

typedef ARRAY(const char *) word_array;

/* Everything points into the words that were parsed. */
struct run_request {
    word_array options;   /* for mpirun, without -n and -x */
    word_array variables; /* from -x: NAME or NAME=VALUE */
    const char *ranks;    /* from -n; NULL if it was not given */
    bool binds;           /* an option says how to bind ranks to cores */
    bool places;          /* an option says which hosts get ranks */
    bool needs_mpirun;    /* an option would mean nothing to srun */
    char *const *program; /* and its arguments; ends with NULL */
};

/* `words` are those after "rdd run", and end with NULL. Finish the request either way. */
bool run_request_parse(struct run_request *request, char *const *words, struct error *error);
void run_request_fini(struct run_request *request);

/* Leaves the words in the environment, for the program that this process is about to execute. */
bool run_request_pass_on(char *const *words, struct error *error);
/* The words again, from the value of RUN_VARIABLE. They are one allocation, which the caller frees.
 */
char **run_request_receive(const char *encoded);

#endif
