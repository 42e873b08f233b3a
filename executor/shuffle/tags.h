/* A fixed-size stand-in for an encoded key: a short key itself, or a long one's hash. */
#ifndef EXECUTOR_SHUFFLE_TAGS_H
#define EXECUTOR_SHUFFLE_TAGS_H

#include "runtime/data/batch.h"

enum { LONGEST_SHORT_KEY = 11 };
#define LONG_KEY UINT32_MAX

struct tag {
    uint64_t low;  /* the first eight bytes, or the hash */
    uint32_t high; /* three more bytes and the length, or LONG_KEY */
    uint32_t hash; /* of the two, for a table */
};

void tag_keys(const rdd_column *keys, uint32_t count, struct tag *tags);

/* Gives each key a number below `buckets`. Each `salt` gives an unrelated spread, and none is
 * related to the tables' own. */
void spread_keys(const rdd_column *keys, uint32_t count, uint64_t salt, uint32_t buckets,
                 uint32_t *targets);

#endif
