#include "driver/sql/physical/totals.h"

#include "driver/api/transformations.h"
#include "executor/aggregate/sql_totals.h"
#include "runtime/base/arena.h"

struct layout {
    uint32_t key_count;
    ARRAY(uint32_t) columns; /* of the input: the keys, then each different argument */
    ARRAY(struct running_total) totals;
    uint32_t merged_count; /* of the totals; the rest are TOTAL_VALUES */
};

static uint32_t argument_place(struct layout *layout, uint32_t column) {
    if (column == EVERY_ROW) return EVERY_ROW;
    uint32_t at = layout->key_count;
    while (at < layout->columns.count && layout->columns.items[at] != column) at++;
    if (at == layout->columns.count) array_push(&layout->columns, column);
    return at - layout->key_count;
}

/* A total that another needs of the same argument. It is added at the end if there is none. */
static uint32_t companion(struct layout *layout, enum total_kind kind, struct running_total of) {
    uint32_t at = 0;
    for (; at < layout->totals.count; at++) {
        const struct running_total *total = &layout->totals.items[at];
        if (total->kind == kind && total->column == of.column) return at;
    }
    struct running_total added = {kind, of.type, of.column, .counted_by = of.counted_by};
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
                                        .column = argument_place(layout, total->column),
                                        .percentile = total->percentile};
        array_push(&layout->totals, running);
    }
    for (uint32_t i = 0; i < layout->totals.count; i++) {
        uint32_t counted_by = companion(layout, TOTAL_COUNT, layout->totals.items[i]);
        layout->totals.items[i].counted_by = counted_by;
    }
    layout->merged_count = (uint32_t)layout->totals.count;
    for (uint32_t i = 0; i < layout->merged_count; i++)
        if (layout->totals.items[i].kind == TOTAL_PERCENTILE)
            companion(layout, TOTAL_VALUES, layout->totals.items[i]);
}

static rdd_fn with_layout(rdd_fn fn, const struct layout *layout) {
    return rdd_with(fn, layout->totals.items, layout->totals.count * sizeof(struct running_total));
}

static rdd_fn with_merged_layout(rdd_fn fn, const struct layout *layout) {
    return rdd_with(fn, layout->totals.items, layout->merged_count * sizeof(struct running_total));
}

/* As make_combined, with the percentiles selected between the shuffle and the merging. */
static rdd *combined_with_percentiles(rdd *source, const struct combiner *combiner,
                                      const struct layout *layout) {
    const uint32_t keys = layout->key_count;
    rdd *rows = combine_locally(source, "group_by", combiner, true);
    rows = release_and_return(rows, make_keyed(rows, "group_by", keys, !keys));
    if (keys && !rows->error)
        rows = release_and_return(rows, make_locally_sorted(rows, "group_by",
                                                            &(struct ordering){.key_columns = keys},
                                                            UINT64_MAX));
    if (rows->error) return rows;
    rows = release_and_return(
        rows,
        make_stream(rows->context, &rows, 1, "percentiles", with_layout(select_percentiles, layout),
                    schema_slice(rows->schema, 0, keys + layout->merged_count), 0));
    if (rows->error) return rows;
    struct combiner merging = {keys, schema_from(rows->schema, keys), .add = combiner->merge,
                               .merge = combiner->merge};
    return release_and_return(rows, combine_locally(rows, "group_by", &merging, false));
}

static rdd *combined(struct arena *arena, rdd *rows, const struct layout *layout) {
    uint32_t count = (uint32_t)layout->totals.count;
    rdd_type *types = ARENA_ARRAY(arena, rdd_type, count);
    rdd_column *columns = ARENA_ARRAY(arena, rdd_column, count);
    for (uint32_t i = 0; i < count; i++) {
        types[i] = running_total_type(&layout->totals.items[i]);
        rdd_bytes zero = running_total_zero(&layout->totals.items[i]);
        columns[i] = (rdd_column){.data = zero.data, .width = (uint32_t)zero.size};
    }
    struct combiner combiner = {layout->key_count,
                                {types, count},
                                &(rdd_batch){1, count, .columns = columns},
                                .create = with_layout(create_totals_of_rows, layout),
                                .add = with_layout(add_to_totals, layout),
                                .merge = with_merged_layout(merge_totals, layout),
                                .by_row = true};
    if (!count) combiner = (struct combiner){.key_columns = layout->key_count};
    if (layout->merged_count < count) return combined_with_percentiles(rows, &combiner, layout);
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
    return make_map(running, "group_by", with_merged_layout(finish_totals, layout),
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
