#include "executor/aggregate/table.h"

#include "executor/shuffle/tags.h"
#include "runtime/base/assert.h"
#include "runtime/base/cpu.h"
#include "runtime/base/pages.h"

enum { PREFETCH_DISTANCE = 24, FEWEST_SLOTS = 64 };
/* A dense index is quicker even at this many times the size of the slots. */
enum { DENSE_ALLOWANCE = 2 };
/* A table with this many keys is likely to get far more. So while a dense index still fits in the
 * processor's cache, it is taken much sooner, which spares the hashing and rehashing on the way. */
enum { MANY_KEYS = 4096, EARLY_DENSE_ALLOWANCE = 32 };
#define CACHED_DENSE_BYTES (8 * MIB)
/* An index of this size takes no time to make, however few keys it is for. */
#define SETTLED_BYTES (2 * MIB)

struct slot {
    uint64_t low;
    uint32_t high;
    uint32_t id; /* RDD__SKIP if empty, and then `high` is LONG_KEY, which no short key matches */
};

/* The state of one batch's look-ups. Keys that are added meanwhile are read from the batch, and
 * copied only at the end. */
struct probe {
    struct tag tags[BATCH_ROWS + PREFETCH_DISTANCE];
    const rdd_column *keys;
    const rdd_column *stored;
    uint32_t stored_count;
    const uint32_t *fresh;
};

static bool has_room(size_t capacity, size_t keys) { return keys * 8 <= capacity * 5; }

static size_t capacity_for(size_t keys) {
    size_t capacity = FEWEST_SLOTS;
    while (!has_room(capacity, keys)) capacity *= 2;
    return capacity;
}

static const rdd_column *stored_keys(struct key_table *table) {
    return &builder_batch(&table->keys)->columns[table->encoder.stored_at];
}

static bool tag_ahead(struct tag *tags, const rdd_column *keys, uint32_t count) {
    memset(tags + count, 0, PREFETCH_DISTANCE * sizeof *tags);
    return tag_keys(keys, count, tags);
}

static inline struct slot *home_of(const struct key_table *table, const struct tag *tag) {
    return &table->slots[tag->hash >> table->shift];
}

static inline struct slot *after(const struct key_table *table, struct slot *slot) {
    return slot + 1 == table->slots + table->capacity ? table->slots : slot + 1;
}

static void drop_index(struct key_table *table) {
    pages_free(table->slots, table->capacity * sizeof *table->slots);
    table->slots = NULL;
    table->capacity = 0;
    dense_fini(&table->dense);
}

/* Re-enters keys in id order, so that early ones, which tend to be frequent, keep their home slots.
 */
static void resize(struct key_table *table, size_t capacity) {
    drop_index(table);
    table->slots =
        memset(pages_new(capacity * sizeof *table->slots), 0xff, capacity * sizeof *table->slots);
    table->capacity = capacity;
    table->shift = 32 - (unsigned)__builtin_ctzll(capacity);
    const rdd_column *stored = stored_keys(table);
    struct tag tags[BATCH_ROWS + PREFETCH_DISTANCE];
    for (uint32_t first = 0; first < key_table_count(table); first += BATCH_ROWS) {
        uint32_t count = MIN(key_table_count(table) - first, BATCH_ROWS);
        rdd_column keys = column_from(stored, first);
        tag_ahead(tags, &keys, count);
        for (uint32_t i = 0; i < count; i++) {
            __builtin_prefetch(home_of(table, &tags[i + PREFETCH_DISTANCE]));
            struct slot *slot = home_of(table, &tags[i]);
            while (slot->id != RDD__SKIP) slot = after(table, slot);
            *slot = (struct slot){tags[i].low, tags[i].high, first + i};
        }
    }
}

void key_table_init(struct key_table *table, struct schema key, size_t working_memory) {
    *table = (struct key_table){.working_memory = working_memory};
    key_encoder_init(&table->encoder, key, key.count, NULL);
    builder_init(&table->keys, table->encoder.stored, NULL);
}

void key_table_fini(struct key_table *table) {
    drop_index(table);
    builder_fini(&table->keys);
    key_encoder_fini(&table->encoder);
}

void key_table_clear(struct key_table *table) {
    table->usual_count = key_table_count(table);
    builder_clear(&table->keys);
    drop_index(table);
}

