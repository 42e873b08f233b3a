#include "driver/sql/physical/totals.h"

#include "driver/api/transformations.h"
#include "executor/aggregate/sql_totals.h"
#include "runtime/base/arena.h"

struct layout {
    uint32_t key_count;
    ARRAY(uint32_t) columns; /* of the input: the keys, then each different argument */
    ARRAY(struct running_total) totals;
};

static uint32_t argument_place(struct layout *layout, uint32_t column) {
    if (column == EVERY_ROW) return EVERY_ROW;
    uint32_t at = layout->key_count;
    while (at < layout->columns.count && layout->columns.items[at] != column) at++;
    if (at == layout->columns.count) array_push(&layout->columns, column);
    return at - layout->key_count;
}

/* The count of an argument's values, which is added after the query's own totals if it has none. */
static uint32_t count_of(struct layout *layout, uint32_t column) {
    uint32_t at = 0;
    for (; at < layout->totals.count; at++) {
        const struct running_total *total = &layout->totals.items[at];
        if (total->kind == TOTAL_COUNT && total->column == column) return at;
    }
    struct running_total added = {TOTAL_COUNT, RDD_VOID, column, at};
    array_push(&layout->totals, added);
    return at;
}

static void lay_out(struct layout *layout, struct schema input, const struct total *totals,
                    uint32_t count) {
    for (const struct total *total = totals; total < totals + count; total++) {
        if (total->kind == TOTAL_KEY) {
            array_push(&layout->columns, total->column);
            layout->key_count++;
            continue;
        }
        struct running_total running = {.kind = total->kind,
                                        .type = total->column == EVERY_ROW
                                                    ? RDD_VOID
                                                    : sql_type_of(&input.types[total->column]),
                                        .column = argument_place(layout, total->column)};
        array_push(&layout->totals, running);
    }
    for (uint32_t i = 0; i < layout->totals.count; i++) {
        uint32_t counted_by = count_of(layout, layout->totals.items[i].column);
        layout->totals.items[i].counted_by = counted_by;
    }
}

static rdd_fn with_layout(rdd_fn fn, const struct layout *layout) {
    return rdd_with(fn, layout->totals.items, layout->totals.count * sizeof(struct running_total));
}

static rdd *combined(struct arena *arena, rdd *rows, const struct layout *layout) {
    static const moments zeros; /* the widest running total */
    uint32_t count = (uint32_t)layout->totals.count;
    rdd_type *types = ARENA_ARRAY(arena, rdd_type, count);
    rdd_column *columns = ARENA_ARRAY(arena, rdd_column, count);
    for (uint32_t i = 0; i < count; i++) {
        types[i] = running_total_type(&layout->totals.items[i]);
        columns[i] = (rdd_column){.data = (const char *)&zeros,
                                  .width = type_is_fixed(&types[i]) ? types[i].size : 0};
    }
    struct combiner combiner = {layout->key_count,
                                {types, count},
                                &(rdd_batch){1, count, .columns = columns},
                                .create = with_layout(create_totals_of_rows, layout),
                                .add = with_layout(add_to_totals, layout),
                                .merge = with_layout(merge_totals, layout)};
    if (!count) combiner = (struct combiner){.key_columns = layout->key_count};
    return make_combined(rows, "group_by", &combiner, 0);
}

static rdd *finished(struct arena *arena, rdd *running, const struct layout *layout,
                     uint32_t count) {
    if (running->error || !layout->totals.count) return handle_retain(running);
    rdd_type *types = ARENA_ARRAY(arena, rdd_type, count);
    memcpy(types, running->schema.types, layout->key_count * sizeof *types);
    for (uint32_t i = layout->key_count; i < count; i++) {
        const struct running_total *total = &layout->totals.items[i - layout->key_count];
        types[i] = *column_type(total_type(total->kind, total->type));
    }
    return make_map(running, "group_by", with_layout(finish_totals, layout),
                    (struct schema){types, count}, (struct map_parameters){0});
}

rdd *make_totals(rdd *input, const struct total *totals, uint32_t count) {
    if (input->error) return handle_retain(input);
    struct arena arena = {0};
    struct layout layout = {0};
    lay_out(&layout, input->schema, totals, count);
    rdd *rows = layout.columns.count
                    ? make_select(input, layout.columns.items, (uint32_t)layout.columns.count)
                    : handle_retain(input);
    rows = release_and_return(rows, combined(&arena, rows, &layout));
    rows = release_and_return(rows, finished(&arena, rows, &layout, count));
    array_fini(&layout.columns);
    array_fini(&layout.totals);
    arena_fini(&arena);
    return rows;
}
