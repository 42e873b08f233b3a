#include "driver/sql/optimizer/logical.h"

#include "driver/sql/optimizer/estimates.h"

#include <math.h>

void planner_fini(struct planner *planner) {
    array_fini(&planner->columns);
    arena_fini(&planner->arena);
}

/* ---- Lists ---- */

void expressions_add(struct planner *planner, struct expressions *list, expression value) {
    if (list->count >= list->capacity) {
        list->capacity = MAX(2 * list->count, 4);
        expression *items = ARENA_ARRAY(&planner->arena, expression, list->capacity);
        if (list->count) memcpy(items, list->items, list->count * sizeof(expression));
        list->items = items;
    }
    list->items[list->count++] = value;
}

void expressions_add_all(struct planner *planner, struct expressions *list,
                         struct expressions more) {
    array_each (value, &more) expressions_add(planner, list, *value);
}

bool expressions_contain(struct expressions list, expression value) {
    array_each (each, &list)
        if (expression_equal(*each, value)) return true;
    return false;
}

/* ---- Sets of columns ---- */

static int compare_ids(const void *a, const void *b) {
    uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
    return (first > second) - (first < second);
}

struct column_set columns_of(struct planner *planner, const uint32_t *ids, uint32_t count) {
    if (!count) return (struct column_set){0};
    uint32_t *sorted =
        memcpy(ARENA_ARRAY(&planner->arena, uint32_t, count), ids, count * sizeof *ids);
    qsort(sorted, count, sizeof *sorted, compare_ids);
    uint32_t kept = 1;
    for (uint32_t i = 1; i < count; i++)
        if (sorted[i] != sorted[kept - 1]) sorted[kept++] = sorted[i];
    return (struct column_set){sorted, kept};
}

typedef ARRAY(uint32_t) id_list;

static void list_columns(expression value, id_list *ids) {
    if (is_column(value)) array_push(ids, value->first_column);
    for (uint32_t i = 0; i < value->argument_count; i++) list_columns(value->arguments[i], ids);
}

struct column_set columns_read(struct planner *planner, struct expressions list) {
    id_list ids = {0};
    array_each (value, &list) list_columns(*value, &ids);
    struct column_set set = columns_of(planner, ids.items, (uint32_t)ids.count);
    array_fini(&ids);
    return set;
}

enum { IN_FIRST_ONLY = 1, IN_SECOND_ONLY = 2, IN_BOTH = 4 };

static struct column_set merged(struct planner *planner, struct column_set a, struct column_set b,
                                unsigned kept) {
    uint32_t room = a.count + (kept & IN_SECOND_ONLY ? b.count : 0), count = 0;
    uint32_t *ids = ARENA_ARRAY(&planner->arena, uint32_t, room);
    for (uint32_t i = 0, j = 0; i < a.count || j < b.count;) {
        uint32_t first = i < a.count ? a.items[i] : UINT32_MAX;
        uint32_t second = j < b.count ? b.items[j] : UINT32_MAX;
        unsigned where = first < second ? IN_FIRST_ONLY : second < first ? IN_SECOND_ONLY : IN_BOTH;
        if (kept & where) ids[count++] = MIN(first, second);
        i += first <= second;
        j += second <= first;
    }
    return (struct column_set){ids, count};
}

struct column_set columns_union(struct planner *planner, struct column_set a, struct column_set b) {
    if (!a.count || !b.count) return a.count ? a : b;
    return merged(planner, a, b, IN_FIRST_ONLY | IN_SECOND_ONLY | IN_BOTH);
}

struct column_set columns_common(struct planner *planner, struct column_set a,
                                 struct column_set b) {
    return merged(planner, a, b, IN_BOTH);
}

struct column_set columns_without(struct planner *planner, struct column_set a,
                                  struct column_set b) {
    return a.count && b.count ? merged(planner, a, b, IN_FIRST_ONLY) : a;
}

uint32_t columns_find(struct column_set set, uint32_t id) {
    size_t at = array_partition_point(each, &set, *each < id);
    return at < set.count && set.items[at] == id ? (uint32_t)at : set.count;
}

