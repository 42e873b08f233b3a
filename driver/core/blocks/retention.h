/* Drops old shuffle output, and old AUTO blocks on disk, so that a loop that releases nothing does
 * not fill the disks. Whatever is dropped can be computed again from its lineage.
 *
 * An RDD is stale if it is superseded, or if no recent job has read it. It is superseded when some
 * path from it reaches a complete shuffle or a fully cached RDD, and every other path does too or
 * ends at an RDD that an action has finished with. Stale RDDs only serve recovery, or a program
 * that comes back to them. The newest are kept, up to twice the executors' memory budgets.
 *
 * A job's only executor takes every shuffle with it when it dies, so there a loop's old rounds
 * cannot serve recovery. Those inside a running action are dropped early, and the next rounds reuse
 * their pages. Rounds with actions of their own stay, since programs often gather those at the end.
 *
 * The input of a loop looks superseded after each round. So an RDD that several jobs have read is
 * not stale until it has gone unread for twice as long as ever before. */
#ifndef DRIVER_CORE_BLOCKS_RETENTION_H
#define DRIVER_CORE_BLOCKS_RETENTION_H

#include "driver/core/blocks/lineage.h"

struct retention *retention_new(void);
void retention_free(struct retention *retention);

/* A stage of the job will read the node's blocks or map outputs. */
void retention_note_read(struct rdd_state *state, uint64_t job);
/* Call this after the directory has taken the report. */
void retention_receive_report(struct core *core, const struct block_report *report);
void retention_advance(struct core *core);

#endif