static inline bool differs(const struct slot *slot, const struct tag *tag) {
    return ((slot->low ^ tag->low) | (slot->high ^ tag->high)) != 0;
}

/* Looks in each tag's home slot. Lists in `unsettled` the rows whose tags are not there, and
 * returns how many. This and probe_further have no branch to mispredict. */
static size_t try_homes(const struct key_table *table, const struct tag *tags, size_t count,
                        uint32_t *restrict ids, uint32_t *restrict unsettled) {
    const struct slot *slots = table->slots;
    unsigned shift = table->shift;
    size_t left = 0;
    for (size_t row = 0; row < count; row++) {
        __builtin_prefetch(&slots[tags[row + PREFETCH_DISTANCE].hash >> shift]);
        const struct slot *slot = &slots[tags[row].hash >> shift];
        ids[row] = slot->id;
        unsettled[left] = (uint32_t)row;
        left += differs(slot, &tags[row]) | (slot->id == RDD__SKIP);
    }
    return left;
}

/* Moves all those rows on a slot at a time, until each finds its tag or an empty slot. Each tag's
 * hash is moved too, so that a search for it starts where this one ended. Leaves in `unsettled` the
 * rows that found no id, and returns how many. */
static size_t probe_further(const struct key_table *table, struct tag *tags, size_t count,
                            uint32_t *restrict ids, uint32_t *restrict unsettled) {
    const struct slot *slots = table->slots;
    const unsigned shift = table->shift;
    uint32_t pending[BATCH_ROWS];
    size_t left = 0, missing = 0;
    for (size_t i = 0; i < count; i++) {
        pending[left] = unsettled[i];
        left += ids[unsettled[i]] != RDD__SKIP;
    }
    while (left) {
        const size_t tried = left;
        left = 0;
        for (size_t i = 0; i < tried; i++) {
            const uint32_t row = pending[i];
            const struct slot *slot = &slots[(tags[row].hash += 1U << shift) >> shift];
            ids[row] = slot->id;
            pending[left] = row;
            left += differs(slot, &tags[row]) & (slot->id != RDD__SKIP);
        }
    }
    for (size_t i = 0; i < count; i++) {
        const uint32_t row = unsettled[missing] = unsettled[i];
        missing += ids[row] == RDD__SKIP;
    }
    return missing;
}

static inline bool is_same_long_key(const struct probe *probe, uint32_t row, uint32_t id) {
    rdd_bytes known = id < probe->stored_count
                          ? rdd_cell(probe->stored, id)
                          : rdd_cell(probe->keys, probe->fresh[id - probe->stored_count]);
    rdd_bytes key = rdd_cell(probe->keys, row);
    if (key.size > sizeof(struct short_value) || key.size != known.size)
        return rdd_equal(known, key);
    struct short_value a = load_short(known), b = load_short(key);
    return ((a.low ^ b.low) | (a.high ^ b.high)) == 0;
}

/* The key's slot, or the empty one where it belongs. */
static inline struct slot *search(const struct key_table *table, const struct probe *probe,
                                  uint32_t row) {
    const struct tag *tag = &probe->tags[row];
    struct slot *slot = home_of(table, tag);
    for (; slot->id != RDD__SKIP; slot = after(table, slot))
        if (!differs(slot, tag) && (!table->hashes_collide || tag->high != LONG_KEY ||
                                    is_same_long_key(probe, row, slot->id)))
            break;
    return slot;
}

/* Finds each key's id. Unknown keys are added if `fresh` is not NULL, and their rows listed there.
 * Unless hashes have collided, it goes by the tags alone. */
static uint32_t assign_ids(struct key_table *table, struct probe *probe, uint32_t count,
                           uint32_t *ids, uint32_t *fresh) {
    uint32_t unsettled[BATCH_ROWS], added = 0;
    size_t left = count;
    if (!table->hashes_collide) {
        left = try_homes(table, probe->tags, count, ids, unsettled);
        left = probe_further(table, probe->tags, left, ids, unsettled);
        if (!fresh) return 0;
    }
    for (uint32_t i = 0; i < left; i++) {
        uint32_t row = table->hashes_collide ? i : unsettled[i];
        struct slot *slot = search(table, probe, row);
        if (fresh && slot->id == RDD__SKIP) {
            const struct tag *tag = &probe->tags[row];
            *slot = (struct slot){tag->low, tag->high, probe->stored_count + added};
            fresh[added++] = row;
        }
        ids[row] = slot->id;
    }
    return added;
}

