/* Spreads a hot key of a shuffled join over many tasks. Both sides gain a last key column, the
 * salt. It is 0 unless the key is hot. On one side, the rows of a hot key take the salts in turn;
 * on the other, each is copied to every salt. So every pair still meets exactly once. Each task
 * starts a key at salt 0, so a key that is on the first side at all is there with that salt.
 *
 * The step runs on task threads. */
#ifndef EXECUTOR_JOIN_SALT_H
#define EXECUTOR_JOIN_SALT_H

#include <rdd/functions.h>

/* The step's environment. The hot keys follow it as a packed batch, and then PADDING. */
struct salting {
    _Alignas(16) uint32_t key_columns;
    uint32_t salts;
    bool copies;     /* to every salt; otherwise the rows take them in turn */
    bool only_first; /* it drops the later rows of a hot key, as the join needs just one */
    bool marks;      /* the salt is also added as a last value */
    bool unused[5];  /* padding could differ between runs, and a resumed job goes by its hash */
};

extern const rdd_fn salt_step;

#endif
