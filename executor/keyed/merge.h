/* Merges sorted runs, which are lanes of a spool. Earlier runs win ties, so sorting stays stable.
 */
#ifndef KEYED_MERGE_H
#define KEYED_MERGE_H

#include "keyed/order.h"
#include "task/lane.h"

/* The runs hold records as key_attach gives them. Adds the first `limit` to `output`, in as many
 * passes as the grant needs, and frees the spool. */
bool merge_runs(const struct step *step, struct order *order, struct spool *runs, uint32_t count,
                uint64_t limit, struct builder *output);

#endif
