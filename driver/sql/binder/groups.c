/* GROUP BY and HAVING.
 *
 * With ROLLUP, CUBE or GROUPING SETS, the rows are joined with a small table that has a row for
 * each grouping set, and says which keys the set leaves out. Those keys become NULL, and the set's
 * number becomes a further key, so one aggregation serves all the sets. */
#include "driver/sql/binder/select.h"

enum { MAX_GROUPING_SETS = 4096, MAX_SET_KEYS = 63 };

/* A window may also come in by the alias or the position of an item. */
static bool refuse_window(const struct select *select, expression value, struct span span,
                          const char *clause) {
    if (!value || !has_window(value)) return false;
    report_error(&select->analysis->text, span,
                 "a window function cannot be used in %s; compute it in a subquery", clause);
    return true;
}

/* ---- Keys ---- */

static size_t key_index(const struct select *select, expression value) {
    size_t index = 0;
    while (index < select->keys.count && !expression_equal(select->keys.items[index].value, value))
        index++;
    return index;
}

/* Sets the key's bit in `set`. */
static bool add_key(struct select *select, struct named_expression key, struct span span,
                    uint64_t *set) {
    const struct sql_text *text = &select->analysis->text;
    if (!key.value || refuse_window(select, key.value, span, "GROUP BY")) return false;
    if (key.value->end_column > FIRST_GROUPING)
        return refuse(text, span, "an aggregate cannot be used in GROUP BY");
    size_t index = key_index(select, key.value);
    if (index == MAX_KEY_COLUMNS)
        return refuse(text, span, "GROUP BY takes at most %d keys", MAX_KEY_COLUMNS);
    if (index == select->keys.count) array_push(&select->keys, key);
    if (index < MAX_SET_KEYS) *set |= (uint64_t)1 << index;
    return true;
}

/* A key, or several in parentheses. */
static bool bind_set(struct select *select, const struct syntax *keys, uint64_t *set) {
    if (keys->kind != SYNTAX_ROW) {
        struct scope scope = scope_of(select, "GROUP BY");
        scope.aggregation = NULL;
        return add_key(select, bind_key(select, &scope, keys), keys->span, set);
    }
    syntax_each (key, keys->children)
        if (!bind_set(select, key, set)) return false;
    return true;
}

static bool is_call(const struct syntax *syntax, const char *name) {
    return syntax->kind == SYNTAX_CALL && same_name(syntax->name, name);
}

static bool refuse_sets(struct select *select, struct span span) {
    return refuse(&select->analysis->text, span,
                  "GROUP BY may make at most %d grouping sets, of at most %d keys",
                  MAX_GROUPING_SETS, MAX_SET_KEYS);
}

/* Adds the sets that one item of GROUP BY stands for. */
static bool add_sets(struct select *select, const struct syntax *item, grouping_sets *sets) {
    size_t first = sets->count;
    bool is_cube = is_call(item, "cube");
    if (is_call(item, GROUPING_SETS)) {
        syntax_each (each, item->children)
            if (!add_sets(select, each, sets)) return false;
        return true;
    }
    array_push(sets, 0);
    if (item->flags & SYNTAX_ONLY_NAMES_KEYS) return bind_set(select, item, &(uint64_t){0});
    if (!is_cube && !is_call(item, "rollup")) return bind_set(select, item, &array_last(sets));
    syntax_each (each, item->children) {
        uint64_t keys = 0;
        if (!bind_set(select, each, &keys)) return false;
        for (size_t end = sets->count, i = is_cube ? first : end - 1; i < end; i++)
            array_push(sets, sets->items[i] | keys);
        if (sets->count > MAX_GROUPING_SETS) return refuse_sets(select, item->span);
    }
    return true;
}

/* Each set so far is combined with each of the item's. */
static bool bind_item(struct select *select, const struct syntax *item) {
    grouping_sets own = {0}, combined = {0};
    bool bound =
        add_sets(select, item, &own) &&
        (own.count * select->sets.count <= MAX_GROUPING_SETS || refuse_sets(select, item->span));
    for (size_t i = 0; bound && i < own.count * select->sets.count; i++)
        array_push(&combined, select->sets.items[i / own.count] | own.items[i % own.count]);
    array_fini(&own);
    array_fini(&select->sets);
    select->sets = combined;
    return bound;
}

