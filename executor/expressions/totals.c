/* GROUP BY: subtotals within each batch, and the fold that merges them in the shuffle. */
#include "executor/expressions/steps.h"
#include "executor/shuffle/keys.h"

#include <math.h>
#include <xxhash.h>

rdd_value total_identity(enum total_kind kind) {
    switch (kind) {
    case TOTAL_MIN_BIGINT: return rdd_bigint(INT64_MAX);
    case TOTAL_MAX_BIGINT: return rdd_bigint(INT64_MIN);
    case TOTAL_SUM_DOUBLE: return rdd_double(0);
    case TOTAL_MIN_DOUBLE: return rdd_double(NAN);
    case TOTAL_MAX_DOUBLE: return rdd_double(-INFINITY);
    case TOTAL_MIN_STRING:
    case TOTAL_MAX_STRING: return rdd_string("");
    default: return rdd_bigint(0);
    }
}

static bool is_text(enum total_kind kind) { return kind >= TOTAL_MIN_STRING; }

/* ---- Folding a column into totals ---- */

struct folding {
    const rdd_column *column;
    const uint32_t *ids; /* as for rdd_fold_code */
    uint32_t count;
    bool skips; /* ids may be RDD__SKIP */
    bool overflowed;
};

/* clang-format off */
#define FOLD(T, update) \
    do { \
        rdd_##T *totals = data, total = totals[0]; \
        for (uint32_t row = 0; !ids && row < count; row++) { \
            rdd_##T value = rdd__get_##T(&column, row); \
            if (!column_is_null(&column, row)) (update); \
        } \
        totals[0] = total; \
        for (uint32_t row = 0; ids && row < count; row++) { \
            if (!dense && (ids[row] == RDD__SKIP || column_is_null(&column, row))) continue; \
            rdd_##T value = rdd__get_##T(&column, row); \
            total = totals[ids[row]]; \
            (update); \
            totals[ids[row]] = total; \
        } \
    } while (0)
/* clang-format on */

/* Counts are folded as sums. */
static void fold_numbers(struct folding *folding, enum total_kind kind, void *data) {
    const rdd_column column = *folding->column;
    const uint32_t *ids = folding->ids, count = folding->count;
    const bool dense = !folding->skips && !column.nulls;
    bool overflowed = false;
    switch (kind) {
    case TOTAL_MIN_BIGINT: FOLD(i64, total = MIN(total, value)); break;
    case TOTAL_MAX_BIGINT: FOLD(i64, total = MAX(total, value)); break;
    case TOTAL_SUM_DOUBLE: FOLD(f64, total += value); break;
    case TOTAL_MIN_DOUBLE: FOLD(f64, total = real_less(value, total) ? value : total); break;
    case TOTAL_MAX_DOUBLE: FOLD(f64, total = real_less(total, value) ? value : total); break;
    default: FOLD(i64, overflowed |= __builtin_add_overflow(total, value, &total));
    }
    folding->overflowed |= overflowed;
}

/* Cells and stored totals alike have PADDING after them, as key_compare needs. */
static inline bool improves(enum total_kind kind, rdd_bytes value, rdd_bytes total) {
    if (!value.size || !total.size) return value.size;
    int order = key_compare(value, total);
    return kind == TOTAL_MIN_STRING ? order < 0 : order > 0;
}

static void report_overflow(rdd_task *task) {
    refuse_data(task, "a sum overflows BIGINT; cast its argument to DOUBLE");
}

static void run_merge(rdd_states *const *states, const uint32_t *ids, const rdd_batch *batch,
                      rdd_task *task) {
    const struct total *totals = rdd_env(task);
    struct folding folding = {.ids = ids, .count = batch->count, .skips = true};
    for (uint32_t i = 0; i < batch->column_count; i++) {
        folding.column = &batch->columns[i];
        if (!is_text(totals[i].kind)) {
            fold_numbers(&folding, totals[i].kind, states[i]->data);
            continue;
        }
        for (uint32_t row = 0; row < batch->count; row++) {
            uint32_t id = ids ? ids[row] : 0;
            rdd_bytes value = rdd_cell(folding.column, row);
            const rdd_bytes *held = (const void *)states[i]->data;
            if (id != RDD__SKIP && improves(totals[i].kind, value, held[id]))
                rdd__set_state(states[i], id, value);
        }
    }
    if (folding.overflowed) report_overflow(task);
}

