#include "executor/sort/radix.h"

#include "executor/shuffle/keys.h"

enum { INSERTION_LIMIT = 24, MAX_DIGIT_BITS = 12, PREFETCH_DISTANCE = 8, CACHE_LINE = 64 };

struct __attribute__((packed, aligned(4))) entry {
    uint64_t prefix;
    uint32_t row;
};

_Static_assert(2 * sizeof(struct entry) == RADIX_BYTES_PER_KEY, "an entry and its spare");

/* Entries whose keys agree before `depth`, and whose prefixes start there. */
struct range {
    uint32_t start;
    uint32_t count;
    uint32_t depth;
};

struct sorter {
    rdd_column keys;
    /* How many key bytes a prefix holds: 8 for keys of fixed width, else 7. The last byte then
     * says how many bytes the key has left, up to 8, so that a key sorts before a longer one
     * that continues with zeros. */
    uint32_t stride;
    struct entry *entries, *spare;
    ARRAY(struct range) pending;
};

static inline uint64_t prefix_at(const struct sorter *sorter, uint32_t row, size_t depth) {
    rdd_bytes key = rdd_cell(&sorter->keys, row);
    size_t left = key.size - depth;
    uint64_t prefix = load_prefix(key.data + depth, left);
    return sorter->stride == 8 ? prefix : (prefix & ~(uint64_t)0xff) | MIN(left, 8);
}

/* Whether keys that share this prefix may still differ after it. */
static inline bool continues(const struct sorter *sorter, uint64_t prefix, size_t depth) {
    return sorter->stride == 8 ? depth + 8 < sorter->keys.width : (prefix & 0xff) == 8;
}

/* How many bytes from `depth` on all the range's keys share, to the nearest word below. */
static size_t shared_bytes(const struct sorter *sorter, struct range range) {
    const struct entry *entries = sorter->entries + range.start;
    rdd_bytes first = rdd_cell(&sorter->keys, entries[0].row);
    size_t shared = first.size - range.depth;
    for (uint32_t i = 1; i < range.count && shared; i++) {
        rdd_bytes key = rdd_cell(&sorter->keys, entries[i].row);
        const char *a = first.data + range.depth;
        const char *b = key.data + range.depth;
        shared = MIN(shared, key.size - range.depth);
        if (memcmp(a, b, shared) == 0) continue;
        size_t same = 0;
        while (same + 8 <= shared && memcmp(a + same, b + same, 8) == 0) same += 8;
        shared = same;
    }
    return shared;
}

/* For a range whose prefixes are all equal: loads the next ones, and queues the range again. */
static void load_next_prefixes(struct sorter *sorter, struct range range) {
    struct entry *entries = sorter->entries + range.start;
    if (!continues(sorter, entries[0].prefix, range.depth)) return;
    range.depth += sorter->stride;
    range.depth += (uint32_t)shared_bytes(sorter, range);
    for (uint32_t i = 0; i < range.count; i++) {
        if (i + PREFETCH_DISTANCE < range.count)
            __builtin_prefetch(rdd_cell(&sorter->keys, entries[i + PREFETCH_DISTANCE].row).data +
                               range.depth);
        entries[i].prefix = prefix_at(sorter, entries[i].row, range.depth);
    }
    array_push(&sorter->pending, range);
}

/* Sorts a short range, or one that consists of short ranges which are already in order. */
static void finish_by_insertion(struct sorter *sorter, struct range range) {
    struct entry *entries = sorter->entries + range.start;
    bool ties = false;
    for (uint32_t i = 1; i < range.count; i++) {
        struct entry entry = entries[i];
        uint32_t at = i;
        for (; at > 0 && entries[at - 1].prefix > entry.prefix; at--) entries[at] = entries[at - 1];
        entries[at] = entry;
        ties |= at > 0 && entries[at - 1].prefix == entry.prefix;
    }
    if (!ties || (sorter->stride == 8 && !continues(sorter, 0, range.depth))) return;
    for (uint32_t first = 0, end; first < range.count; first = end) {
        for (end = first + 1; end < range.count && entries[end].prefix == entries[first].prefix;)
            end++;
        if (end - first > 1)
            load_next_prefixes(sorter,
                               (struct range){range.start + first, end - first, range.depth});
    }
}

