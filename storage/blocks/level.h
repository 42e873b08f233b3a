/* Storage levels: the names of those in <rdd.h>, and the checks on those that users build. Any
 * thread. */
#ifndef STORAGE_BLOCKS_LEVEL_H
#define STORAGE_BLOCKS_LEVEL_H

#include "runtime/base/error.h"

#include <rdd/storage.h>

/* Whether blocks can be kept at a level that a user built. RDD_NONE passes. */
bool level_check(rdd_level level, struct error *error);

static inline bool level_is_serialized(rdd_level level) {
    return level & (RDD_SERIALIZED | RDD_USE_OFF_HEAP);
}

#endif
