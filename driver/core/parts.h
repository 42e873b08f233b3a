/* What the parts of the core ask of each other, file by file. Handlers only record what happened;
 * each step then ends with the `_advance` functions, which act on it. So nothing recurses, and no
 * stage or job is freed under a caller's feet. */
#ifndef DRIVER_CORE_PARTS_H
#define DRIVER_CORE_PARTS_H

#include "driver/core/state.h"

#define FORMATS(index) __attribute__((format(printf, index, (index) + 1)))

/* ---- outbox.c: this step's commands ---- */

void outbox_reset(struct core *core);
void outbox_command(struct core *core, struct command command);
void outbox_send(struct core *core, struct peer to, struct message message);
void outbox_reply(struct core *core, struct peer to, const struct message *call, struct reply reply,
                  const struct peer *peers);
void outbox_send_drop(struct core *core, struct peer to, struct block_id block);
void outbox_tell_supervisor(struct core *core, const struct member *member, struct message message);
/* For every executor, at the next outbox_flush_notices. Takes over the payload. */
void outbox_notice(struct core *core, struct message message, struct buffer payload);
void outbox_flush_notices(struct core *core);
/* Once an executor has answered a barrier, it has acted on all that was sent to it before, and all
 * that it sent before has arrived. `only` is NULL to ask every executor. */
uint64_t outbox_barrier(struct core *core, const struct member *only);
bool outbox_barrier_passed(const struct core *core, uint64_t barrier);
void outbox_note(struct core *core, struct note note);
/* Text that lasts until the next step. */
#define outbox_text(core, ...) arena_format(&(core)->out.arena, __VA_ARGS__)
const char *outbox_payload_text(struct core *core, rdd_bytes payload);
void outbox_warn(struct core *core, uint32_t executor, const char *text);
void outbox_fini(struct core *core);

/* A note that only the event log wants. Without a log, its fields are not even evaluated. */
#define LOG_NOTE(core, ...) \
    ((core)->config.logging ? outbox_note(core, (struct note){__VA_ARGS__}) : (void)0)

/* ---- lineage.c: the graph of nodes ---- */

struct dataset *lineage_find(const struct core *core, uint32_t id);
void lineage_define(struct core *core, const struct node *node, struct buffer encoded);
void lineage_release(struct core *core, uint32_t id);
/* Defines every node on a new executor. */
void lineage_send_all(struct core *core, struct peer to);
/* A walk visits each dataset once: begin it, then take datasets and add what follows each. */
moment lineage_walk_from(struct core *core, struct dataset *start);
struct dataset *lineage_walk_next(struct core *core);
void lineage_walk_parents(struct core *core, moment walk, const struct dataset *dataset);
/* The dataset and all that derive from it, parents first. The caller finishes the list. */
dataset_list lineage_descendants(struct core *core, struct dataset *dataset);
/* The largest stored block that a task for this partition would read, or NULL. Sets *recomputes if
 * it would compute some block that has been computed before. */
const struct block_entry *lineage_cached_input(struct core *core, struct block_id block,
                                               bool *recomputes);
void lineage_fini(struct core *core);

/* ---- directory.c: where blocks and map outputs are ---- */

/* NULL if the node is unknown or keeps no blocks. */
struct block_entry *directory_entry(const struct core *core, struct block_id block);
void directory_open(struct dataset *dataset);
void directory_close(struct dataset *dataset);
void directory_report(struct core *core, struct member *sender, const struct message *message);
void directory_note_access(struct core *core, uint32_t executor,
                           const struct node_metrics *metrics);
/* Forgets a block's copies, without telling their holders. */
void directory_forget_copies(struct core *core, struct dataset *dataset, uint32_t partition);
/* Drops the copies of `missing` that a task launched then could not read from `holder`. */
void directory_doubt(struct core *core, struct block_id missing, const struct member *holder,
                     moment launched);
/* Forgets all that an executor holds, and counts it in note->held. A live one is told to drop it.
 */
void directory_evacuate(struct core *core, const struct member *member, struct note *note);
void directory_locate_block(struct core *core, struct peer caller, const struct message *call);
void directory_locate_maps(struct core *core, struct peer caller, const struct message *call);
/* Whether the holders of all announced replicas have reported them. */
bool directory_promises_kept(struct core *core);
/* No more reports will come for it. */
void directory_break_promise(struct core *core, struct promise promise);