/* GROUP BY ALL takes each item of the select list that has no aggregate. */
static bool bind_all_keys(struct select *select) {
    for (uint32_t i = 0; i < select->visible; i++) {
        struct named_expression output = select->outputs.items[i];
        if (output.value->end_column <= FIRST_GROUPING &&
            !add_key(select, output, select->spans.items[i], &(uint64_t){0}))
            return false;
    }
    return true;
}

static bool bind_keys(struct select *select) {
    bool has_sets = false;
    array_push(&select->sets, 0);
    syntax_each (item, select->query->group_by) {
        has_sets |=
            is_call(item, "rollup") || is_call(item, "cube") || is_call(item, GROUPING_SETS);
        if (!(item->flags & SYNTAX_ALL ? bind_all_keys(select) : bind_item(select, item)))
            return false;
        if (has_sets && select->keys.count > MAX_SET_KEYS) return refuse_sets(select, item->span);
    }
    if (!has_sets) array_fini(&select->sets);
    select->aggregation.keys = select->keys.items;
    select->aggregation.key_count = (uint32_t)select->keys.count;
    return true;
}

bool bind_groups(struct select *select) {
    if (!bind_keys(select)) return false;
    const struct syntax *having = select->query->having;
    if (!having) return true;
    struct scope scope = scope_of(select, "HAVING");
    scope.priority = GROUP_KEYS_FIRST;
    select->having = bind_condition(&scope, having);
    return select->having && !refuse_window(select, select->having, having->span, "HAVING");
}

/* ---- Grouping sets ---- */

bool is_grouping_call(const struct syntax *call) {
    return is_call(call, "grouping") || is_call(call, "grouping_id");
}

expression bind_grouping(const struct scope *scope, const struct syntax *call) {
    const struct sql_text *text = &scope->analysis->text;
    struct aggregation *aggregation = scope->aggregation;
    if (!aggregation || aggregation->input_count != FIRST_TOTAL)
        return refuse(text, call->span, "%s cannot be used in %s", call->name, scope->clause);
    struct scope inside = *scope;
    inside.aggregation = NULL;
    inside.clause = call->name;
    inside.priority = COLUMNS_FIRST;
    struct grouping added = {call, bind_children(&inside, call)};
    if (!added.keys) return NULL;
    array_push(&aggregation->groupings, added);
    return expression_column(
        text->arena, FIRST_GROUPING + (uint32_t)aggregation->groupings.count - 1, RDD_BIGINT);
}

/* A bit for each of its keys, which is 1 if the set leaves that key out. With no argument, its keys
 * are all of the query's. */
static bool grouping_value(struct select *select, const struct grouping *grouping, uint64_t set,
                           rdd_value *value) {
    size_t listed = grouping->call->children.count;
    uint64_t bits = 0;
    for (size_t i = 0; i < (listed ? listed : select->keys.count); i++) {
        size_t index = listed ? key_index(select, grouping->keys[i]) : i;
        if (index == select->keys.count || i >= MAX_SET_KEYS)
            return refuse(&select->analysis->text, grouping->call->span,
                          "the arguments of %s must be keys of GROUP BY", grouping->call->name);
        bits = bits << 1 | (~set >> index & 1);
    }
    *value = rdd_bigint((int64_t)bits);
    return true;
}

