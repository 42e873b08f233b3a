#include "executor/aggregate/group_table.h"

#include "executor/operators/subset.h"
#include "runtime/base/assert.h"
#include "runtime/data/dictionary.h"

/* Even an empty table for a column's values takes a small part of this. */
#define MEMORY_PER_NUMBERED_COLUMN (512 * KIB)
/* Keys of more bits than this are unlikely to get a dense index. */
enum { DENSE_KEY_BITS = 22 };

/* Reals are left out, since 0.0 and -0.0 are one key and two values. */
static bool can_be_numbered(const rdd_type *type) {
    if (type->kind == RDD_KIND_CHAR) return type->depth <= 1;
    return type_is_fixed(type) && (type->kind <= RDD_KIND_U64 || type->kind == RDD_KIND_BOOLEAN);
}

static void open_table(struct group_table *groups, size_t working_memory) {
    const struct schema schemas[] = {[KEYS_NUMBERED] = {RDD_TYPE(u64), 1},
                                     [KEYS_PRESENT] = {groups->required, groups->key.count},
                                     [KEYS_GENERAL] = groups->key};
    key_table_init(&groups->table, schemas[groups->form], working_memory);
}

void group_table_init(struct group_table *groups, struct schema key, size_t working_memory) {
    *groups = (struct group_table){.key = key, .required = required_types_new(key)};
    /* One column is its own encoding, so numbering it would gain nothing. */
    bool numbered = key.count > 1 && key.count * MEMORY_PER_NUMBERED_COLUMN <= working_memory;
    bool optional = false;
    for (uint32_t i = 0; i < key.count; i++) {
        optional |= key.types[i].optional;
        numbered &= can_be_numbered(&key.types[i]);
    }
    groups->form = numbered ? KEYS_NUMBERED : optional ? KEYS_PRESENT : KEYS_GENERAL;
    open_table(groups, working_memory);
    if (!numbered) return;
    builder_init(&groups->keys, key, NULL);
    groups->numbered = xcalloc(key.count, sizeof *groups->numbered);
    for (uint32_t i = 0; i < key.count; i++)
        key_table_init(&groups->numbered[i].values, (struct schema){&groups->required[i], 1},
                       working_memory / key.count);
}

static void drop_numbers(struct group_table *groups) {
    if (!groups->numbered) return;
    for (uint32_t i = 0; i < groups->key.count; i++) key_table_fini(&groups->numbered[i].values);
    free(groups->numbered);
    groups->numbered = NULL;
    builder_fini(&groups->keys);
}

void group_table_fini(struct group_table *groups) {
    key_table_fini(&groups->table);
    drop_numbers(groups);
    free(groups->required);
}

void group_table_clear(struct group_table *groups) {
    key_table_clear(&groups->table);
    if (!groups->numbered) return;
    builder_clear(&groups->keys);
    for (uint32_t i = 0; i < groups->key.count; i++) {
        struct numbered_column *column = &groups->numbered[i];
        key_table_clear(&column->values);
        memset(column->numbers_of_bytes, 0, sizeof column->numbers_of_bytes);
    }
}

rdd_batch group_table_keys(struct group_table *groups) {
    return groups->numbered ? *builder_batch(&groups->keys) : key_table_keys(&groups->table);
}

size_t group_table_bytes(const struct group_table *groups) {
    size_t bytes = key_table_bytes(&groups->table);
    if (!groups->numbered) return bytes;
    for (uint32_t i = 0; i < groups->key.count; i++)
        bytes += key_table_bytes(&groups->numbered[i].values);
    return bytes + growing_bytes(builder_bytes(&groups->keys));
}

/* As key_table_insert, but a column with a dictionary has each different value looked up once. */
static uint32_t insert_values(struct key_table *table, const rdd_batch *keys, uint32_t *ids,
                              uint32_t *fresh) {
    struct distinct_values distinct;
    if (keys->column_count > 1 || !distinct_values_find(&distinct, keys->columns, keys->count))
        return key_table_insert(table, keys, ids, fresh);
    struct subset values = {0};
    uint32_t by_value[COUNT_OF(distinct.first_rows)];
    uint32_t added =
        key_table_insert(table, subset_of(&values, keys, distinct.first_rows, distinct.count, NULL),
                         by_value, fresh);
    subset_fini(&values);
    for (uint32_t i = 0; i < added; i++) fresh[i] = distinct.first_rows[fresh[i]];
    distinct_values_spread(&distinct, by_value, ids);
    return added;
}

static uint32_t bits_needed(const struct numbered_column *column) {
    return 32 - (uint32_t)__builtin_clz(key_table_count(&column->values) | 1);
}

/* False unless every value has a number already. */
static bool number_bytes(const struct numbered_column *numbered, const uint8_t *bytes, size_t count,
                         uint32_t *restrict numbers) {
    uint32_t id_bits = 0;
#pragma GCC unroll 4
    for (size_t row = 0; row < count; row++) numbers[row] = numbered->numbers_of_bytes[bytes[row]];
    for (size_t row = 0; row < count; row++) id_bits |= numbers[row] - 1;
    return id_bits != RDD__SKIP;
}

