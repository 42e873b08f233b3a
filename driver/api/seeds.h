/* Chooses the seed of each RDD's random numbers (rdd_random).
 *
 * The seed must be the same in each run of a program, and must not change when the program gains an
 * unrelated RDD or action. So it comes from what the RDD is: its operator, the names of its
 * functions, and the functions and sources behind it. RDDs that agree in all that, such as those of
 * a loop, are told apart by the order in which they were made. Ids, source lines, addresses and
 * environments, whose bytes may include pointers and padding, play no part.
 *
 * The caller holds the context's lock. */
#ifndef DRIVER_API_SEEDS_H
#define DRIVER_API_SEEDS_H

#include "runtime/base/map.h"
#include "runtime/plan/node.h"

/* A zeroed one is empty. */
struct seeds {
    struct map counts; /* how many RDDs of each kind have been made */
};

/* The functions and sources behind `node`, given the bitwise OR of the same for its parents. This
 * is a Bloom filter, so that it stops changing in a loop and the counts stay few. */
uint64_t ancestry_of(const struct node *node, uint64_t parents_ancestry);
/* 0 for a node with no function. */
uint64_t seeds_next(struct seeds *seeds, const struct node *node, uint64_t ancestry);
void seeds_fini(struct seeds *seeds);

#endif
