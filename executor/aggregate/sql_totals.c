/* Minimums, maximums, counts and sums of DOUBLE use the loops of RDD_MIN, RDD_MAX and RDD_SUM. This
 * file adds what SQL needs beyond them: NULLs, sums that cannot overflow, and moments.
 *
 * Adding rows and merging totals are nearly the same work. Either way, a row with no value gets the
 * id RDD__SKIP, and a total whose count is still zero is set from a row before any is compared.
 * The minimum or maximum of numbers starts at the far end of their range, so that adding rows to it
 * needs no look at the count. */
#include "executor/aggregate/sql_totals.h"

#include "executor/aggregate/totals.h"
#include "executor/expressions/steps.h"
#include "runtime/base/assert.h"
#include "runtime/base/cpu.h"

#include <math.h>

/* With few groups, each addition would wait for the one before it to the same total. So each group
 * gets several partial sums for the length of a batch, which its rows take in turn. */
enum { FEW_GROUPS = 16, PARTS = 4, FEW_SLOTS = FEW_GROUPS * PARTS };
/* The totals of this many groups stay in the processor's cache, so they are not prefetched. */
enum { CACHED_GROUPS = 4096 };

/* One batch on its way into the totals. */
struct folding {
    const struct running_total *totals;
    rdd_states *const *states;
    const rdd_batch *batch;
    const uint32_t *ids;        /* as for rdd_fold_code */
    bool merging;               /* the batch holds running totals, not arguments */
    bool few_totals;            /* as in struct fold_input */
    uint32_t first_count;       /* the index of the first TOTAL_COUNT */
    uint32_t slot_count;        /* 0 unless the batch has few groups; then the next three are set */
    uint32_t slots[BATCH_ROWS]; /* each row's partial sum */
    uint32_t slot_ids[FEW_SLOTS];  /* each partial sum's group */
    int64_t slot_sizes[FEW_SLOTS]; /* and its number of rows */
    uint32_t present[BATCH_ROWS];  /* room for present_ids */
};

rdd_type running_total_type(const struct running_total *total) {
    if (total->kind == TOTAL_COUNT) return *RDD_TYPE(i64);
    if (total->kind == TOTAL_MOMENTS) return *RDD_TYPE(moments);
    if (total->kind == TOTAL_VALUES) return *RDD_TYPE(bytes);
    if (total->kind == TOTAL_SUM && total->type != RDD_DOUBLE)
        return is_wide(total->type) ? *RDD_TYPE(sum192) : *RDD_TYPE(sum128);
    rdd_type type = *column_type(total->type);
    type.optional = false;
    return type;
}

static bool is_extreme_number(const struct running_total *total) {
    rdd_kind kind = column_type(total->type)->kind;
    return (total->kind == TOTAL_MIN || total->kind == TOTAL_MAX) &&
           (kind == RDD_KIND_I64 || kind == RDD_KIND_F64);
}

rdd_bytes running_total_zero(const struct running_total *total) {
    static const moments zeros; /* the widest running total */
    static const int64_t integers[] = {INT64_MAX, INT64_MIN};
    static const double reals[] = {NAN, -INFINITY};
    const rdd_type type = running_total_type(total);
    const char *zero = (const char *)&zeros;
    if (is_extreme_number(total))
        zero = total->type == RDD_DOUBLE ? (const char *)&reals[total->kind == TOTAL_MAX]
                                         : (const char *)&integers[total->kind == TOTAL_MAX];
    return (rdd_bytes){zero, type_is_fixed(&type) ? type.size : 0};
}

static uint32_t first_count_of(const struct running_total *totals) {
    uint32_t index = 0;
    while (totals[index].kind != TOTAL_COUNT) index++;
    return index;
}

/* One TOTAL_COUNT, which is `own` plus `first` unless they are the same. */
struct counts {
    const char *own, *first;
    size_t stride;
};

static inline int64_t count_at(struct counts counts, uint32_t at) {
    const int64_t *own = (const void *)(counts.own + at * counts.stride);
    const int64_t *first = (const void *)(counts.first + at * counts.stride);
    return *own + (own == first ? 0 : *first);
}

static struct counts counts_in(const rdd_column *columns, uint32_t own, uint32_t first) {
    return (struct counts){columns[own].data, columns[first].data, sizeof(int64_t)};
}

static const rdd_column *input_of(const struct folding *folding, uint32_t index) {
    static const rdd_column no_nulls;
    uint32_t column = folding->merging ? index : folding->totals[index].column;
    return column == EVERY_ROW ? &no_nulls : &folding->batch->columns[column];
}

