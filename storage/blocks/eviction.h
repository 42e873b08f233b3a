/* Who gives up memory for whom. Runs on the thread that needs the room, which holds no lock, and
 * writes victims to disk there. */
#ifndef STORAGE_BLOCKS_EVICTION_H
#define STORAGE_BLOCKS_EVICTION_H

#include "runtime/base/pages.h"
#include "storage/blocks/block.h"

/* Whether `bytes` could be found for a block. Evicts nothing. */
bool room_can_be_made(struct block *block, size_t bytes);
/* Adds a page to a block that is being written. If there is no way, it evicts nothing but the block
 * itself, and returns whether that goes on being written on disk. */
bool evict_for_block(struct block *block, size_t page_size, struct error *error);
/* Brings the process back within its budget. The owner is the store. */
pages_reclaimer evict_for_working_memory;

#endif