/* ---- Finding the groups of a batch ---- */

enum { SLOT_BITS = 13, SLOTS = 1 << SLOT_BITS, BATCHES_UNGROUPED = 31 };

struct grouping {
    const struct total *keys, *totals;
    uint32_t key_count, total_count;
    uint32_t ungrouped; /* batches left to pass through before grouping is tried again */
    uint32_t group_count;
    rdd_column *columns; /* the keys, then the totals */
    struct buffer memory;
    uint64_t codes[BATCH_ROWS];
    uint64_t group_codes[BATCH_ROWS];
    int64_t sizes[BATCH_ROWS];
    uint32_t ids[BATCH_ROWS];
    uint32_t first_rows[BATCH_ROWS];
    uint16_t slots[SLOTS]; /* a group's id + 1 */
};

static void *grouping_new(rdd_task *task) {
    struct grouping *grouping = xcalloc(1, sizeof *grouping);
    uint32_t count = (uint32_t)(rdd_env_size(task) / sizeof(struct total));
    grouping->keys = rdd_env(task);
    while (grouping->key_count < count && grouping->keys[grouping->key_count].kind == TOTAL_KEY)
        grouping->key_count++;
    grouping->totals = grouping->keys + grouping->key_count;
    grouping->total_count = count - grouping->key_count;
    grouping->columns = xcalloc(count, sizeof *grouping->columns);
    return grouping;
}

static void grouping_free(void *state, RDD__UNUSED rdd_task *task) {
    struct grouping *grouping = state;
    buffer_fini(&grouping->memory);
    free(grouping->columns);
    free(grouping);
}

/* Up to 8 bytes, which have PADDING after them, as a number. */
static inline uint64_t short_cell(const char *data, size_t size) {
    uint64_t bits;
    memcpy(&bits, data, sizeof bits);
    return size < 8 ? bits & (((uint64_t)1 << size * 8) - 1) : bits;
}

/* Keys that fit in 8 bytes together are their own codes. */
static bool pack_keys(struct grouping *grouping, uint32_t count) {
    size_t width = 0;
    for (uint32_t i = 0; i < grouping->key_count; i++) {
        if (grouping->columns[i].starts || grouping->columns[i].nulls) return false;
        width += grouping->columns[i].width;
    }
    if (width > 8) return false;
    uint64_t *restrict codes = grouping->codes;
    for (uint32_t i = 0; i < grouping->key_count; i++) {
        const uint8_t *data = (const uint8_t *)grouping->columns[i].data;
        size_t size = grouping->columns[i].width;
        for (uint32_t row = 0; size == 1 && row < count; row++)
            codes[row] = codes[row] << 8 | data[row];
        for (uint32_t row = 0; size > 1 && row < count; row++)
            codes[row] =
                codes[row] << size * 8 % 64 | short_cell((const char *)data + row * size, size);
    }
    return true;
}

/* BIGINT and DOUBLE keys with no NULL, which get loops of their own. */
static bool is_plain_words(const rdd_column *column) {
    return !column->starts && !column->nulls && column->width == sizeof(uint64_t);
}

/* It may be weak, since keys that collide only cost a batch its subtotals. */
static inline uint64_t code_with(uint64_t code, uint64_t bits) {
    code *= 0xd6e8feb86659fd93U;
    return (code << 32 | code >> 32) + bits;
}

static void hash_keys(struct grouping *grouping, uint32_t count) {
    uint64_t *restrict codes = grouping->codes;
    for (uint32_t i = 0; i < grouping->key_count; i++) {
        const rdd_column column = grouping->columns[i];
        bool plain = is_plain_words(&column);
        for (uint32_t row = 0; plain && row < count; row++)
            codes[row] = code_with(codes[row], rdd__get_u64(&column, row));
        for (uint32_t row = 0; !plain && row < count; row++) {
            rdd_bytes cell = rdd_cell(&column, row);
            uint64_t bits = cell.size <= 8 ? short_cell(cell.data, cell.size)
                                           : XXH3_64bits(cell.data, cell.size);
            uint64_t shape = column_is_null(&column, row) ? UINT32_MAX : cell.size;
            codes[row] = code_with(codes[row] + shape, bits);
        }
    }
}