static bool reads_column(expression value, struct column_set columns, bool inside) {
    if (is_column(value)) return columns_contain(columns, value->first_column) == inside;
    for (uint32_t i = 0; i < value->argument_count; i++)
        if (reads_column(value->arguments[i], columns, inside)) return true;
    return false;
}

bool reads_only(expression value, struct column_set columns) {
    return !reads_column(value, columns, false);
}

bool reads_any(expression value, struct column_set columns) {
    return reads_column(value, columns, true);
}

expression column_reference(struct planner *planner, uint32_t id) {
    return expression_column(&planner->arena, id, planner->columns.items[id].type);
}

expression column_new(struct planner *planner, const char *name, rdd_sql_type type) {
    array_push(&planner->columns, (struct column_facts){name, type, .distinct = INFINITY});
    return column_reference(planner, (uint32_t)planner->columns.count - 1);
}

struct expressions column_references(struct planner *planner, struct column_set columns) {
    struct expressions list = {0};
    array_each (id, &columns) expressions_add(planner, &list, column_reference(planner, *id));
    return list;
}

struct substitution {
    struct expressions columns, values;
};

static expression substitute(expression part, void *state) {
    const struct substitution *substitution = state;
    for (uint32_t i = 0; is_column(part) && i < substitution->columns.count; i++)
        if (substitution->columns.items[i]->first_column == part->first_column)
            return substitution->values.items[i];
    return part;
}

expression substituted(struct planner *planner, expression value, struct expressions columns,
                       struct expressions values) {
    return expression_rewrite(&planner->arena, value, substitute,
                              &(struct substitution){columns, values});
}

/* ---- Steps ---- */

/* The columns of its inputs that a step passes on. */
static struct column_set passed_on(struct planner *planner, const struct logical *step,
                                   struct column_set available) {
    if (!step->input) return available;
    switch (step->kind) {
    case LOGICAL_AGGREGATE: return columns_read(planner, logical_keys(step));
    case LOGICAL_UNION: return (struct column_set){0};
    case LOGICAL_JOIN: return join_gives_pairs(step->join) ? available : step->input->outputs;
    default: return available;
    }
}

const struct logical *logical_new(struct planner *planner, struct logical sketch) {
    const struct logical *inputs[] = {sketch.input, sketch.right};
    struct column_set available = {0}, outer = {0};
    sketch.size = 1;
    for (size_t i = 0; i < COUNT_OF(inputs) && inputs[i]; i++) {
        available = columns_union(planner, available, inputs[i]->outputs);
        outer = columns_union(planner, outer, inputs[i]->outer);
        sketch.size = MIN(sketch.size + inputs[i]->size, MAX_LOGICAL_SIZE + 1);
    }
    /* Without spare capacity, adding to a copy of either list leaves this one as it is. */
    sketch.operands.capacity = sketch.defined.capacity = 0;
    sketch.outer =
        columns_union(planner, outer,
                      columns_without(planner, columns_read(planner, sketch.operands), available));
    sketch.outputs = columns_union(planner, passed_on(planner, &sketch, available),
                                   columns_read(planner, sketch.defined));
    sketch.rows = estimate_rows(planner, &sketch);
    return memcpy(arena_new(&planner->arena, sizeof sketch), &sketch, sizeof sketch);
}

const struct logical *logical_over(struct planner *planner, const struct logical *step,
                                   const struct logical *input, const struct logical *right) {
    if (input == step->input && right == step->right) return step;
    struct logical sketch = *step;
    sketch.input = input;
    sketch.right = right;
    return logical_new(planner, sketch);
}

const struct logical *logical_filter(struct planner *planner, const struct logical *input,
                                     struct expressions conditions) {
    if (!conditions.count) return input;
    return logical_new(planner, (struct logical){LOGICAL_FILTER, input, .operands = conditions});
}

const struct logical *logical_compute(struct planner *planner, const struct logical *input,
                                      struct expressions columns, struct expressions values) {
    if (!columns.count) return input;
    return logical_new(
        planner, (struct logical){LOGICAL_COMPUTE, input, .operands = values, .defined = columns});
}

const struct logical *logical_join(struct planner *planner, enum join_kind kind,
                                   const struct logical *left, const struct logical *right,
                                   struct expressions conditions) {
    return logical_new(planner,
                       (struct logical){LOGICAL_JOIN, left, right, conditions, .join = kind});
}
