/* Turns the keys of one side of a join into conditions on the other. A range is cheap to test, and
 * lets a source skip whole parts. A bitmap of integers costs far less than the join's own probe,
 * and drops rows before their other columns are read. A set of other values costs about as much as
 * the probe, so it is used only where it spares a shuffle or other work many rows. */
#include "driver/sql/optimizer/conditions.h"
#include "driver/sql/optimizer/estimates.h"
#include "driver/sql/physical/lowering.h"
#include "executor/expressions/bitmap.h"

enum { MOST_SET_VALUES = 200000 };
/* A bitmap that is estimated to pass more than this share of the rows is not worth testing. */
#define MOST_PASSED 0.7

static expression integer_constant(struct arena *arena, rdd_sql_type type, int64_t number) {
    rdd_value value = {type, .bigint = number};
    if (type == RDD_DATE) value = (rdd_value){type, .date = (int32_t)number};
    return expression_constant(arena, value);
}

/* How many different values the column is estimated to have within the range. */
static double distinct_within(const struct column_facts *facts, struct integer_range range) {
    double span = (double)range.high - (double)range.low + 1;
    double share = facts->low < facts->high ? MIN(span / (facts->high - facts->low + 1), 1) : 1;
    return MIN(facts->distinct * share, span);
}

static void add_bitmap(struct planner *planner, const struct key_values *keys,
                       struct integer_range range, struct expressions *conditions) {
    struct arena *arena = &planner->arena;
    struct buffer bitmap = {0};
    uint64_t set = bitmap_encode(keys->column, keys->count, range, keys->most_bytes, &bitmap);
    double share = (double)set / distinct_within(facts_of(planner, keys->key), range);
    if (share <= MOST_PASSED) {
        memcpy(bitmap.data + offsetof(struct bitmap_head, share), &share, sizeof share);
        rdd_value encoded = {RDD_STRING,
                             .string = {arena_copy(arena, bitmap.data, bitmap.size), bitmap.size}};
        add_condition(planner, conditions,
                      CALL(arena, "in bitmap", keys->key, expression_constant(arena, encoded)));
    }
    buffer_fini(&bitmap);
}

static void add_integer_filters(struct planner *planner, const struct key_values *keys,
                                struct expressions *conditions) {
    struct arena *arena = &planner->arena;
    expression key = keys->key;
    struct integer_range range = integer_range_of(keys->column, keys->count);
    if (range.low > range.high) {
        add_condition(planner, conditions, expression_constant(arena, rdd_bool(false)));
        return;
    }
    /* Bounds that hardly narrow the column's own range would only cost time. */
    const struct column_facts *facts = facts_of(planner, key);
    double slack = (facts->high - facts->low) * (1 - MOST_PASSED) / 2;
    bool is_known = facts->low < facts->high;
    if (!is_known || (double)range.low > facts->low + slack)
        add_condition(planner, conditions,
                      CALL(arena, ">=", key, integer_constant(arena, key->type, range.low)));
    if (!is_known || (double)range.high < facts->high - slack)
        add_condition(planner, conditions,
                      CALL(arena, "<=", key, integer_constant(arena, key->type, range.high)));
    add_bitmap(planner, keys, range, conditions);
}

static void add_set(struct planner *planner, const struct key_values *keys,
                    struct expressions *conditions) {
    rdd_bytes *cells = xcalloc(keys->count + 1, sizeof *cells);
    uint32_t present = 0;
    for (uint32_t row = 0; row < keys->count; row++)
        if (!column_is_null(keys->column, row)) cells[present++] = rdd_cell(keys->column, row);
    expression test = expression_in_set(&planner->arena, keys->key, cells, present);
    if (test) add_condition(planner, conditions, test);
    free(cells);
}

bool takes_bitmap(expression key) {
    return is_column(key) &&
           (key->type == RDD_BIGINT || key->type == RDD_DATE || key->type == RDD_TIMESTAMP);
}

void add_key_filters(struct planner *planner, const struct key_values *keys,
                     struct expressions *conditions) {
    expression key = keys->key;
    if (takes_bitmap(key))
        add_integer_filters(planner, keys, conditions);
    else if (is_column(key) && key->type != RDD_DOUBLE && keys->spares_work &&
             keys->count <= MOST_SET_VALUES && keys->count < estimate_distinct(planner, key) / 2)
        add_set(planner, keys, conditions);
}
