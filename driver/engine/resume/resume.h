/* RDD_RESUME: keeps a job's progress in a folder, so that running the same command continues it.
 *
 * The program runs again from the top. Each job and each stored RDD has a key, made from a
 * fingerprint of everything that its records depend on (driver/api/fingerprints.h). A job starts
 * with the results that the journal has under its key, so a finished one returns at once. A task
 * loads a block or map output that has a file under its RDD's key. Everything else is computed as
 * usual, so missing or damaged state costs only time.
 *
 * Any thread. Its lock is taken after the engine's. */
#ifndef DRIVER_ENGINE_RESUME_RESUME_H
#define DRIVER_ENGINE_RESUME_RESUME_H

#include "driver/engine/console.h"
#include "driver/engine/globals.h"

struct resume;

/* Fails only if another run holds the folder. Leaves `*opened` alone if RDD_RESUME is not set, or
 * after a warning that the folder is unusable. */
bool resume_open(const struct settings *settings, struct resume **opened, struct error *error);
/* After the executors have ended. Success empties the folder. */
void resume_close(struct resume *resume, bool succeeded);

/* ---- For the API ---- */

/* A hash of that version of the globals. One thread at a time. */
uint64_t resume_hash_globals(struct resume *resume, struct globals *globals, uint32_t version);
/* Another key for each call with the same fingerprint, in a sequence that each run repeats. */
uint64_t resume_next_key(struct resume *resume, uint64_t fingerprint);
/* See outputs_track. The result belongs in the node. */
struct node_resume resume_track(struct resume *resume, const struct node *node, uint64_t key,
                                bool is_new);

/* A choice is a value that differs by chance or with timing, and that a later run must repeat. */
bool resume_recall(const struct resume *resume, uint64_t key, uint64_t *choice);
/* Whether an earlier run made that choice, under any key. */
bool resume_was_chosen(const struct resume *resume, uint64_t choice);
void resume_remember(struct resume *resume, uint64_t key, uint64_t choice);
/* Waits until everything so far is on the disk. */
void resume_sync(struct resume *resume);

/* ---- For the engine, under its lock ---- */

/* What the first run had, and this one must use for the same bits. Zeros if this is the first. */
struct capacity resume_capacity(const struct resume *resume);

struct resume_links {
    const struct core *core;
    struct transport *transport;
    struct console *console;
    uint32_t executors;
};

/* Once the executors have arrived, and before any other call below or for the API. */
void resume_begin(struct resume *resume, struct resume_links links);
/* Gives the submission what earlier runs finished of it. False if the job must not run. */
bool resume_job_begins(struct resume *resume, struct submission *submission);
void resume_task_finished(struct resume *resume, const struct task_result *result);
/* May turn a success into a failure. Returns false if the process is about to end, in which case
 * the program must not see the outcome. */
bool resume_job_ended(struct resume *resume, struct submission *submission);
/* Sees each message before the core does. Returns false if the running jobs must be cancelled. */
bool resume_receive(struct resume *resume, struct peer from, struct message *message);
void resume_node_released(struct resume *resume, uint32_t node);
void resume_peer_lost(struct resume *resume, struct peer peer);
/* Ends the process, if SIGTERM came and what could be written has been. Until then it
 * returns false, and the core must get no tick, so that no executor is drained while it writes. */
bool resume_tick(struct resume *resume);

#endif
