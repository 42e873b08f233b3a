/* Which executors are up: their arrival, loss, restart and retirement.
 *
 * An executor keeps its id for the whole job. Each process that serves under that id is one
 * incarnation of it, and a supervisor process on its host starts the next when one dies. An
 * executor is lost when its link closes, its supervisor reports its death, or it stays silent past
 * the heartbeat timeout. membership_lose then tells each of the other modules in turn.
 *
 * An executor may also join a running job, under an id that has not been used. It arrives as a
 * restarted one does, and then gets its share of the cached blocks (blocks/moves.h). */
#ifndef DRIVER_CORE_CLUSTER_MEMBERSHIP_H
#define DRIVER_CORE_CLUSTER_MEMBERSHIP_H

#include "driver/core/state.h"

enum executor_status {
    EXECUTOR_EXPECTED, /* it is starting or restarting */
    EXECUTOR_UP,
    EXECUTOR_OVERDUE, /* it may still arrive, but nobody waits for it */
    EXECUTOR_GONE     /* it will not come back */
};

/* Other modules only read this. What they track of an executor is in their own state. */
struct executor_state {
    struct peer peer; /* its id and its latest incarnation */
    enum executor_status status;
    struct hello hello;
    uint32_t host;     /* from 1, and equal for equal host names; 0 until it first arrives */
    bool supervised;   /* it has a supervisor that the driver can reach */
    bool excluded;     /* it gets no tasks or blocks for now; see exclusion.h */
    bool slow;         /* it gets no new tasks or blocks for now; see slowness.h */
    bool draining;     /* it is leaving the job; see draining.h */
    bool drained;      /* it has been told to stop, as the last step of that */
    bool evacuating;   /* its blocks are being moved away, because it is slow or draining */
    char *exit_reason; /* why it was last lost */
    uint64_t deadline; /* awake time by which it must be heard from, or must arrive */
};

typedef ARRAY(struct executor_state *) executor_list;

/* Whether it may be given new tasks and blocks. */
static inline bool executor_is_usable(const struct executor_state *executor) {
    return executor->status == EXECUTOR_UP && !executor->excluded && !executor->slow &&
           !executor->draining;
}

/* Its place in an array with an item for each executor. */
static inline uint32_t executor_index(const struct executor_state *executor) {
    return executor->peer.executor - 1;
}

struct membership *membership_new(void);
void membership_free(struct membership *membership);
/* Begins to wait for the executors that the job starts with. */
void membership_expect_initial(struct core *core);
/* Makes sure that there is an executor with that id, which came from the message of a joiner. */
void membership_add_joiner(struct core *core, uint32_t id);

/* NULL if there is no executor with that id. */
struct executor_state *membership_executor(const struct core *core, uint32_t id);
/* NULL unless that very incarnation is up. */
struct executor_state *membership_find(const struct core *core, struct peer peer);
/* The usable executors, in order of id. */
const executor_list *membership_usable(const struct core *core);
/* The number of hosts with an executor that is usable, or is restarting and will be. */
uint32_t membership_host_count(const struct core *core);
/* Whether some executor is starting or restarting. */
bool membership_expects_any(const struct core *core);
/* True, with the reason in `error`, if no executor is up or on its way. */
bool membership_none_left(const struct core *core, struct error *error);

/* Declares `each`, and visits every executor whatever its status. */
#define executors_each(each, core)                                         \
    for (struct executor_state *each = membership_executor(core, 1); each; \
         (each) = membership_executor(core, (each)->peer.executor + 1))

/* Any bytes from an executor count as a heartbeat. `executor` may be NULL. */
void membership_heard(struct core *core, struct executor_state *executor);
void membership_receive_hello(struct core *core, struct peer from, const struct message *message);
void membership_receive_death(struct core *core, struct peer from, const struct message *message);
void membership_link_closed(struct core *core, struct peer peer, const char *reason);

enum loss_cause {
    LOSS_UNEXPLAINED, /* a task or the executor is at fault, and failures.c finds out which */
    LOSS_INTENDED     /* the driver chose to end it */
};

/* Gives up an incarnation that is up. Its supervisor kills it and starts the next. */
void membership_lose(struct core *core, struct executor_state *executor, enum loss_cause cause,
                     const char *reason);
/* Ends an executor for good. */
void membership_retire(struct core *core, struct executor_state *executor, const char *reason);
void membership_exclude(struct core *core, struct executor_state *executor);
void membership_end_exclusions(struct core *core);
void membership_set_slow(struct core *core, struct executor_state *executor, bool slow);
void membership_begin_evacuation(struct executor_state *executor);
void membership_begin_drain(struct core *core, struct executor_state *executor);
/* Tells the executor to stop. Its loss, which follows, is then no fault. */
void membership_end_drain(struct core *core, struct executor_state *executor);
void membership_tick(struct core *core);
/* Fails every job, and tells every executor to end. */
void membership_stop(struct core *core);

#endif
