/* Makes sure that a missing persisted partition is computed once, however many tasks want it.
 *
 * A task that has no local copy calls MSG_LOCATE_BLOCK. If other executors hold the block, the
 * reply lists them. If not, the first task to ask gets an empty reply and a claim on the block, and
 * the replies to later tasks wait until the claim ends. So a claim costs no message of its own. It
 * ends when the block is reported, or when its task ends, is cancelled or is lost. The calls that
 * waited are then handled as if they had just arrived.
 *
 * A task computes the block without waiting in four cases: its executor is slow, so that no other
 * task should come to wait for it; the block did not fit the last time, so there would be nothing
 * to read; the claim belongs to another attempt at the same task, which this one is meant to
 * overtake; or waiting would close a cycle of tasks that wait for each other. */
#ifndef DRIVER_CORE_BLOCKS_CLAIMS_H
#define DRIVER_CORE_BLOCKS_CLAIMS_H

#include "driver/core/state.h"

struct claims *claims_new(void);
void claims_free(struct claims *claims);

/* Answers MSG_LOCATE_BLOCK, now or later. */
void claims_locate_block(struct core *core, struct peer caller, const struct message *call);
/* Call this after the directory has taken the report. */
void claims_receive_report(struct core *core, struct peer sender,
                           const struct block_report *report);
/* The attempt has ended or is cancelled, so it gives up its claims and stops waiting. */
void claims_drop_attempt(struct core *core, uint64_t attempt);
void claims_advance(struct core *core);

#endif
