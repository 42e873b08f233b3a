/* Lets an operator reuse, in the next round of a loop, what it worked out from its keys alone.
 *
 * The rounds of an iterative job are different nodes, but a partition often sees the same keys in
 * the same order in each. A memo is a sequence of entries, each of which holds the fingerprint of
 * some keys and what was made from them. It is found by its first fingerprint, and each entry is
 * used only if the keys at hand have its fingerprint, so nothing need be known of the lineage.
 *
 * The first time that some keys are seen, only the size of their memo is kept, so work that is
 * never repeated pays almost nothing. The second time records it, and later ones replay it. Between
 * tasks it lies in kept pages (pages.h), which may be dropped at any time. Used by one thread. */
#ifndef EXECUTOR_TASK_MEMO_H
#define EXECUTOR_TASK_MEMO_H

#include "runtime/data/batch.h"

enum memo_state { MEMO_OFF, MEMO_UNOPENED, MEMO_MEASURING, MEMO_RECORDING, MEMO_REPLAYING };

struct fingerprint {
    uint64_t low, high;
};

/* Fewer keys than this stay in the processor's cache, where they are quicker than a memo. */
enum { MEMO_LEAST_KEYS = 16 * 1024 };

/* Set the first two fields, and zero the rest. */
struct memo {
    enum memo_state state; /* MEMO_UNOPENED, or MEMO_OFF to do nothing */
    uint64_t seed;         /* everything but the keys that the entries depend on */

    uint64_t name;
    struct memo_pages *pages;
    size_t size; /* of the entries so far */
    struct fingerprint last;
};

/* Whether memo_recall would look at its keys. */
static inline bool memo_wants_keys(const struct memo *memo) {
    return memo->state != MEMO_OFF && memo->state != MEMO_MEASURING;
}

/* Returns the next entry if it was made from the same keys. Otherwise returns NULL, and the caller
 * does the work and calls memo_add. Entries stay valid until memo_close. */
const void *memo_recall(struct memo *memo, const rdd_column *keys, uint32_t count);
/* Returns where to write the entry for the keys last given, or NULL if it is not wanted. */
void *memo_add(struct memo *memo, size_t size);
/* Steps through the entries that have been recalled. `position` starts at 0. NULL at the end. */
const void *memo_next_recalled(const struct memo *memo, size_t *position);
/* Turns the memo off. With `keep`, a later task may find it. */
void memo_close(struct memo *memo, bool keep);

#endif