static void group_by_code(struct grouping *grouping, uint32_t count) {
    uint32_t groups = 0;
    memset(grouping->slots, 0, sizeof grouping->slots);
    for (uint32_t row = 0; row < count; row++) {
        uint64_t code = grouping->codes[row];
        size_t slot = code * 0x9e3779b97f4a7c15U >> (64 - SLOT_BITS);
        uint32_t found;
        while ((found = grouping->slots[slot]) &&
               RDD__UNLIKELY(grouping->group_codes[found - 1] != code))
            slot = (slot + 1) % SLOTS;
        if (!found) {
            grouping->group_codes[groups] = code;
            grouping->first_rows[groups] = row;
            found = grouping->slots[slot] = (uint16_t)++groups;
        }
        grouping->ids[row] = found - 1;
    }
    grouping->group_count = groups;
}

/* Whether rows with equal hashes really have equal keys. */
static bool groups_are_exact(const struct grouping *grouping, uint32_t count) {
    bool same = true;
    for (uint32_t i = 0; i < grouping->key_count; i++) {
        const rdd_column column = grouping->columns[i];
        bool plain = is_plain_words(&column);
        for (uint32_t row = 0; plain && row < count; row++)
            same &= rdd__get_u64(&column, row) ==
                    rdd__get_u64(&column, grouping->first_rows[grouping->ids[row]]);
        for (uint32_t row = 0; !plain && row < count; row++) {
            uint32_t first = grouping->first_rows[grouping->ids[row]];
            rdd_bytes a = rdd_cell(&column, row), b = rdd_cell(&column, first);
            same &=
                a.size == b.size && column_is_null(&column, row) == column_is_null(&column, first);
            same &= a.size <= 8 ? short_cell(a.data, a.size) == short_cell(b.data, a.size)
                                : rdd_equal(a, b);
        }
    }
    return same;
}

/* With few groups, each addition would wait for the one before it to the same total. So a group is
 * split into buckets that rows take in turn. A bucket that gets no row keeps its identity. */
static void split_into_buckets(struct grouping *grouping, uint32_t count) {
    enum { BUCKETS = 4, MOST_GROUPS = 16 };
    if (grouping->group_count > MOST_GROUPS || count < BATCH_ROWS / 4 || !grouping->total_count)
        return;
    for (uint32_t row = 0; row < count; row++)
        grouping->ids[row] = grouping->ids[row] * BUCKETS + row % BUCKETS;
    grouping->group_count *= BUCKETS;
    for (uint32_t id = grouping->group_count; id-- > 0;)
        grouping->first_rows[id] = grouping->first_rows[id / BUCKETS];
}

/* The shuffle merges equal keys in any case, so a group for each row is always right. */
static void find_groups(struct grouping *grouping, uint32_t count) {
    if (grouping->ungrouped) {
        grouping->ungrouped--;
    } else {
        memset(grouping->codes, 0, count * sizeof *grouping->codes);
        bool packed = pack_keys(grouping, count);
        if (!packed) hash_keys(grouping, count);
        group_by_code(grouping, count);
        if (grouping->group_count > BATCH_ROWS / 3) grouping->ungrouped = BATCHES_UNGROUPED;
        if (packed || groups_are_exact(grouping, count)) return;
    }
    for (uint32_t row = 0; row < count; row++) grouping->ids[row] = grouping->first_rows[row] = row;
    grouping->group_count = count;
}

/* ---- The subtotals of a batch ---- */

