/* The merge phase of an external sort. Each sorted run is one bucket of a spill file. A heap
 * picks the next record, and the earlier run wins a tie, so the sort stays stable. */
#ifndef EXECUTOR_SORT_MERGE_H
#define EXECUTOR_SORT_MERGE_H

#include "executor/shuffle/order.h"
#include "executor/task/bucket.h"

/* Adds the first `limit` records to `output`, and frees the spill file. The runs hold records as
 * key_attach gives them. If the working memory cannot hold a batch of every run, groups of runs
 * are first merged into longer ones. */
bool merge_runs(const struct step *step, struct order *order, struct spill_file *runs,
                uint32_t count, uint64_t limit, struct builder *output);

#endif
