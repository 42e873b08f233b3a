/* Blocks whose frames belong to buckets: a map output has a bucket for each reducer, and a spill
 * file has the buckets of the operator that wrote it. A list of segments locates the frames. */
#ifndef STORAGE_SHUFFLE_SEGMENT_H
#define STORAGE_SHUFFLE_SEGMENT_H

#include "runtime/base/array.h"

#include <stdint.h>

/* Where one frame lies in its block. */
struct segment {
    uint64_t offset;
    uint32_t bucket;
    uint32_t size_in_16s;
};

struct segments {
    ARRAY(struct segment) list;
};

static inline size_t segment_size(const struct segment *segment) {
    return (size_t)segment->size_in_16s * 16;
}

#endif