/* Whether each long key is the one whose id it got. Those are two dependent loads away, so a pass
 * for each load lets many be under way at once. */
static bool long_keys_match(const struct probe *probe, const uint32_t *ids, uint32_t count) {
    const rdd_column *stored = probe->stored;
    uint32_t rows[BATCH_ROWS], known = probe->stored_count;
    size_t listed = 0;
    for (uint32_t row = 0; row < count; row++) {
        rows[listed] = row;
        listed += (probe->tags[row].high == LONG_KEY) & (ids[row] != RDD__SKIP);
    }
    for (size_t i = 0; stored->starts && i < listed; i++)
        __builtin_prefetch(&stored->starts[MIN(ids[rows[i]], known)]);
    bool match = true;
    for (size_t i = 0; i < listed; i++) {
        uint32_t ahead = ids[rows[MIN(i + PREFETCH_DISTANCE, listed - 1)]];
        if (known) __builtin_prefetch(rdd_cell(stored, MIN(ahead, known - 1)).data);
        match &= is_same_long_key(probe, rows[i], ids[rows[i]]);
    }
    return match;
}

/* As assign_ids, but exact. */
static uint32_t look_up(struct key_table *table, const rdd_column *keys, uint32_t count,
                        uint32_t *ids, uint32_t *fresh) {
    struct probe probe;
    probe.keys = keys;
    probe.stored = stored_keys(table);
    probe.stored_count = key_table_count(table);
    probe.fresh = fresh;
    bool any_long = tag_ahead(probe.tags, keys, count);
    uint32_t added = assign_ids(table, &probe, count, ids, fresh);
    if (!any_long || table->hashes_collide || long_keys_match(&probe, ids, count)) return added;
    table->hashes_collide = true;
    if (added) resize(table, table->capacity); /* which takes this batch's keys out again */
    tag_ahead(probe.tags, keys, count);
    return assign_ids(table, &probe, count, ids, fresh);
}

static size_t dense_limit(const struct key_table *table, size_t capacity) {
    size_t slots = capacity * sizeof(struct slot);
    size_t spare = MIN(table->working_memory / 4, CACHED_DENSE_BYTES);
    size_t early =
        key_table_count(table) < MANY_KEYS ? 0 : MIN(EARLY_DENSE_ALLOWANCE * slots, spare);
    return MAX(DENSE_ALLOWANCE * slots, early);
}

/* Changes to a dense index with room for `count` more keys, if one fits in `most_bytes`. */
static bool make_dense(struct key_table *table, const rdd_column *keys, uint32_t count,
                       size_t most_bytes) {
    struct dense_index dense;
    if (!table->encoder.direct || !type_is_number(table->encoder.key.types) ||
        !dense_plan(&dense, stored_keys(table), key_table_count(table), keys, count, most_bytes))
        return false;
    drop_index(table);
    table->dense = dense;
    dense_build(&table->dense, stored_keys(table), key_table_count(table));
    return true;
}

/* Chooses and builds an index with room for the batch's keys. A dense one fills `positions`. */
static void reindex(struct key_table *table, const rdd_column *keys, uint32_t count,
                    uint32_t *positions) {
    size_t capacity = capacity_for(MAX((size_t)key_table_count(table) + count, table->usual_count));
    if (make_dense(table, keys, count, dense_limit(table, capacity)))
        dense_locate(&table->dense, keys, count, positions);
    else
        resize(table, capacity);
}

static bool has_index(const struct key_table *table) { return table->slots || table->dense.ids; }

/* The index is dense if that takes at most `most_bytes`, or about what the slots would. No spill
 * follows, so it may pass what key_table_bytes has counted by only a part of the working memory. */
static void index_known_keys(struct key_table *table, size_t most_bytes) {
    size_t capacity = capacity_for(key_table_count(table));
    size_t allowed = capacity * sizeof(struct slot) + table->working_memory / 8;
    most_bytes = MAX(most_bytes, MIN(dense_limit(table, capacity), allowed));
    if (!(key_table_count(table) && make_dense(table, stored_keys(table), 1, most_bytes)) &&
        !has_index(table))
        resize(table, capacity);
}