/* ---- placement.c and repair.c: where replicas go ---- */

enum { SPARE_CANDIDATES = 8, MAX_CANDIDATES = RDD_MAX_COPIES + SPARE_CANDIDATES };

struct candidates {
    struct peer peers[MAX_CANDIDATES];
    uint32_t count;
};

/* Workers that could take a copy of a block that `holders` have, best first. The search begins at
 * *cursor and moves it on, so that copies are spread evenly. */
struct candidates placement_choose(const struct core *core, const struct candidates *holders,
                                   uint32_t wanted, uint32_t *cursor);
struct candidates placement_holders(const struct core *core, const struct block_entry *entry);
bool placement_includes(const struct candidates *list, struct peer peer);
uint32_t placement_count_hosts(const struct core *core, const struct candidates *list);
void placement_answer(struct core *core, struct member *caller, const struct message *call);

void repair_request(struct core *core, struct block_id block);
void repair_ended(struct core *core, const struct member *target, const struct repair *repair);
void repair_workers_changed(struct core *core);
/* Tries again those that found no target, since there may be one now. */
void repair_reconsider(struct core *core);
void repair_advance(struct core *core);

/* ---- digests.c and purge.c: never mixing two runs ---- */

/* Records or checks the version in a report. False if the sender's copy must not be used. */
bool digests_admit(struct core *core, struct dataset *dataset, const struct member *sender,
                   const struct message *report);
/* For a block that was computed while its RDD was being unpersisted. It gets no version, but the
 * action that wanted it is owed its updates. */
void digests_count_late(struct core *core, struct dataset *dataset, const struct message *report);
void digests_forget(struct block_entry *entry);
/* A task of the stage may have acted on the world by now. */
void digests_note_effects(struct core *core, const struct stage *stage);
/* Its records may now differ: drops its and its descendants' blocks, outputs and versions. */
void digests_invalidate(struct core *core, struct dataset *source);

/* Removes a block from every executor, whether or not the directory knows of the copy, once every
 * task and repair that could still write it has ended. */
void purge_block(struct core *core, struct dataset *dataset, uint32_t partition);
static inline bool purge_is_active(const struct core *core) { return core->purge.nodes.count > 0; }
/* Waiting for abandoned attempts and repairs to end, before it sends the drops. */
static inline bool purge_is_draining(const struct core *core) {
    return purge_is_active(core) && !core->purge.barrier;
}
void purge_advance(struct core *core);

/* ---- accumulators.c ---- */

/* A malloc'd copy of the updates in a payload. */
struct update_list accumulators_parse(rdd_bytes payload);
/* `sign` is 1, or -1 to take them back. */
void accumulators_add(struct core *core, struct update_list updates, int sign);
void accumulators_fini(struct core *core);

/* ---- jobs.c ---- */

void jobs_submit(struct core *core, struct submission *submission);
void jobs_fail_all(struct core *core, const char *reason);
/* Counts rows that arrived for the job against its limit. */
void jobs_count_rows(struct core *core, struct job *job, size_t bytes);
/* Takes over `rows`. */
void jobs_keep_result(const struct slot *slot, struct buffer *rows, rdd_bytes updates);
void jobs_discard_result(const struct slot *slot);
/* For a job whose tasks are all done: whether it may return. */
bool jobs_may_end(struct core *core, struct job *job);
/* `failure` is NULL for success. Frees the job. */
void jobs_end(struct core *core, struct job *job, const char *failure);
void jobs_advance(struct core *core);

/* ---- stages.c ---- */

struct stage *stages_new_result(struct core *core, struct job *job, struct dataset *dataset);
/* NULL if the stage has ended. */
struct slot *stages_find_slot(const struct core *core, struct slot_name name);
/* Has stages_advance look at it. */
void stages_touch(struct core *core, struct stage *stage);
void stages_fail(struct core *core, struct stage *stage, const char *format, ...) FORMATS(3);
/* Makes the stage wait for a shuffle's missing map outputs. */
void stages_require(struct core *core, struct stage *stage, struct dataset *shuffle);
/* After blocks were lost: every stage checks again what it must wait for. */
void stages_review_all(struct core *core);
/* Frees it at once, so it is only for a shuffle that is being released. */
void stages_end(struct core *core, struct stage *stage);
void stages_finish_slot(struct core *core, struct slot *slot);
/* Has a slot that is running, held or done run again. */
void stages_reopen_slot(struct core *core, struct slot *slot);
/* The same, counted against MAX_SETBACKS. */
void stages_set_back(struct core *core, struct slot *slot, const char *reason);
void stages_count_setback(struct core *core, struct slot *slot, const char *reason);
void stages_advance(struct core *core);

