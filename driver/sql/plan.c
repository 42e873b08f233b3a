#include "driver/sql/plan.h"

typedef bool plan_visitor(const struct plan *plan, void *state);

static uint32_t expression_count(const struct plan *plan) {
    return plan->kind == PLAN_PROJECT ? plan->column_count
                                      : plan->kind == PLAN_FILTER || plan->kind == PLAN_JOIN;
}

static const expression *expressions_of(const struct plan *plan) {
    if (plan->kind == PLAN_PROJECT) return plan->outputs;
    return plan->kind == PLAN_JOIN ? &plan->join.condition : &plan->condition;
}

/* Visits the plan's inputs, then the subqueries in its own expressions. */
static bool any_child(const struct plan *plan, plan_visitor *visit, void *state) {
    if ((plan->input && visit(plan->input, state)) || (plan->right && visit(plan->right, state)))
        return true;
    for (uint32_t i = 0; i < expression_count(plan); i++)
        if (any_subquery(expressions_of(plan)[i], visit, state)) return true;
    return false;
}

/* A subquery becomes a join above the step's input, so it adds to the depth. */
static bool count_child(const struct plan *child, void *state) {
    struct plan *parent = state;
    bool is_input = child == parent->input || child == parent->right;
    parent->depth = MAX(parent->depth + !is_input, child->depth + 1);
    parent->size = MIN(parent->size + child->size, MAX_PLAN_SIZE + 1);
    return false;
}

static uint32_t levels_around_subqueries(const struct plan *plan) {
    uint32_t levels = 0;
    for (uint32_t i = 0; i < expression_count(plan); i++)
        if (expressions_of(plan)[i]->nests) levels = MAX(levels, expressions_of(plan)[i]->depth);
    return levels;
}

/* Adds the kind, the inputs and the column types to the sketch's digest. */
static const struct plan *plan_new(struct arena *arena, struct plan sketch) {
    if (!sketch.columns) {
        sketch.columns = sketch.input->columns;
        sketch.column_count = sketch.input->column_count;
    }
    sketch.size = 1;
    any_child(&sketch, count_child, &sketch);
    sketch.depth += levels_around_subqueries(&sketch) / LEVELS_PER_STEP;
    sketch.digest = DIGEST_WITH(sketch.digest, sketch.kind);
    if (sketch.input) sketch.digest = DIGEST_WITH(sketch.digest, sketch.input->digest);
    if (sketch.right) sketch.digest = DIGEST_WITH(sketch.digest, sketch.right->digest);
    for (uint32_t i = 0; !sketch.input && i < sketch.column_count; i++)
        sketch.digest = DIGEST_WITH(sketch.digest, sketch.columns[i].type);
    return memcpy(arena_new(arena, sizeof sketch), &sketch, sizeof sketch);
}

const struct plan *plan_source(struct arena *arena, struct plan sketch) {
    return plan_new(arena, sketch);
}

static struct schema schema_of(struct arena *arena, const rdd_table_column *columns,
                               uint32_t count) {
    rdd_type *types = ARENA_ARRAY(arena, rdd_type, count);
    for (uint32_t i = 0; i < count; i++) types[i] = *column_type(columns[i].type);
    return (struct schema){types, count};
}

static void release_rows(void *rows) { builder_fini(rows); }

const struct plan *plan_rows(struct workspace *workspace, const rdd_table_column *columns,
                             uint32_t count, const rdd_value *values, size_t rows,
                             struct error *error) {
    struct builder *builder = ARENA_ARRAY(&workspace->arena, struct builder, 1);
    rdd_bytes *cells = ARENA_ARRAY(&workspace->arena, rdd_bytes, count);
    builder_init(builder, schema_of(&workspace->arena, columns, count), NULL);
    workspace_own(workspace, release_rows, builder);
    digest contents = {0};
    for (size_t row = 0; row < rows; row++) {
        for (uint32_t i = 0; i < count; i++) {
            cells[i] = value_cell(values++);
            contents = digest_with(contents, cells[i].data, cells[i].size);
            contents.low64 += !cells[i].data;
        }
        if (builder_add_cells(builder, cells)) continue;
        error_set(error, "a column of these rows passes 4 GiB; read them from files instead");
        return NULL;
    }
    return plan_new(&workspace->arena, (struct plan){PLAN_ROWS, contents, columns, count,
                                                     .rows = builder_batch(builder)});
}

const struct plan *plan_range(struct arena *arena, struct range range) {
    static const rdd_table_column id = {"id", RDD_BIGINT};
    return plan_new(arena, (struct plan){PLAN_RANGE, XXH3_128bits(&range, sizeof range), &id, 1,
                                         .range = range});
}

static const struct range one_row = {0, 1, 1, 1};

const struct plan *plan_one_row(struct arena *arena) { return plan_range(arena, one_row); }

