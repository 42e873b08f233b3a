#include "executor/aggregate/group_table.h"

#include "runtime/base/assert.h"

static bool is_packable(const rdd_type *type) {
    if (type->kind == RDD_KIND_CHAR) return type->depth <= 1;
    return type_is_fixed(type) && (type->kind <= RDD_KIND_U64 || type->kind == RDD_KIND_BOOLEAN);
}

static void open_table(struct group_table *groups, size_t working_memory) {
    const struct schema schemas[] = {[KEYS_PACKED] = {RDD_TYPE(u64), 1},
                                     [KEYS_PRESENT] = {groups->required, groups->key.count},
                                     [KEYS_GENERAL] = groups->key};
    key_table_init(&groups->table, schemas[groups->form], working_memory);
}

void group_table_init(struct group_table *groups, struct schema key, size_t working_memory) {
    *groups = (struct group_table){.key = key, .required = xcalloc(key.count, sizeof(rdd_type))};
    bool optional = false, packable = key.count <= MAX_PACKED_COLUMNS;
    for (uint32_t i = 0; i < key.count; i++) {
        groups->required[i] = key.types[i];
        groups->required[i].optional = false;
        optional |= key.types[i].optional;
        packable &= is_packable(&key.types[i]);
    }
    /* One column is its own encoding, so packing it would gain nothing. */
    groups->form = packable && key.count > 1 ? KEYS_PACKED : optional ? KEYS_PRESENT : KEYS_GENERAL;
    open_table(groups, working_memory);
}

void group_table_fini(struct group_table *groups) {
    key_table_fini(&groups->table);
    buffer_fini(&groups->memory);
    free(groups->required);
}

static bool all_have_width(const rdd_column *column, uint32_t count, uint32_t width) {
    if (!column->starts) return column->width == width;
    uint32_t differences = 0;
    for (uint32_t row = 0; row < count; row++)
        differences |= (column->ends[row] - column->starts[row]) ^ width;
    return !differences;
}

/* The cheapest form that suits both the batch and the keys so far. An empty table takes its packed
 * widths from the batch. */
static enum key_form form_for(struct group_table *groups, const rdd_batch *batch) {
    bool packs = groups->form == KEYS_PACKED;
    size_t packed_size = 0;
    for (uint32_t i = 0; i < groups->key.count && groups->form != KEYS_GENERAL; i++) {
        const rdd_column *column = &batch->columns[i];
        if (column->nulls && memchr(column->nulls, 1, batch->count)) return KEYS_GENERAL;
        if (!packs) continue;
        if (!key_table_count(&groups->table))
            groups->widths[i] = (uint32_t)rdd_cell(column, 0).size;
        packed_size += groups->widths[i];
        packs = groups->widths[i] && packed_size <= sizeof(uint64_t) &&
                all_have_width(column, batch->count, groups->widths[i]);
    }
    return packs ? KEYS_PACKED : MAX(groups->form, KEYS_PRESENT);
}

/* The first column takes the lowest bytes of each code. */
static rdd_column packed_keys(struct group_table *groups, const rdd_batch *batch) {
    const uint32_t count = batch->count;
    uint64_t *restrict codes = buffer_reset(&groups->memory, count * sizeof *codes);
    memset(codes, 0, count * sizeof *codes);
    for (uint32_t i = 0, shift = 0; i < groups->key.count; shift += 8 * groups->widths[i++]) {
        const rdd_column column = batch->columns[i];
        if (!column.starts && column.width == 1) {
            for (uint32_t row = 0; row < count; row++)
                codes[row] |= (uint64_t)(uint8_t)column.data[row] << shift;
            continue;
        }
        const uint64_t mask = UINT64_MAX >> (64 - 8 * groups->widths[i]);
        for (uint32_t row = 0; row < count; row++) {
            uint64_t bits;
            memcpy(&bits, rdd_cell(&column, row).data, sizeof bits);
            codes[row] |= (bits & mask) << shift;
        }
    }
    return (rdd_column){.data = (const char *)codes, .width = sizeof *codes};
}

rdd_batch group_table_keys(struct group_table *groups) {
    rdd_batch keys = key_table_keys(&groups->table);
    if (groups->form != KEYS_PACKED) return keys;
    size_t stride = round_up(keys.count, sizeof(uint64_t));
    char *to = buffer_reset(&groups->memory, stride * sizeof(uint64_t));
    for (size_t i = 0, offset = 0; i < groups->key.count; offset += groups->widths[i++]) {
        char *values = to + offset * stride;
        size_t width = groups->widths[i];
        for (size_t id = 0; id < keys.count; id++)
            memcpy(values + id * width, rdd_cell(keys.columns, id).data + offset, width);
        groups->unpacked[i] = (rdd_column){.data = values, .width = groups->widths[i]};
    }
    return (rdd_batch){keys.count, groups->key.count, .columns = groups->unpacked};
}

/* Inserts the keys again in the order of their ids, which therefore stay the same. */
static void change_form(struct group_table *groups, enum key_form form) {
    rdd_batch keys = group_table_keys(groups);
    struct key_table old = groups->table;
    struct batch_view slice = {0};
    groups->form = form;
    open_table(groups, old.working_memory);
    for (uint32_t first = 0; first < keys.count; first += BATCH_ROWS) {
        uint32_t ids[BATCH_ROWS], fresh[BATCH_ROWS], count = MIN(keys.count - first, BATCH_ROWS);
        key_table_insert(&groups->table, batch_view_slice(&slice, &keys, first, count), ids, fresh);
    }
    ASSERT(key_table_count(&groups->table) == keys.count);
    batch_view_fini(&slice);
    key_table_fini(&old);
}

uint32_t group_table_insert(struct group_table *groups, const rdd_batch *batch, uint32_t *ids,
                            uint32_t *fresh) {
    enum key_form form = form_for(groups, batch);
    if (form != groups->form) change_form(groups, form);
    if (form != KEYS_PACKED) return key_table_insert(&groups->table, batch, ids, fresh);
    rdd_column codes = packed_keys(groups, batch);
    return key_table_insert(&groups->table, &(rdd_batch){batch->count, 1, .columns = &codes}, ids,
                            fresh);
}