static uint32_t id_at(const uint32_t *ids, uint32_t row) { return ids ? ids[row] : 0; }

/* The batch's ids, with RDD__SKIP for the rows that have no value for total number `index`. */
static const uint32_t *present_ids(struct folding *folding, uint32_t index) {
    const uint32_t counted_by = folding->totals[index].counted_by;
    const uint8_t *nulls = input_of(folding, counted_by)->nulls;
    struct counts counts = {0};
    if (folding->merging)
        counts = counts_in(folding->batch->columns, counted_by, folding->first_count);
    else if (!nulls)
        return folding->ids;
    for (uint32_t row = 0; row < folding->batch->count; row++) {
        bool absent = folding->merging ? count_at(counts, row) == 0 : nulls[row];
        folding->present[row] = absent ? RDD__SKIP : id_at(folding->ids, row);
    }
    return folding->present;
}

/* ---- Counts and sums. The bytes of a NULL are zero, so sums need not look for them. ---- */

FOLD_LOOP(add_narrow, sum128, sum128_of(sum128_value(*total) + rdd__get_i64(&column, row)))
FOLD_LOOP(add_wide, sum192, sum192_add(*total, sum192_of(wide_in(&column, row))))
FOLD_LOOP(merge_narrow, sum128,
          sum128_of(sum128_value(*total) + sum128_value(rdd__get_sum128(&column, row))))
FOLD_LOOP(merge_wide, sum192, sum192_add(*total, rdd__get_sum192(&column, row)))

static void sum_into(const struct running_total *total, bool merging, struct fold_input input,
                     struct total_array totals) {
    /* A percentile has its bits in one row of its group, and zero in the others. */
    if (total->kind == TOTAL_COUNT || total->kind == TOTAL_PERCENTILE)
        fold_numbers(RDD_ROLE_SUM, RDD_KIND_I64, input, totals);
    else if (total->type == RDD_DOUBLE)
        fold_numbers(RDD_ROLE_SUM, RDD_KIND_F64, input, totals);
    else if (is_wide(total->type))
        (merging ? merge_wide : add_wide)(input, totals);
    else
        (merging ? merge_narrow : add_narrow)(input, totals);
}

static inline void add_count(struct total_array counts, uint32_t id, int64_t added) {
    *(int64_t *)total_at(counts, id) += added;
}

static void count_nulls(const struct folding *folding, uint32_t index, int64_t each,
                        struct total_array counts) {
    const uint8_t *nulls = input_of(folding, index)->nulls;
    const uint32_t count = folding->batch->count, *ids = folding->ids;
    if (!nulls || !memchr(nulls, 1, count)) return;
    for (uint32_t row = 0; row < count; row++)
        add_count(counts, id_at(ids, row), each * nulls[row]);
}

static void count_rows(const struct folding *folding, uint32_t index, struct total_array counts) {
    const uint32_t count = folding->batch->count, *ids = folding->ids;
    const struct fold_input rows = {NULL, ids, count, folding->few_totals};
    count_nulls(folding, index, -1, counts);
    if (index != folding->first_count)
        count_nulls(folding, folding->first_count, 1, counts);
    else if (folding->slot_count)
        for (uint32_t slot = 0; slot < folding->slot_count; slot++)
            add_count(counts, folding->slot_ids[slot], folding->slot_sizes[slot]);
    else if (ids)
        FOLD_EACH_ROW(int64_t, rows, counts, ++*total);
    else
        add_count(counts, 0, count);
}

/* The integers as int64_t, if they are so small that a batch of them cannot overflow one; or NULL.
 */
WIDER_VECTORS static const char *small_integers(rdd_sql_type type, const char *values, size_t count,
                                                int64_t room[BATCH_ROWS]) {
    enum { MOST_DIGITS = 15, MOST_BITS = 51 };
    const uint64_t *words = (const void *)values, half = (uint64_t)1 << MOST_BITS;
    if (is_decimal(type) && rdd_precision(type) <= MOST_DIGITS) return values;
    uint64_t excess = 0;
    if (!is_wide(type)) {
        for (size_t row = 0; row < count; row++) excess |= (words[row] + half) >> (MOST_BITS + 1);
        return excess ? NULL : values;
    }
    for (size_t row = 0; row < count; row++) {
        uint64_t low = words[2 * row], high = words[2 * row + 1];
        excess |= (low + half) >> (MOST_BITS + 1) | (high + (low >> 63));
        room[row] = (int64_t)low;
    }
    return excess ? NULL : (const char *)room;
}