/* Queues the large buckets, and finishes each stretch of small ones in one sweep. */
static void finish_buckets(struct sorter *sorter, struct range range, const uint32_t *ends,
                           size_t buckets) {
    uint32_t settled = 0;
    for (uint32_t bucket = 0, start = 0; bucket < buckets; start = ends[bucket++]) {
        if (ends[bucket] - start <= INSERTION_LIMIT) continue;
        finish_by_insertion(sorter,
                            (struct range){range.start + settled, start - settled, range.depth});
        array_push(&sorter->pending,
                   (struct range){range.start + start, ends[bucket] - start, range.depth});
        settled = ends[bucket];
    }
    finish_by_insertion(sorter,
                        (struct range){range.start + settled, range.count - settled, range.depth});
}

/* One counting-sort pass, on the top bits of each prefix's distance from the least. That way no
 * pass is spent on bits that all keys share. */
static void distribute(struct sorter *sorter, struct range range) {
    struct entry *entries = sorter->entries + range.start;
    uint64_t least = UINT64_MAX;
    uint64_t greatest = 0;
    bool in_order = true;
    for (uint32_t i = 0; i < range.count; i++) {
        in_order &= entries[i].prefix >= greatest;
        least = MIN(least, entries[i].prefix);
        greatest = MAX(greatest, entries[i].prefix);
    }
    if (least == greatest) {
        load_next_prefixes(sorter, range);
        return;
    }
    if (in_order) {
        finish_by_insertion(sorter, range);
        return;
    }
    int spread_bits = 64 - __builtin_clzll(greatest - least);
    int digit_bits = MIN(33 - __builtin_clz(range.count), MAX_DIGIT_BITS);
    int shift = MAX(spread_bits - digit_bits, 0);
    size_t buckets = ((greatest - least) >> shift) + 1;
    uint32_t next[((size_t)1 << MAX_DIGIT_BITS) + 1];
    memset(next, 0, (buckets + 1) * sizeof *next);
    for (uint32_t i = 0; i < range.count; i++) next[((entries[i].prefix - least) >> shift) + 1]++;
    for (size_t bucket = 1; bucket < buckets; bucket++) next[bucket] += next[bucket - 1];
    struct entry *spare = sorter->spare;
    for (uint32_t i = 0; i < range.count; i++) {
        struct entry *to = &spare[next[(entries[i].prefix - least) >> shift]++];
        /* The processor cannot follow this many streams, so each asks for its own next line. */
        __builtin_prefetch((char *)to + CACHE_LINE, 1);
        *to = entries[i];
    }
    memcpy(entries, spare, range.count * sizeof *entries);
    /* With no bits left over, the keys in each bucket are equal unless they go on. */
    if (shift || sorter->stride != 8 || continues(sorter, 0, range.depth))
        finish_buckets(sorter, range, next, buckets);
}

static struct sorter sorter_for(const rdd_column *keys) {
    return (struct sorter){.keys = *keys, .stride = keys->starts ? 7 : 8};
}

void radix_add_keys(const rdd_column *keys, uint32_t count, struct buffer *memory) {
    const struct sorter sorter = sorter_for(keys);
    uint32_t row = (uint32_t)(memory->size / sizeof(struct entry));
    buffer_reserve(memory, (size_t)count * RADIX_BYTES_PER_KEY);
    struct entry *entry = buffer_extend(memory, (count - row) * sizeof *entry);
    for (; row < count; row++) *entry++ = (struct entry){prefix_at(&sorter, row, 0), row};
}

uint32_t *radix_sort(const rdd_column *keys, uint32_t count, struct buffer *memory) {
    radix_add_keys(keys, count, memory);
    struct sorter sorter = sorter_for(keys);
    sorter.entries = (struct entry *)(void *)memory->data;
    sorter.spare = sorter.entries + count;
    array_push(&sorter.pending, (struct range){.count = count});
    while (sorter.pending.count) {
        struct range range = array_pop(&sorter.pending);
        if (range.count <= INSERTION_LIMIT)
            finish_by_insertion(&sorter, range);
        else
            distribute(&sorter, range);
    }
    array_fini(&sorter.pending);
    uint32_t *rows = (uint32_t *)(void *)sorter.spare;
    for (uint32_t i = 0; i < count; i++) rows[i] = sorter.entries[i].row;
    return rows;
}