/* ---- scheduler.c: which task runs where, and when ---- */

void scheduler_init(struct core *core);
/* Queues every waiting slot of a stage that has become ready, or takes them all back. */
void scheduler_add_stage(struct core *core, struct stage *stage);
void scheduler_remove_stage(struct core *core, struct stage *stage);
/* Queues a slot ahead of the others, so that a job that must fail does so soon. */
void scheduler_retry(struct core *core, struct slot *slot);
/* Keeps a stage's tasks off an executor. False if that leaves them no other. */
bool scheduler_shun(struct core *core, struct stage *stage, uint32_t executor);
/* Its number of attempts changed. */
void scheduler_touch(struct core *core, struct member *member);
void scheduler_workers_changed(struct core *core);
void scheduler_tick(struct core *core);
void scheduler_advance(struct core *core);

/* ---- attempts.c: tasks on executors ---- */

void attempts_launch(struct core *core, struct slot *slot, struct member *member);
/* Cancels it, and leaves its slot waiting. It occupies its thread until it ends. */
void attempts_abandon(struct core *core, struct attempt *attempt);
void attempts_receive_rows(struct core *core, const struct member *sender,
                           const struct message *message);
void attempts_receive_end(struct core *core, const struct member *sender,
                          const struct message *message);
/* Ends a lost executor's attempts, and lists them in the inquest, if there is one. */
void attempts_lose_all(struct core *core, struct member *member, struct inquest *inquest);
/* Restarts executors whose abandoned attempts are stuck in others' way. */
void attempts_tick(struct core *core);
void attempts_fini(struct core *core);

/* ---- membership.c, blame.c and links.c: the executors ---- */

enum loss_cause { LOSS_UNEXPLAINED, LOSS_INTENDED };

void membership_init(struct core *core);
/* NULL unless that very incarnation is up. */
struct member *membership_find(const struct core *core, struct peer peer);
void membership_heard(struct core *core, struct member *member);
void membership_hello(struct core *core, struct peer from, const struct message *message);
void membership_died(struct core *core, struct peer from, const struct message *message);
void membership_closed(struct core *core, struct peer peer, const char *reason);
void membership_lose(struct core *core, struct member *member, enum loss_cause cause,
                     const char *reason);
void membership_retire(struct core *core, struct member *member, const char *reason);
/* After any change of a member's state or bench. */
void membership_changed(struct core *core);
/* True, with the reason, if no executor is up or on its way. */
bool membership_is_hopeless(const struct core *core, struct error *error);
void membership_tick(struct core *core);
void membership_stop(struct core *core);
void membership_fini(struct core *core);

struct inquest *blame_open(struct core *core, struct peer peer);
/* Closes the inquest into that incarnation, if it is open. `died` is NULL if no account came. */
void blame_close(struct core *core, struct peer peer, const struct died *died, const char *reason);
/* Closes inquests that are overdue, or whose supervisor is gone. */
void blame_expire(struct core *core);
/* A death with no culprit. */
void blame_strike(struct core *core, struct member *member, uint32_t strikes, const char *reason);
/* A job succeeded, so executors that have been working are sound. */
void blame_pardon(struct core *core);
/* Runs a slot again, or holds it if open inquests could use up its attempts. */
void blame_retry(struct core *core, struct slot *slot);
/* A failure that is the task's own. `culprit` is the node whose function was running, or 0. */
void blame_task(struct core *core, struct slot *slot, uint32_t culprit, const char *reason);

/* Holds the slot until it is known whether `holder` lives. */
void links_complain(struct core *core, struct slot *slot, const struct attempt *attempt,
                    const struct member *holder);
void links_tick(struct core *core);
void links_advance(struct core *core);

#endif
