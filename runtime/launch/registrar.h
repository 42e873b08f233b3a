/* The driver's registrar: a port of its own, where a process that knows the job's secret asks to
 * run an executor. `rdd run` starts its executors this way, and `rdd join` adds one later.
 *
 *   caller:    struct registration
 *   registrar: struct error, which is set if it refuses; otherwise followed by struct assignment
 *   caller:    struct error, which is set if it cannot run the executor
 *
 * The layouts of the registration and the error must not change, so that a different build can be
 * told that it is one. A caller that closes without registering has only probed whether the driver
 * is in reach. Connections are accepted on a thread of the registrar's own; the functions here are
 * for the main thread. */
#ifndef RUNTIME_LAUNCH_REGISTRAR_H
#define RUNTIME_LAUNCH_REGISTRAR_H

#include "runtime/base/array.h"
#include "runtime/launch/bootstrap.h"

struct registration {
    struct host host;
    uint32_t launcher;  /* which of rdd run's launchers started it, from 1; 0 if none did */
    uint32_t rank;      /* under that launcher */
    uint32_t expected;  /* how many of that launcher's processes will register */
    uint32_t is_client; /* it runs no executor, and only needs an id to talk to the driver under */
};

/* A caller that has registered and waits for an answer. */
struct applicant {
    struct registration registration;
    int socket; /* blocking, with a time limit on reads */
};

typedef ARRAY(struct applicant) applicant_array;

/* Listens on the settings' interface, and puts its addresses in the bootstrap's contact. It reads
 * the bootstrap until it is freed. NULL on failure. */
struct registrar *registrar_new(struct bootstrap *bootstrap, struct error *error);
/* Does nothing with NULL. */
void registrar_free(struct registrar *registrar);
/* Appends the callers that have registered since the last call. If there is none, it waits for one
 * until the deadline. */
void registrar_take(struct registrar *registrar, applicant_array *applicants, uint64_t deadline);
/* Call this once the job has started. From then on the registrar answers callers itself, giving
 * them the ids that follow the first executors'. */
void registrar_admit_joiners(struct registrar *registrar);

/* The registrar's answer, which a job on one host also sends over a socket pair. */
void assignment_send(int socket, const struct assignment *assignment);

/* ---- The caller's side ---- */

/* Returns a socket, or -1. */
int registrar_dial(const struct contact *contact, const struct host *own, struct error *error);
/* False if the caller was refused, or the driver has gone. */
bool assignment_receive(int socket, struct assignment *assignment, struct error *error);
/* Dials, registers and waits for the assignment. Returns the socket, or -1. */
int registrar_apply(const struct contact *contact, const struct registration *registration,
                    struct assignment *assignment, struct error *error);

#endif