static void sum_by_parts(const struct folding *folding, const struct running_total *total,
                         const char *values, struct total_array totals) {
    const uint32_t count = folding->batch->count;
    const size_t size = running_total_type(total).size;
    sum192 room[1 + FEW_SLOTS] = {0};
    int64_t narrowed[BATCH_ROWS];
    struct total_array parts = {(char *)&room[1], size};
    const char *small =
        total->type == RDD_DOUBLE ? NULL : small_integers(total->type, values, count, narrowed);
    struct fold_input rows = {small ? small : values, folding->slots, count, true};
    if (small)
        fold_numbers(RDD_ROLE_SUM, RDD_KIND_I64, rows, parts);
    else
        sum_into(total, false, rows, parts);
    /* Each of those sums lies in the low word of a total, and the others need its sign. */
    for (uint32_t slot = 0; small && slot < folding->slot_count; slot++) {
        int64_t *low = total_at(parts, slot);
        memset(low + 1, *low < 0 ? 0xff : 0, size - sizeof *low);
    }
    sum_into(total, true,
             (struct fold_input){parts.first, folding->slot_ids, folding->slot_count, true},
             totals);
}

static void fold_sum(const struct folding *folding, uint32_t index) {
    const struct running_total *total = &folding->totals[index];
    const rdd_column *column = input_of(folding, index);
    struct total_array totals = total_array_of(folding->states[index]);
    struct fold_input input = {column->data, folding->ids, folding->batch->count,
                               folding->few_totals};
    if (total->kind == TOTAL_COUNT && !folding->merging) {
        count_rows(folding, index, totals);
    } else if (folding->slot_count) {
        sum_by_parts(folding, total, column->data, totals);
    } else {
        sum_into(total, folding->merging, input, totals);
    }
}

WIDER_VECTORS static void plan_partial_sums(struct folding *folding) {
    const uint32_t count = folding->batch->count, *ids = folding->ids;
    if (!ids || count < BATCH_ROWS / 4) return;
    uint32_t id_bits = 0;
    for (uint32_t row = 0; row < count; row++) id_bits |= ids[row];
    folding->few_totals = id_bits < CACHED_GROUPS;
    if (id_bits >= FEW_GROUPS) return;
    for (uint32_t row = 0; row < count; row++) folding->slots[row] = ids[row] * PARTS + row % PARTS;
    memset(folding->slot_sizes, 0, sizeof folding->slot_sizes);
    for (uint32_t row = 0; row < count; row++) folding->slot_sizes[folding->slots[row]]++;
    for (uint32_t slot = 0; slot < FEW_SLOTS; slot++) {
        folding->slot_ids[slot] = slot / PARTS;
        if (folding->slot_sizes[slot]) folding->slot_count = slot + 1;
    }
}

/* ---- Totals that are one of their values ---- */

static void fold_choice(struct folding *folding, uint32_t index) {
    const struct running_total *total = &folding->totals[index];
    const rdd_type type = running_total_type(total);
    const uint32_t *ids = present_ids(folding, index), count = folding->batch->count;
    const struct counts counts = {folding->states[total->counted_by]->data,
                                  folding->states[folding->first_count]->data,
                                  total_array_of(folding->states[folding->first_count]).stride};
    rdd_states *states = folding->states[index];
    rdd_batch values = {count, 1, .columns = input_of(folding, index)};
    /* The row that is set last stays: the batch's last for TOTAL_LAST, and otherwise its first. */
    const bool last = total->kind == TOTAL_LAST;
    const bool sets = folding->merging || !is_extreme_number(total);
    for (uint32_t at = 0; sets && at < count && (ids || last || !count_at(counts, 0)); at++) {
        uint32_t row = last ? at : count - 1 - at, id = id_at(ids, row);
        if (id != RDD__SKIP && (last || !count_at(counts, id)))
            set_total(&type, states, id, rdd_cell(values.columns, row));
    }
    if (total->kind == TOTAL_MIN || total->kind == TOTAL_MAX)
        fold_extremes(total->kind == TOTAL_MIN ? RDD_ROLE_MIN : RDD_ROLE_MAX, &type, states, ids,
                      &values);
}