bool plan_is_one_row(const struct plan *plan) {
    return plan->kind == PLAN_RANGE && memcmp(&plan->range, &one_row, sizeof one_row) == 0;
}

struct named_expression plan_output(struct arena *arena, const struct plan *plan, uint32_t column) {
    return (struct named_expression){expression_column(arena, column, plan->columns[column].type),
                                     plan->columns[column].name, NULL};
}

const struct plan *plan_project(struct arena *arena, const struct plan *input,
                                const struct named_expression *outputs, uint32_t count) {
    rdd_table_column *columns = ARENA_ARRAY(arena, rdd_table_column, count);
    expression *values = ARENA_ARRAY(arena, expression, count);
    bool unchanged = count == input->column_count;
    digest contents = {0};
    for (uint32_t i = 0; i < count; i++) {
        values[i] = outputs[i].value;
        columns[i] = (rdd_table_column){outputs[i].name, values[i]->type};
        contents = DIGEST_WITH(contents, values[i]->digest);
        unchanged &= values[i]->kind == EXPRESSION_COLUMN && values[i]->first_column == i;
    }
    if (!unchanged)
        return plan_new(
            arena, (struct plan){PLAN_PROJECT, contents, columns, count, input, .outputs = values});
    struct plan *renamed = memcpy(arena_new(arena, sizeof *input), input, sizeof *input);
    renamed->columns = columns;
    return renamed;
}

const struct plan *plan_filter(struct arena *arena, const struct plan *input,
                               expression condition) {
    return plan_new(arena, (struct plan){PLAN_FILTER, condition->digest, .input = input,
                                         .condition = condition});
}

static rdd_table_column total_column(struct arena *arena, const struct plan *input,
                                     struct total total) {
    if (total.kind == TOTAL_KEY) return input->columns[total.column];
    rdd_table_column argument = total.column == EVERY_ROW ? (rdd_table_column){"*", RDD_VOID}
                                                          : input->columns[total.column];
    return (rdd_table_column){arena_format(arena, "%s(%s)", total_name(total.kind), argument.name),
                              total_type(total.kind, argument.type)};
}

const struct plan *plan_aggregate(struct arena *arena, const struct plan *input,
                                  const struct total *totals, uint32_t count) {
    rdd_table_column *columns = ARENA_ARRAY(arena, rdd_table_column, count);
    uint32_t key_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        columns[i] = total_column(arena, input, totals[i]);
        key_count += totals[i].kind == TOTAL_KEY;
    }
    return plan_new(arena,
                    (struct plan){PLAN_AGGREGATE, XXH3_128bits(totals, count * sizeof *totals),
                                  columns, count, input, .key_count = key_count, .totals = totals});
}

const struct plan *plan_distinct(struct arena *arena, const struct plan *input) {
    struct total *keys = ARENA_ARRAY(arena, struct total, input->column_count);
    for (uint32_t i = 0; i < input->column_count; i++)
        keys[i] = (struct total){TOTAL_KEY, .column = i};
    return plan_aggregate(arena, input, keys, input->column_count);
}

const struct plan *plan_join(struct arena *arena, enum join_kind kind, const struct plan *left,
                             const struct plan *right, expression condition) {
    uint32_t right_count = join_gives_pairs(kind) ? right->column_count : 0;
    rdd_table_column *columns =
        ARENA_ARRAY(arena, rdd_table_column, left->column_count + right_count);
    memcpy(columns, left->columns, left->column_count * sizeof *columns);
    memcpy(columns + left->column_count, right->columns, right_count * sizeof *columns);
    return plan_new(arena, (struct plan){PLAN_JOIN, DIGEST_WITH(condition->digest, kind), columns,
                                         left->column_count + right_count, left, right,
                                         .join = {kind, condition}});
}

const struct plan *plan_union(struct arena *arena, const struct plan *first,
                              const struct plan *second) {
    return plan_new(arena, (struct plan){PLAN_UNION, .input = first, .right = second});
}

const struct plan *plan_sort(struct arena *arena, const struct plan *input,
                             const struct sort_key *keys, uint32_t count) {
    return plan_new(arena, (struct plan){PLAN_SORT, XXH3_128bits(keys, count * sizeof *keys),
                                         .input = input, .key_count = count, .sort_keys = keys});
}

const struct plan *plan_limit(struct arena *arena, const struct plan *input, uint64_t limit) {
    return plan_new(arena, (struct plan){PLAN_LIMIT, XXH3_128bits(&limit, sizeof limit),
                                         .input = input, .limit = limit});
}

struct search {
    plan_visitor *visit;
    void *state;
};

static bool search_from(const struct plan *plan, void *state) {
    const struct search *search = state;
    return search->visit(plan, search->state) || any_child(plan, search_from, state);
}

bool plan_any(const struct plan *plan, plan_visitor *visit, void *state) {
    return search_from(plan, &(struct search){visit, state});
}