static rdd_column count_present(const struct grouping *grouping, const struct folding *folding,
                                int64_t *counts) {
    const uint8_t *nulls = folding->column->nulls;
    memcpy(counts, grouping->sizes, grouping->group_count * sizeof *counts);
    for (uint32_t row = 0; nulls && row < folding->count; row++)
        counts[folding->ids ? folding->ids[row] : 0] -= nulls[row];
    return (rdd_column){.data = (const char *)counts, .width = sizeof *counts};
}

/* The totals borrow the batch's text. */
static rdd_column best_texts(const struct folding *folding, enum total_kind kind, uint32_t groups,
                             uint32_t *starts) {
    uint32_t *ends = starts + groups;
    rdd_column best = {.data = folding->column->data, .starts = starts, .ends = ends};
    memset(starts, 0, sizeof *starts * 2 * groups);
    for (uint32_t row = 0; row < folding->count; row++) {
        uint32_t id = folding->ids ? folding->ids[row] : 0;
        rdd_bytes value = rdd_cell(folding->column, row);
        if (!improves(kind, value, rdd_cell(&best, id))) continue;
        starts[id] = (uint32_t)(value.data - best.data);
        ends[id] = starts[id] + (uint32_t)value.size;
    }
    return best;
}

static rdd_column subtotals(const struct grouping *grouping, struct folding *folding,
                            enum total_kind kind, void *room) {
    if (kind == TOTAL_COUNT) return count_present(grouping, folding, room);
    if (is_text(kind)) return best_texts(folding, kind, grouping->group_count, room);
    rdd_value identity = total_identity(kind);
    for (size_t id = 0; id < grouping->group_count; id++)
        memcpy((int64_t *)room + id, &identity.bigint, sizeof identity.bigint);
    fold_numbers(folding, kind, room);
    return (rdd_column){.data = room, .width = sizeof identity.bigint};
}

/* Without `nulls` if there are none. */
static rdd_column input_of(const rdd_batch *batch, struct total total) {
    if (total.column == EVERY_ROW) return (rdd_column){0};
    rdd_column column = batch->columns[total.column];
    if (column.nulls && !memchr(column.nulls, 1, batch->count)) column.nulls = NULL;
    return column;
}

static void run_subtotals(const rdd_batch *batch, rdd_out *out, rdd_task *task) {
    struct grouping *grouping = rdd_partition_state(task);
    rdd_column *keys = grouping->columns, *totals = keys + grouping->key_count;
    for (uint32_t i = 0; i < grouping->key_count; i++) keys[i] = input_of(batch, grouping->keys[i]);
    if (grouping->key_count) {
        find_groups(grouping, batch->count);
        split_into_buckets(grouping, batch->count);
        memset(grouping->sizes, 0, grouping->group_count * sizeof *grouping->sizes);
        for (uint32_t row = 0; row < batch->count; row++) grouping->sizes[grouping->ids[row]]++;
    } else {
        grouping->group_count = 1;
        grouping->sizes[0] = batch->count;
    }

    size_t stride = grouping->group_count * sizeof(int64_t);
    char *room = buffer_reset(&grouping->memory, grouping->total_count * stride);
    rdd_column input;
    struct folding folding = {&input, grouping->key_count ? grouping->ids : NULL,
                              .count = batch->count};
    for (uint32_t i = 0; i < grouping->total_count; i++) {
        input = input_of(batch, grouping->totals[i]);
        totals[i] = subtotals(grouping, &folding, grouping->totals[i].kind, room + i * stride);
    }
    struct pick picks[] = {{keys, grouping->key_count, .rows = grouping->first_rows},
                           {totals, grouping->total_count, .first = 0}};
    if (folding.overflowed)
        report_overflow(task);
    else
        builder_add_picks(builder_of(out), picks, COUNT_OF(picks), grouping->group_count);
}

static const rdd_code subtotal_code = {"subtotals", RDD_ROLE_MAP,
                                       .run = (void (*)(void))run_subtotals};
static const rdd_code merge_code = {"totals", RDD_ROLE_FOLD, .run = (void (*)(void))run_merge};

const rdd_fn subtotal_step = {&subtotal_code, .hooks = {.partition_setup = grouping_new,
                                                        .partition_teardown = grouping_free}};
const rdd_fn merge_totals = {.code = &merge_code};
