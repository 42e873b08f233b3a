/* Hashing of encoded keys. A tag is a fixed-size summary of a key: the key itself if it is
 * short, so that comparing tags is enough, or else its 64-bit hash. */
#ifndef EXECUTOR_SHUFFLE_TAGS_H
#define EXECUTOR_SHUFFLE_TAGS_H

#include "runtime/data/batch.h"

enum { LONGEST_SHORT_KEY = 11 };
#define LONG_KEY UINT32_MAX

struct tag {
    uint64_t low;  /* the first eight bytes, or the hash */
    uint32_t high; /* three more bytes and the length, or four more; or LONG_KEY */
    uint32_t hash; /* of `low` and `high`, for choosing a slot in a hash table */
};

/* Returns whether any is a LONG_KEY. */
bool tag_keys(const rdd_column *keys, uint32_t count, struct tag *tags);

/* Assigns each key to a bucket below `buckets`. The assignments for different salts are
 * independent of each other, and of the hash that tables use. */
void spread_keys(const rdd_column *keys, uint32_t count, uint64_t salt, uint32_t buckets,
                 uint32_t *targets);

#endif
