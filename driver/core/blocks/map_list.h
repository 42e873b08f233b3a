/* Tells executors where a shuffle's map outputs are.
 *
 * Every executor needs the whole list, so on a large cluster the driver's traffic would grow with
 * the executors times the maps. Only the first few to ask therefore get a long list from the
 * driver. Each later one is referred to one that asked earlier, so that the list spreads along a
 * tree.
 *
 * Executors keep the lists. The map epoch, which every task carries, rises whenever a list that has
 * been given out stops being true, and makes them ask again. */
#ifndef DRIVER_CORE_BLOCKS_MAP_LIST_H
#define DRIVER_CORE_BLOCKS_MAP_LIST_H

#include "driver/core/blocks/directory.h"

void map_list_answer(struct core *core, struct peer caller, const struct message *call);
/* A copy of one of the shuffle's map outputs is gone. */
void map_list_invalidate(struct core *core, struct rdd_state *shuffle);
void map_list_free(struct rdd_state *shuffle);

#endif