static void number_values(struct numbered_column *numbered, const rdd_batch *values,
                          uint32_t *restrict numbers) {
    const rdd_column column = *values->columns;
    const size_t count = values->count;
    const uint8_t *bytes = !column.starts && column.width == 1 ? (const void *)column.data : NULL;
    if (!bytes || !number_bytes(numbered, bytes, count, numbers)) {
        uint32_t fresh[BATCH_ROWS];
        insert_values(&numbered->values, values, numbers, fresh);
        for (size_t row = 0; row < count; row++) numbers[row]++;
        for (size_t row = 0; bytes && row < count; row++)
            numbered->numbers_of_bytes[bytes[row]] = numbers[row];
    }
    if (column.nulls)
        for (size_t row = 0; row < count; row++) numbers[row] &= column.nulls[row] - 1U;
}

/* Numbers the values, and puts each key's numbers together. False if they have outgrown their bits.
 */
static bool number_keys(struct group_table *groups, const rdd_batch *keys,
                        uint64_t *restrict codes) {
    const size_t count = keys->count;
    bool fit = true;
    memset(codes, 0, count * sizeof *codes);
    for (uint32_t i = 0, shift = 0; i < groups->key.count; shift += groups->numbered[i++].bits) {
        uint32_t numbers[BATCH_ROWS];
        rdd_batch column = batch_columns(keys, i, 1);
        number_values(&groups->numbered[i], &column, numbers);
        fit &= bits_needed(&groups->numbered[i]) <= groups->numbered[i].bits;
        for (size_t row = 0; row < count; row++) codes[row] |= (uint64_t)numbers[row] << shift;
    }
    return fit;
}

/* False if a key would need more than 64 bits. */
static bool share_out_bits(struct group_table *groups) {
    uint32_t needed = 0;
    for (uint32_t i = 0; i < groups->key.count; i++) needed += bits_needed(&groups->numbered[i]);
    if (needed > 64) return false;
    for (uint32_t i = 0; i < groups->key.count; i++) {
        uint32_t spare = needed > DENSE_KEY_BITS ? (64 - needed) / groups->key.count : 0;
        groups->numbered[i].bits = bits_needed(&groups->numbered[i]) + spare;
    }
    return true;
}

/* Inserts into `table` in the current form. RDD__SKIP if the numbers have outgrown their bits. */
static uint32_t insert_in_form(struct group_table *groups, const rdd_batch *keys, uint32_t *ids,
                               uint32_t *fresh) {
    if (groups->form != KEYS_NUMBERED) return insert_values(&groups->table, keys, ids, fresh);
    uint64_t codes[BATCH_ROWS + PADDING / sizeof(uint64_t)];
    if (!number_keys(groups, keys, codes)) return RDD__SKIP;
    rdd_column column = {.data = (const char *)codes, .width = sizeof *codes};
    return key_table_insert(&groups->table, &(rdd_batch){keys->count, 1, .columns = &column}, ids,
                            fresh);
}

/* Inserts the keys again in the order of their ids, which therefore stay the same. */
static void rebuild(struct group_table *groups, enum key_form form) {
    rdd_batch keys = group_table_keys(groups);
    struct key_table old = groups->table;
    struct batch_view slice = {0};
    groups->form =
        form == KEYS_PRESENT && has_absent_key(&keys, groups->key.count) ? KEYS_GENERAL : form;
    open_table(groups, old.working_memory);
    for (uint32_t first = 0; first < keys.count; first += BATCH_ROWS) {
        uint32_t ids[BATCH_ROWS], fresh[BATCH_ROWS], count = MIN(keys.count - first, BATCH_ROWS);
        insert_in_form(groups, batch_view_slice(&slice, &keys, first, count), ids, fresh);
    }
    ASSERT(key_table_count(&groups->table) == keys.count);
    batch_view_fini(&slice);
    key_table_fini(&old);
    if (form != KEYS_NUMBERED) drop_numbers(groups);
}

/* If several columns have about as many values as there are keys, one large table is quicker. */
static bool numbering_pays(const struct group_table *groups) {
    size_t values = 0, keys = key_table_count(&groups->table);
    for (uint32_t i = 0; i < groups->key.count; i++)
        values += key_table_count(&groups->numbered[i].values);
    return values <= keys + keys / 4 + BATCH_ROWS / 2;
}

uint32_t group_table_insert(struct group_table *groups, const rdd_batch *batch, uint32_t *ids,
                            uint32_t *fresh) {
    rdd_batch keys = batch_columns(batch, 0, groups->key.count);
    uint32_t added;
    for (;;) {
        if (groups->form == KEYS_PRESENT && has_absent_key(&keys, groups->key.count))
            rebuild(groups, KEYS_GENERAL);
        added = insert_in_form(groups, &keys, ids, fresh);
        if (added != RDD__SKIP) break;
        rebuild(groups, share_out_bits(groups) ? KEYS_NUMBERED : KEYS_PRESENT);
    }
    if (!groups->numbered) return added;
    if (!builder_add_rows(&groups->keys, &keys, fresh, added)) out_of_memory(batch_bytes(&keys));
    if (!numbering_pays(groups)) rebuild(groups, KEYS_PRESENT);
    return added;
}
