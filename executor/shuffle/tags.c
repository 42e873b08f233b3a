#include "executor/shuffle/tags.h"

#include "runtime/base/cpu.h"
#include "runtime/base/random.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static inline struct tag tag_from(uint64_t low, uint32_t high) {
    uint64_t mixed = low * 0xa0761d6478bd642fU + high;
    return (struct tag){low, high, (uint32_t)((mixed ^ mixed >> 32) * 0xe7037ed1a0b428dbU >> 32)};
}

/* Inlined, it would take the registers that the loops need for short keys. */
static __attribute__((noinline)) uint64_t hash_long_key(const char *data, size_t size) {
    return XXH3_64bits(data, size);
}

static inline struct tag tag_of(const char *data, size_t size, bool *any_long) {
    /* Read from an offset that depends on the size, this is a mask that keeps just the key's
     * bytes. */
    static const uint8_t WINDOW[24] = {255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255};
    uint64_t low, low_mask;
    uint32_t high, high_mask;
    memcpy(&low, data, sizeof low);
    memcpy(&high, data + sizeof low, sizeof high);
    if (RDD__UNLIKELY(size > LONGEST_SHORT_KEY)) {
        /* One more byte fits in place of the length, if it cannot be taken for one. Text's cannot.
         */
        if (size == LONGEST_SHORT_KEY + 1 && high >> 24 > LONGEST_SHORT_KEY && high != LONG_KEY)
            return tag_from(low, high);
        *any_long = true;
        return tag_from(hash_long_key(data, size), LONG_KEY);
    }
    const uint8_t *mask = WINDOW + LONGEST_SHORT_KEY - size;
    memcpy(&low_mask, mask, sizeof low);
    memcpy(&high_mask, mask + sizeof low, sizeof high);
    return tag_from(low & low_mask, (high & high_mask) | (uint32_t)size << 24);
}

bool tag_keys(const rdd_column *keys, uint32_t count, struct tag *restrict tags) {
    const rdd_column column = *keys;
    bool any_long = false;
    if (column.starts)
        for (size_t row = 0; row < count; row++)
            tags[row] = tag_of(column.data + column.starts[row],
                               column.ends[row] - column.starts[row], &any_long);
    else if (column.width == 8)
        for (size_t row = 0; row < count; row++)
            tags[row] = tag_of(column.data + 8 * row, 8, &any_long);
    else
        for (size_t row = 0; row < count; row++)
            tags[row] = tag_of(column.data + row * column.width, column.width, &any_long);
    return any_long;
}

static inline uint32_t bucket_of(struct tag tag, uint64_t salt, uint32_t buckets) {
    uint64_t hash = mix64((tag.low ^ salt) + tag.high * 0x9e3779b97f4a7c15U);
    return (uint32_t)((hash >> 32) * buckets >> 32);
}

/* Keys of eight bytes are their own tags, and this loop over them vectorises. */
static inline __attribute__((always_inline)) void spread_words(const char *keys, size_t count,
                                                               uint64_t salt, uint32_t buckets,
                                                               uint32_t *restrict targets) {
    for (size_t row = 0; row < count; row++) {
        struct tag tag = {.high = sizeof tag.low << 24};
        memcpy(&tag.low, keys + row * sizeof tag.low, sizeof tag.low);
        targets[row] = bucket_of(tag, salt, buckets);
    }
}

FOR_AVX512 static void spread_with_avx512(const char *keys, size_t count, uint64_t salt,
                                          uint32_t buckets, uint32_t *targets) {
    spread_words(keys, count, salt, buckets, targets);
}

void spread_keys(const rdd_column *keys, uint32_t count, uint64_t salt, uint32_t buckets,
                 uint32_t *targets) {
    salt = mix64(salt);
    if (keys->starts || keys->width != sizeof(uint64_t)) {
        struct tag tags[BATCH_ROWS];
        tag_keys(keys, count, tags);
        for (uint32_t row = 0; row < count; row++)
            targets[row] = bucket_of(tags[row], salt, buckets);
    } else if (cpu_level() >= CPU_AVX512) {
        spread_with_avx512(keys->data, count, salt, buckets, targets);
    } else {
        spread_words(keys->data, count, salt, buckets, targets);
    }
}