void key_table_settle(struct key_table *table) {
    const size_t spare = MIN(table->working_memory / 4, SETTLED_BYTES);
    if (!table->dense.ids) index_known_keys(table, spare);
    /* With fewer of its slots taken, most searches end at the first. */
    if (table->slots && 4 * table->capacity * sizeof *table->slots <= spare)
        resize(table, 2 * table->capacity);
}

/* For a table with no index, whose keys therefore ascend. If the batch's go on doing so, this
 * numbers their runs, as key_table_insert does. Otherwise it returns RDD__SKIP. */
WIDER_VECTORS static uint32_t number_runs(struct key_table *table, const rdd_column *column,
                                          size_t count, uint32_t *restrict ids,
                                          uint32_t *restrict fresh) {
    const rdd_type *type = table->encoder.key.types;
    if (!count) return 0;
    if (!table->encoder.direct || !type_is_number(type) || type->size != sizeof(int64_t))
        return RDD__SKIP;
    const int64_t *keys = (const void *)column->data;
    const uint32_t known = key_table_count(table);
    const int64_t last = known ? rdd__get_i64(stored_keys(table), known - 1) : keys[0];
    uint64_t falls = keys[0] < last;
    for (size_t row = 1; row < count; row++) falls |= keys[row] < keys[row - 1];
    if (falls) return RDD__SKIP;
    uint32_t added = !known || keys[0] != last;
    fresh[0] = 0;
    ids[0] = known + added - 1;
    for (size_t row = 1; row < count; row++) {
        fresh[added] = (uint32_t)row;
        added += keys[row] != keys[row - 1];
        ids[row] = known + added - 1;
    }
    return added;
}

static uint32_t insert_indexed(struct key_table *table, const rdd_column *keys, uint32_t count,
                               uint32_t *ids, uint32_t *fresh) {
    uint32_t known = key_table_count(table);
    if (table->dense.ids ? !dense_locate(&table->dense, keys, count, ids)
                         : !has_room(table->capacity, (size_t)known + count))
        reindex(table, keys, count, ids);
    return table->dense.ids ? dense_insert(&table->dense, count, known, ids, fresh)
                            : look_up(table, keys, count, ids, fresh);
}

uint32_t key_table_insert(struct key_table *table, const rdd_batch *batch, uint32_t *ids,
                          uint32_t *fresh) {
    ASSERT(batch->count <= BATCH_ROWS);
    const rdd_batch *record = key_attach(&table->encoder, batch);
    const rdd_column *keys = &record->columns[table->encoder.stored_at];
    uint32_t added =
        has_index(table) ? RDD__SKIP : number_runs(table, keys, batch->count, ids, fresh);
    if (added == RDD__SKIP) added = insert_indexed(table, keys, batch->count, ids, fresh);
    /* Callers spill when they hold 1 GiB at most, well before a column reaches its limit. */
    if (!builder_add_rows(&table->keys, record, fresh, added)) out_of_memory(batch_bytes(record));
    return added;
}

void key_table_find(struct key_table *table, const rdd_batch *batch, uint32_t *ids) {
    ASSERT(batch->count <= BATCH_ROWS);
    if (!has_index(table)) index_known_keys(table, 0);
    const rdd_column *keys = key_encode(&table->encoder, batch);
    if (table->dense.ids)
        dense_find(&table->dense, keys, batch->count, ids);
    else
        look_up(table, keys, batch->count, ids, NULL);
}

rdd_batch key_table_keys(struct key_table *table) {
    return batch_columns(builder_batch(&table->keys), 0, table->encoder.key.count);
}

size_t key_table_bytes(const struct key_table *table) {
    size_t slots = capacity_for((size_t)key_table_count(table) + BATCH_ROWS) * sizeof(struct slot);
    return MAX(slots, table->dense.span * sizeof(uint32_t)) +
           growing_bytes(builder_bytes(&table->keys));
}

rdd_type *required_types_new(struct schema key) {
    rdd_type *types = xcalloc(key.count, sizeof *types);
    for (uint32_t i = 0; i < key.count; i++) {
        types[i] = key.types[i];
        types[i].optional = false;
    }
    return types;
}

bool has_absent_key(const rdd_batch *batch, uint32_t key_columns) {
    for (const rdd_column *column = batch->columns; column < batch->columns + key_columns; column++)
        if (column->nulls && memchr(column->nulls, 1, batch->count)) return true;
    return false;
}
