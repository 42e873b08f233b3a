/* Merges sorted runs, which are buckets of a spill_file. Earlier runs win ties, so sorting stays
 * stable.
 */
#ifndef EXECUTOR_SORT_MERGE_H
#define EXECUTOR_SORT_MERGE_H

#include "executor/shuffle/order.h"
#include "executor/task/bucket.h"

/* The runs hold records as key_attach gives them. Adds the first `limit` to `output`, in as many
 * passes as the working_memory needs, and frees the spill_file. */
bool merge_runs(const struct step *step, struct order *order, struct spill_file *runs,
                uint32_t count, uint64_t limit, struct builder *output);

#endif