static __attribute__((noinline)) void fold_moments(struct folding *folding, uint32_t index) {
    const uint32_t *ids = present_ids(folding, index);
    const struct total_array totals = total_array_of(folding->states[index]);
    const rdd_column input = *input_of(folding, index);
    const bool merging = folding->merging;
    for (uint32_t row = 0, count = folding->batch->count; row < count; row++) {
        uint32_t id = id_at(ids, row);
        if (ids && row + FOLD_PREFETCH_DISTANCE < count)
            __builtin_prefetch(total_at(totals, ids[row + FOLD_PREFETCH_DISTANCE]));
        if (id == RDD__SKIP) continue;
        /* For a pair, the compiler can leave out much of the merge. */
        if (merging)
            moments_merge(total_at(totals, id), moments_in(rdd_cell(&input, row)));
        else
            moments_merge(total_at(totals, id), moments_of(pair_in(rdd_cell(&input, row))));
    }
}

static void fold_values(struct folding *folding, uint32_t index) {
    ASSERT(!folding->merging); /* select_percentiles takes them first */
    add_to_lists(folding->states[index], present_ids(folding, index),
                 &(rdd_batch){folding->batch->count, 1, .columns = input_of(folding, index)});
}

static void fold_totals(rdd_states *const *states, const uint32_t *ids, const rdd_batch *batch,
                        rdd_task *task, bool merging) {
    struct folding folding; /* Its arrays are too large to clear for each batch. */
    folding.totals = rdd_env(task);
    folding.states = states;
    folding.batch = batch;
    folding.ids = ids;
    folding.merging = merging;
    folding.few_totals = false;
    folding.first_count = first_count_of(folding.totals);
    folding.slot_count = 0;
    if (!merging) plan_partial_sums(&folding);
    const uint32_t count = (uint32_t)(rdd_env_size(task) / sizeof *folding.totals);
    for (uint32_t i = 0; i < count; i++) {
        enum total_kind kind = folding.totals[i].kind;
        if (kind == TOTAL_SUM || (kind == TOTAL_PERCENTILE && merging))
            fold_sum(&folding, i);
        else if (kind == TOTAL_MOMENTS)
            fold_moments(&folding, i);
        else if (kind == TOTAL_VALUES)
            fold_values(&folding, i);
        else if (kind != TOTAL_COUNT && kind != TOTAL_PERCENTILE)
            fold_choice(&folding, i);
    }
    /* Counts go last, since fold_choice needs them as they were before this batch. */
    for (uint32_t i = 0; i < count; i++)
        if (folding.totals[i].kind == TOTAL_COUNT) fold_sum(&folding, i);
}

static void run_add(rdd_states *const *states, const uint32_t *ids, const rdd_batch *batch,
                    rdd_task *task) {
    fold_totals(states, ids, batch, task, false);
}

static void run_merge(rdd_states *const *states, const uint32_t *ids, const rdd_batch *batch,
                      rdd_task *task) {
    fold_totals(states, ids, batch, task, true);
}

/* ---- A total for each row, for keys that seldom repeat ---- */

static rdd_column argument_of(const struct running_total *total, const rdd_batch *batch) {
    return total->column == EVERY_ROW ? (rdd_column){0} : batch->columns[total->column];
}

/* `room` has a zeroed total for each row, and a spare one before them. */
static rdd_column totals_of_rows(const struct running_total *totals, uint32_t index,
                                 const rdd_batch *batch, const uint32_t *rows, char *room) {
    const struct running_total *total = &totals[index], *first = &totals[first_count_of(totals)];
    rdd_column input = argument_of(total, batch), first_input = argument_of(first, batch);
    if (total->kind == TOTAL_COUNT) {
        for (uint32_t row = 0; row < batch->count; row++)
            ((int64_t *)(void *)room)[row] =
                (total == first || column_is_null(&first_input, row)) - column_is_null(&input, row);
    } else if (total->kind == TOTAL_VALUES) {
        uint32_t *starts = (uint32_t *)(void *)room, *ends = starts + batch->count;
        for (uint32_t row = 0; row < batch->count; row++) {
            starts[row] = row * input.width;
            ends[row] = starts[row] + (column_is_null(&input, row) ? 0 : input.width);
        }
        return (rdd_column){input.data, .starts = starts, .ends = ends};
    } else if (total->kind == TOTAL_MOMENTS) {
        for (uint32_t row = 0; row < batch->count; row++)
            ((moments *)(void *)room)[row] = moments_in(rdd_cell(&input, row));
    } else if (total->kind == TOTAL_SUM) {
        sum_into(total, false, (struct fold_input){input.data, rows, batch->count, true},
                 (struct total_array){room, running_total_type(total).size});
    } else if (total->kind != TOTAL_PERCENTILE) {
        input.nulls = NULL;
        return input;
    }
    return (rdd_column){.data = room, .width = running_total_type(total).size};
}

