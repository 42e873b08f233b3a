/* Eviction: which blocks give up their memory when there is no room. It runs on the thread that
 * needs the room, which must hold no lock, and that thread writes the victims to disk. */
#ifndef STORAGE_BLOCKS_EVICTION_H
#define STORAGE_BLOCKS_EVICTION_H

#include "runtime/base/pages.h"
#include "storage/blocks/block.h"

/* Whether eviction could find `bytes` for a block. Evicts nothing. */
bool room_can_be_made(struct block *block, size_t bytes);
/* Adds a page to a block that is being written, evicting others if need be. If the others cannot
 * free enough, the block itself is evicted instead. Returns whether the writer can go on, in memory
 * or on disk. */
bool evict_for_block(struct block *block, size_t page_size, struct error *error);
/* Brings the process back within its budget. The owner is the store. */
pages_reclaimer evict_for_working_memory;

#endif
