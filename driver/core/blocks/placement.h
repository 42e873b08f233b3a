/* Chooses the executors that get a block's replicas. Each executor sends its replicas to the others
 * in turn, and to another host whenever there is one, so that losing a host loses one copy. */
#ifndef DRIVER_CORE_BLOCKS_PLACEMENT_H
#define DRIVER_CORE_BLOCKS_PLACEMENT_H

#include "driver/core/blocks/directory.h"

/* An executor may refuse a copy for lack of room, so more are listed than are needed. */
enum { SPARE_CANDIDATES = 8, MAX_CANDIDATES = RDD_MAX_COPIES + SPARE_CANDIDATES };

struct candidates {
    struct peer peers[MAX_CANDIDATES];
    uint32_t count;
};

struct placement *placement_new(void);
void placement_free(struct placement *placement);
void placement_add_executor(struct core *core, const struct executor_state *executor);

/* The usable executors that could take a copy of a block that `holders` have, best first. The
 * search begins at *cursor and moves it on, so that copies are spread evenly. */
struct candidates placement_choose(const struct core *core, const struct candidates *holders,
                                   uint32_t wanted, uint32_t *cursor);
/* The executors that hold the block. `entry` may be NULL. */
struct candidates placement_holders(const struct core *core, const struct block_entry *entry);
/* The same, less those whose copies are being moved away. */
struct candidates placement_staying_holders(const struct core *core,
                                            const struct block_entry *entry);
bool placement_includes(const struct candidates *list, struct peer peer);
uint32_t placement_count_hosts(const struct core *core, const struct candidates *list);
/* Answers MSG_PLACE_BLOCK, from an executor that is computing a block of a replicated level. */
void placement_answer(struct core *core, const struct executor_state *caller,
                      const struct message *call);

#endif
