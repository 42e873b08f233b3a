#include "executor/aggregate/dense.h"

#include "runtime/base/cpu.h"
#include "runtime/base/pages.h"
#include "runtime/data/value.h"

/* Reads an integer of any width as signed, which keeps distinct keys distinct. It loads eight
 * bytes. */
static inline int64_t key_at(const char *data, size_t width, size_t row) {
    uint64_t bits;
    memcpy(&bits, data + row * width, sizeof bits);
    size_t spare_bits = 64 - 8 * width;
    return (int64_t)(bits << spare_bits) >> spare_bits;
}

static inline uint64_t position(uint64_t base, const rdd_column *keys, size_t row) {
    return (uint64_t)key_at(keys->data, keys->width, row) - base;
}

static void widen_range(const rdd_column *keys, uint32_t count, int64_t *least, int64_t *greatest) {
    const rdd_column column = *keys;
    int64_t low = *least, high = *greatest;
    for (size_t row = 0; row < count; row++) {
        int64_t key = key_at(column.data, column.width, row);
        low = MIN(low, key);
        high = MAX(high, key);
    }
    *least = low;
    *greatest = high;
}

bool dense_plan(struct dense_index *index, const rdd_column *known, uint32_t known_count,
                const rdd_column *keys, uint32_t count, size_t most_bytes) {
    int64_t least = INT64_MAX;
    int64_t greatest = INT64_MIN;
    uint64_t most_keys = MIN(most_bytes / sizeof *index->ids, INT32_MAX) / 3 * 2;
    widen_range(keys, count, &least, &greatest);
    if ((uint64_t)greatest - (uint64_t)least >= most_keys) return false;
    const int64_t least_new = least;
    widen_range(known, known_count, &least, &greatest);
    uint64_t spread = (uint64_t)greatest - (uint64_t)least;
    /* If the new keys are all near the top, they probably ascend, so all the room goes there. */
    uint64_t room_below = (uint64_t)least_new - (uint64_t)least > spread / 2 ? 0 : spread / 4;
    *index =
        (struct dense_index){.base = (uint64_t)least - room_below, .span = spread + spread / 2 + 1};
    return spread < most_keys;
}

void dense_build(struct dense_index *index, const rdd_column *known, uint32_t known_count) {
    size_t bytes = (index->span + 1) * sizeof *index->ids;
    index->ids = memset(pages_new(bytes), 0xff, bytes);
    for (uint32_t id = 0; id < known_count; id++) index->ids[position(index->base, known, id)] = id;
}

void dense_fini(struct dense_index *index) {
    pages_free(index->ids, (index->span + 1) * sizeof *index->ids);
    *index = (struct dense_index){0};
}

/* Inlined with a constant width. Keys outside the index get the position after its last, and make
 * the result false. */
ALWAYS_INLINE bool locate_width(const struct dense_index *index, const char *data, size_t width,
                                uint32_t count, uint32_t *restrict positions) {
    const uint64_t base = index->base, span = index->span;
    uint32_t outside = 0;
    for (size_t row = 0; row < count; row++) {
        uint64_t at = (uint64_t)key_at(data, width, row) - base;
        positions[row] = (uint32_t)MIN(at, span);
        outside |= positions[row] == (uint32_t)span;
    }
    return !outside;
}

WIDER_VECTORS static bool locate(const struct dense_index *index, const rdd_column *keys,
                                 uint32_t count, uint32_t *positions) {
    if (keys->width == 8) return locate_width(index, keys->data, 8, count, positions);
    return locate_width(index, keys->data, keys->width, count, positions);
}

bool dense_locate(const struct dense_index *index, const rdd_column *keys, uint32_t count,
                  uint32_t *positions) {
    return locate(index, keys, count, positions);
}

/* New keys come at random, so a branch on them would often be mispredicted, and would stall the
 * loads behind it. So one pass only loads, a second lists the rows with unknown keys, and a third
 * adds those. */
uint32_t dense_insert(struct dense_index *index, uint32_t count, uint32_t next_id,
                      uint32_t *restrict ids, uint32_t *restrict fresh) {
    uint32_t *known = index->ids;
    uint32_t positions[BATCH_ROWS], id_bits = 0;
    memcpy(positions, ids, count * sizeof *ids);
#pragma GCC unroll 4
    for (size_t row = 0; row < count; row++) id_bits |= ids[row] = known[positions[row]];
    if (id_bits != RDD__SKIP) return 0;
    size_t unknown = 0;
    for (size_t row = 0; row < count; row++) {
        fresh[unknown] = (uint32_t)row;
        unknown += ids[row] == RDD__SKIP;
    }
    uint32_t added = 0;
    for (size_t i = 0; i < unknown; i++) {
        uint32_t row = fresh[i];
        uint32_t *id = &known[positions[row]];
        if (*id == RDD__SKIP) {
            *id = next_id + added;
            fresh[added++] = row;
        }
        ids[row] = *id;
    }
    return added;
}

void dense_find(const struct dense_index *index, const rdd_column *keys, uint32_t count,
                uint32_t *ids) {
    uint32_t positions[BATCH_ROWS];
    dense_locate(index, keys, count, positions);
    gather_fixed((char *)ids, (const char *)index->ids, positions, count, sizeof *ids);
}