static void run_create(const rdd_batch *batch, rdd_out *out, rdd_task *task) {
    const struct running_total *totals = rdd_env(task);
    const uint32_t width = builder_of(out)->schema.count;
    uint32_t rows[BATCH_ROWS];
    for (uint32_t row = 0; row < batch->count; row++) rows[row] = row;
    const size_t stride = (batch->count + 1) * sizeof(moments);
    char *room = rdd_scratch(task, width * (stride + sizeof(rdd_column)) + PADDING);
    rdd_column *columns = (rdd_column *)(void *)(room + width * stride);
    for (uint32_t i = 0; i < width; i++, room += stride) {
        size_t size = MAX(running_total_type(&totals[i]).size, sizeof(uint64_t));
        memset(room, 0, (batch->count + 1) * size);
        columns[i] = totals_of_rows(totals, i, batch, rows, room + size);
    }
    builder_add_range(builder_of(out), columns, 0, batch->count);
}

/* ---- From running totals to SQL values ---- */

enum { FINISHED_BYTES = sizeof(int128) + 1 }; /* a value and its mark for NULL */

/* Rewrites exact sums as values of their SQL type, in `room`. */
static bool finish_sums(rdd_sql_type argument, rdd_column *column, uint32_t count, char *room,
                        struct error *error) {
    rdd_sql_type type = total_type(TOTAL_SUM, argument);
    for (uint32_t row = 0; row < count; row++) {
        sum192 sum = is_wide(argument) ? rdd__get_sum192(column, row)
                                       : sum192_of(sum128_value(rdd__get_sum128(column, row)));
        if (!sum_store(sum, type, room, row, error)) return false;
    }
    *column = (rdd_column){.data = room, .width = column_type(type)->size};
    return true;
}

/* Rewrites the column in `room`, with the zeros that a NULL must have. */
static void blank_extremes(rdd_column *column, uint32_t count, char *room) {
    for (uint32_t row = 0; row < count; row++)
        ((int64_t *)(void *)room)[row] = column->nulls[row] ? 0 : rdd__get_i64(column, row);
    column->data = room;
}

static void run_finish(const rdd_batch *batch, rdd_out *out, rdd_task *task) {
    const struct running_total *totals = rdd_env(task);
    const uint32_t keys = batch->column_count - (uint32_t)(rdd_env_size(task) / sizeof *totals);
    const uint32_t width = builder_of(out)->schema.count, count = batch->count;
    const size_t rows = round_up(count, 16), stride = rows * FINISHED_BYTES;
    char *room = rdd_scratch(task, (width - keys) * stride + width * sizeof(rdd_column) + PADDING);
    rdd_column *columns = (rdd_column *)(void *)(room + (width - keys) * stride);
    memcpy(columns, batch->columns, width * sizeof *columns);
    for (uint32_t i = keys; i < width; i++, room += stride) {
        const struct running_total *total = &totals[i - keys];
        struct error error;
        struct counts counts =
            counts_in(batch->columns + keys, total->counted_by, first_count_of(totals));
        if (total->kind == TOTAL_COUNT) {
            for (uint32_t row = 0; row < count; row++)
                ((int64_t *)(void *)room)[row] = count_at(counts, row);
            columns[i].data = room;
            continue;
        }
        if (total->kind == TOTAL_SUM && total->type != RDD_DOUBLE &&
            !finish_sums(total->type, &columns[i], count, room, &error)) {
            refuse_data(task, error.message);
            return;
        }
        uint8_t *nulls = (uint8_t *)room + rows * sizeof(int128);
        for (uint32_t row = 0; row < count; row++) nulls[row] = count_at(counts, row) == 0;
        columns[i].nulls = nulls;
        if (is_extreme_number(total)) blank_extremes(&columns[i], count, room);
    }
    emit_batch(builder_of(out), &(rdd_batch){count, width, .columns = columns});
}

static const rdd_code add_code = {"totals", RDD_ROLE_FOLD, .run = (void (*)(void))run_add};
static const rdd_code merge_code = {"totals", RDD_ROLE_FOLD, .run = (void (*)(void))run_merge};
static const rdd_code create_code = {"totals", RDD_ROLE_MAP, .run = (void (*)(void))run_create};
static const rdd_code finish_code = {"totals", RDD_ROLE_MAP, .run = (void (*)(void))run_finish};

const rdd_fn add_to_totals = {.code = &add_code};
const rdd_fn merge_totals = {.code = &merge_code};
const rdd_fn create_totals_of_rows = {.code = &create_code};
const rdd_fn finish_totals = {.code = &finish_code};
