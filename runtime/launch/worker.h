/* A process that is not the driver: from its briefing, to serving as an executor or supervising
 * one. Main thread. */
#ifndef RUNTIME_LAUNCH_WORKER_H
#define RUNTIME_LAUNCH_WORKER_H

#include "runtime/launch/crash.h"
#include "runtime/launch/host.h"
#include "runtime/launch/launch.h"
#include "runtime/launch/output.h"
#include "runtime/launch/scratch.h"
#include "runtime/net/tcp.h"

/* Where the driver listens. */
struct entrance {
    struct address job;
    struct address reception; /* see reception.h */
};

/* What the driver tells every worker. Flat, so that it can travel. */
struct briefing {
    struct settings settings;
    struct secret secret;
    struct host driver_host;
    bool detach;            /* ranks leave mpirun behind */
    struct entrance nearby; /* if the whole job is on its host */
    struct entrance afar;   /* if not */
};

/* Loads the settings and makes the secret. The addresses are left to the caller. */
bool briefing_init(struct briefing *briefing, struct error *error);
struct credentials briefing_credentials(const struct briefing *briefing, struct peer self);

struct worker {
    struct briefing briefing;
    uint32_t executor;
    bool one_host;
    struct host host;
    struct scratch scratch;
    executor_entry *serve;
    int lifeline; /* a socket whose end tells the driver that this process ended, or -1 */
};

/* Sets that error, and returns false. */
bool different_builds(const char *host, const char *other_host, struct error *error);
/* Checks the build, takes a share of the host, and makes the scratch folder. */
bool worker_prepare(struct worker *worker, struct neighbours neighbours, struct error *error);
const struct entrance *worker_entrance(const struct worker *worker);
/* Connects to the driver, at its reception if `trial`. Returns a socket, or -1. */
int worker_call_driver(const struct worker *worker, struct peer as, bool trial,
                       struct error *error);
/* Ends the process without the program's exit handlers, which belong to the driver. */
_Noreturn void worker_exit(struct worker *worker, int status);

/* What an executor leaves behind, in memory that it shares with its supervisor. */
struct remains {
    bool returned; /* it finished serving, instead of dying */
    struct crash_report crash;
    struct output_stream streams[2];
};

struct remains *remains_new(void);
void remains_free(struct remains *remains);
/* How the executor ended, as "was killed by SIGSEGV (Segmentation fault)". */
void remains_describe(const struct remains *remains, int wait_status, struct error *description);

/* That incarnation's own scratch folder, to free. */
char *worker_folder(const struct worker *worker, uint32_t incarnation);

struct incarnation {
    uint32_t number;
    struct transport *transport;
    struct remains *remains;
    void (*exit_reason)(void); /* see crash_watch */
};

/* Turns this process into the executor, and returns its exit status. */
int worker_serve(const struct worker *worker, const struct incarnation *incarnation);

/* Runs one executor after another, until the driver has no more use for them. */
_Noreturn void supervise(struct worker *worker);

#endif