/* For each set: whether it has each key, the result of each grouping(), and its own number. */
static const struct plan *table_of_sets(struct select *select) {
    struct arena *arena = select->analysis->text.arena;
    uint32_t keys = (uint32_t)select->keys.count,
             width = keys + (uint32_t)select->aggregation.groupings.count + 1;
    rdd_table_column *columns = ARENA_ARRAY(arena, rdd_table_column, width);
    for (uint32_t i = 0; i < width; i++)
        columns[i] = i < keys ? (rdd_table_column){"has_key", RDD_BOOLEAN}
                              : (rdd_table_column){"grouping", RDD_BIGINT};
    rdd_value *values = ARENA_ARRAY(arena, rdd_value, select->sets.count * width), *next = values;
    array_each (set, &select->sets) {
        for (uint32_t i = 0; i < keys; i++) *next++ = rdd_bool(*set >> i & 1);
        array_each (grouping, &select->aggregation.groupings)
            if (!grouping_value(select, grouping, *set, next++)) return NULL;
        *next++ = rdd_bigint(set - select->sets.items);
    }
    return plan_rows(select->analysis->workspace, columns, width, values, select->sets.count,
                     select->analysis->text.error);
}

/* Joins `plan` with that table. The keys as they were written gain the results of grouping(), and
 * `actual` gets the same keys over the join. */
static const struct plan *expand_sets(struct select *select, const struct plan *plan,
                                      struct aggregation *actual) {
    struct arena *arena = select->analysis->text.arena;
    if (select->keys.count + select->aggregation.groupings.count >= MAX_KEY_COLUMNS)
        return refuse(&select->analysis->text, select->query->span,
                      "this query calls grouping() too many times");
    const struct plan *sets = table_of_sets(select);
    if (!sets) return NULL;
    const struct plan *pairs =
        plan_join(arena, JOIN_INNER, plan, sets, expression_constant(arena, rdd_bool(true)));
    struct named_expression *keys = ARENA_ARRAY(arena, struct named_expression, sets->column_count);
    for (uint32_t i = 0, written = (uint32_t)select->keys.count; i < sets->column_count; i++) {
        keys[i] = plan_output(arena, pairs, plan->column_count + i);
        if (i >= written) {
            struct named_expression result = {
                expression_column(arena, FIRST_GROUPING + i - written, RDD_BIGINT), keys[i].name,
                NULL};
            array_push(&select->keys, result);
            continue;
        }
        struct named_expression key = select->keys.items[i];
        keys[i].name = key.name;
        keys[i].value = key.value->type == RDD_VOID ? key.value
                                                    : CALL(arena, "if", keys[i].value, key.value,
                                                           expression_null(arena, key.value->type));
    }
    select->aggregation.keys = select->keys.items;
    select->aggregation.key_count = actual->key_count = sets->column_count;
    actual->keys = keys;
    return pairs;
}

/* ---- The plan ---- */

static bool regroup_in_place(struct select *select, expression *value, struct span span) {
    uint32_t stray;
    *value = regroup(select->analysis->text.arena, &select->aggregation, *value, &stray);
    return *value || refuse(&select->analysis->text, span,
                            "the column %s must be in GROUP BY or inside an aggregate",
                            select->input->fields[stray].name);
}

const struct plan *apply_groups(struct select *select, const struct plan *plan) {
    const struct sql_text *text = &select->analysis->text;
    struct aggregation actual = select->aggregation;
    if (actual.groupings.count && !select->sets.count)
        return refuse(text, actual.groupings.items[0].call->span,
                      "%s needs ROLLUP, CUBE or GROUPING SETS",
                      actual.groupings.items[0].call->name);
    if (!select->query->group_by.count && !actual.totals.count && !select->having) return plan;
    array_each (total, &actual.totals)
        if (refuse_window(select, total->argument, select->query->span, "an aggregate"))
            return NULL;
    if (select->sets.count && !(plan = expand_sets(select, plan, &actual))) return NULL;
    for (size_t i = 0; i < select->outputs.count; i++)
        if (!regroup_in_place(select, &select->outputs.items[i].value, select->spans.items[i]))
            return NULL;
    if (select->having && !regroup_in_place(select, &select->having, select->query->having->span))
        return NULL;
    plan = aggregation_plan(text->arena, &actual, plan);
    if (!relation_new(select->analysis, plan, NULL)) return NULL;
    return select->having ? plan_filter(text->arena, plan, select->having) : plan;
}
