/* Who gives up memory for whom. Runs on the thread that needs the room, which holds no lock, and
 * writes victims to disk there. */
#ifndef EVICTION_H
#define EVICTION_H

#include "base/pages.h"
#include "block.h"

/* Whether `bytes` could be found for a block. Evicts nothing. */
bool room_can_be_made(struct block *block, size_t bytes);
/* A page for a block that is being written. NULL, with nothing evicted, if there is no way. */
struct page *evict_for_page(struct block *block, size_t size);
/* Brings the process back within its budget. The owner is the store. */
pages_reclaimer evict_for_working_memory;

#endif
