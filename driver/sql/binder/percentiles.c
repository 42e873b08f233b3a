/* Exact percentiles by sorting, for a window function and for the types that TOTAL_PERCENTILE does
 * not take. A window over each group's values numbers them, and the one row at
 * the wanted rank gives the percentile; the others give NULL, and an ordinary total picks it out.
 * So a group of any size spills as a sort does. */
#include "driver/sql/binder/composite.h"

struct ranking {
    struct arena *arena;
    expression *operands; /* the group's keys, the value as a key to sort by, and an argument */
    struct window window;
};

static expression over_group(const struct ranking *ranking, struct window_function function) {
    struct window window = ranking->window;
    function.argument_count = function.has_value;
    window.function = function;
    return expression_window(ranking->arena, window, ranking->operands);
}

static expression only_where(struct arena *arena, expression condition, expression value) {
    return CALL(arena, "if", condition, value, expression_null(arena, value->type));
}

/* Between the values on each side of `position`, which counts from 0. */
static expression interpolated(const struct ranking *ranking, expression value, expression rank,
                               expression position) {
    struct arena *arena = ranking->arena;
    struct frame_edge next_row = {1, .kind = EDGE_ROWS};
    expression next = over_group(
        ranking, (struct window_function){next_row, next_row, 1, WINDOW_NTH, .has_value = true});
    expression below = CALL(arena, "floor", position), above = CALL(arena, "ceil", position);
    expression between =
        CALL(arena, "+", CALL(arena, "*", CALL(arena, "-", above, position), value),
             CALL(arena, "*", CALL(arena, "-", position, below), next));
    expression exact =
        CALL(arena, "or", CALL(arena, "=", below, above), CALL(arena, "=", value, next));
    return only_where(arena,
                      CALL(arena, "=", CALL(arena, "-", rank, whole_constant(arena, 1)), below),
                      CALL(arena, "if", exact, value, between));
}

expression percentile_in_one_row(struct arena *arena, const struct wanted_total *total,
                                 const expression *keys, uint32_t key_count) {
    const struct percentile *percentile = &total->percentile;
    uint8_t *flags = ARENA_ARRAY(arena, uint8_t, key_count + 1);
    flags[key_count] = KEY_NULLS_LAST | (percentile->descending ? KEY_DESCENDING : 0);
    struct ranking ranking = {
        arena,
        ARENA_ARRAY(arena, expression, key_count + 2),
        {.partition_keys = key_count, .key_count = key_count + 1, .key_flags = flags}};
    if (key_count) memcpy(ranking.operands, keys, key_count * sizeof(expression));
    expression value = ranking.operands[key_count] = ranking.operands[key_count + 1] =
        total->argument;

    expression rank = over_group(&ranking, (struct window_function){.kind = WINDOW_ROW_NUMBER});
    expression count = over_group(&ranking, (struct window_function){.kind = WINDOW_TOTAL,
                                                                     .total = TOTAL_COUNT,
                                                                     .has_value = true,
                                                                     .skips_nulls = true});
    expression fraction = expression_constant(arena, rdd_double(percentile->fraction));
    expression one = whole_constant(arena, 1);
    if (percentile->kind == PERCENTILE_CONTINUOUS)
        return interpolated(&ranking, value, rank,
                            CALL(arena, "*", CALL(arena, "-", count, one), fraction));
    /* The first value that has at least that fraction of them all at or before it. */
    expression wanted = CALL(arena, "ceil", CALL(arena, "*", count, fraction));
    wanted = CALL(arena, "if", CALL(arena, ">", wanted, one), wanted, one);
    return only_where(arena, CALL(arena, "=", rank, wanted), value);
}
