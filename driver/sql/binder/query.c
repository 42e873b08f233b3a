/* The clauses of a SELECT, in the order they act. */
#include "driver/sql/binder/select.h"

static bool is_too_wide(const struct plan *plan) {
    return plan->column_count > MAX_COLUMNS || plan->key_count > MAX_KEY_COLUMNS;
}

bool analysis_enter(struct analysis *analysis, struct span span) {
    if (analysis->depth > MAX_QUERY_NESTING)
        return refuse(&analysis->text, span, "subqueries, joins and views nest more than %d deep",
                      MAX_QUERY_NESTING);
    analysis->depth++;
    return true;
}

const struct relation *relation_new(struct analysis *analysis, const struct plan *plan,
                                    const struct field *fields) {
    const struct sql_text *text = &analysis->text;
    if (!plan) return NULL;
    if (plan->depth > MAX_PLAN_DEPTH || plan->size > MAX_PLAN_SIZE)
        return refuse(text, (struct span){0},
                      "the plan is too large; the limits are %d steps in a "
                      "chain and %d in all. Save a part of it and read that back",
                      MAX_PLAN_DEPTH, MAX_PLAN_SIZE);
    if (is_too_wide(plan))
        return refuse(text, (struct span){0},
                      "a table may have at most %d columns, and be grouped, "
                      "joined, sorted or made distinct by at most %d",
                      MAX_COLUMNS, MAX_KEY_COLUMNS);
    if (!fields) {
        struct field *own = ARENA_ARRAY(text->arena, struct field, plan->column_count);
        for (uint32_t i = 0; i < plan->column_count; i++) own[i].name = plan->columns[i].name;
        fields = own;
    }
    struct relation *relation = ARENA_ARRAY(text->arena, struct relation, 1);
    *relation = (struct relation){plan, fields};
    return relation;
}

const struct relation *relation_project(struct analysis *analysis, const struct plan *input,
                                        const struct named_expression *outputs, uint32_t count) {
    struct field *fields = ARENA_ARRAY(analysis->text.arena, struct field, count);
    for (uint32_t i = 0; i < count; i++)
        fields[i] = (struct field){outputs[i].name, outputs[i].qualifier, false};
    return relation_new(analysis, plan_project(analysis->text.arena, input, outputs, count),
                        fields);
}

static struct named_expression field_output(struct arena *arena, const struct relation *relation,
                                            uint32_t column) {
    const struct field *field = &relation->fields[column];
    return (struct named_expression){plan_output(arena, relation->plan, column).value, field->name,
                                     field->qualifier};
}

struct named_expression *relation_outputs(struct arena *arena, const struct relation *relation,
                                          uint32_t spare) {
    struct named_expression *outputs =
        ARENA_ARRAY(arena, struct named_expression, relation->plan->column_count + spare);
    for (uint32_t i = 0; i < relation->plan->column_count; i++)
        outputs[i] = field_output(arena, relation, i);
    return outputs;
}

static void add_output(struct select *select, struct named_expression output, struct span span) {
    array_push(&select->outputs, output);
    array_push(&select->spans, span);
}

struct scope scope_of(struct select *select, const char *clause) {
    return (struct scope){select->analysis, select->input,          &select->aggregation,
                          clause,           select->outputs.items,  select->visible,
                          COLUMNS_FIRST,    &select->query->windows};
}

static bool expand_star(struct select *select, const struct syntax *star) {
    const struct sql_text *text = &select->analysis->text;
    size_t before = select->outputs.count;
    for (uint32_t i = 0; i < select->input->plan->column_count; i++) {
        const struct field *field = &select->input->fields[i];
        if (star->qualifier ? field->qualifier && same_name(field->qualifier, star->qualifier)
                            : !field->hidden)
            add_output(select, field_output(text->arena, select->input, i), star->span);
    }
    if (select->outputs.count > before) return true;
    report_error(text, star->span, "%s names no table in FROM",
                 star->qualifier ? star->qualifier : "*");
    return false;
}

static bool bind_items(struct select *select) {
    const struct sql_text *text = &select->analysis->text;
    if (!select->query->items.count) expand_star(select, &(struct syntax){0});
    syntax_each (item, select->query->items) {
        if (select->outputs.count > MAX_COLUMNS) break; /* relation_new refuses it */
        if (item->kind == SYNTAX_STAR) {
            if (!expand_star(select, item)) return false;
            continue;
        }
        /* An item may use the aliases before it. */
        select->visible = (uint32_t)select->outputs.count;
        struct scope scope = scope_of(select, "a select list");
        expression value = bind_expression(&scope, item);
        if (!value) return false;
        struct named_expression output = {
            value, item->alias ? item->alias : syntax_title(text->arena, item), NULL};
        if (item->kind == SYNTAX_NAME && !item->alias && value->kind == EXPRESSION_COLUMN &&
            value->first_column < FIRST_GROUPING)
            output.qualifier = select->input->fields[value->first_column].qualifier;
        add_output(select, output, item->span);
    }
    select->visible = (uint32_t)select->outputs.count;
    return true;
}

struct named_expression bind_key(const struct select *select, const struct scope *scope,
                                 const struct syntax *key) {
    expression value = bind_expression(scope, key);
    bool negative = key->kind == SYNTAX_OPERATOR && same_name(key->name, "negative");
    if (!value || (negative ? key->children.first : key)->kind != SYNTAX_NUMBER ||
        value->type != RDD_BIGINT)
        return (struct named_expression){value, syntax_title(scope->analysis->text.arena, key),
                                         NULL};
    int64_t place = value->value.bigint;
    if (place >= 1 && place <= select->visible) return select->outputs.items[place - 1];
    report_error(&scope->analysis->text, key->span,
                 "%s %lld is outside the select list, which has places 1 to %u", scope->clause,
                 (long long)place, select->visible);
    return (struct named_expression){0};
}

uint8_t sort_flags(unsigned syntax_flags) {
    bool descending = syntax_flags & SYNTAX_DESCENDING;
    bool nulls_last =
        descending ? !(syntax_flags & SYNTAX_NULLS_FIRST) : syntax_flags & SYNTAX_NULLS_LAST;
    return (uint8_t)((descending ? KEY_DESCENDING : 0) | (nulls_last ? KEY_NULLS_LAST : 0));
}

static bool add_sort_key(struct select *select, struct named_expression output,
                         const struct syntax *key) {
    if (!output.value) return false;
    if (select->sort_keys.count == MAX_KEY_COLUMNS)
        return refuse(&select->analysis->text, key->span, "ORDER BY takes at most %d keys",
                      MAX_KEY_COLUMNS);
    uint32_t column = 0;
    while (column < select->outputs.count &&
           !expression_equal(select->outputs.items[column].value, output.value))
        column++;
    if (column == select->outputs.count) add_output(select, output, key->span);
    array_push(&select->sort_keys, (struct sort_key){column, sort_flags(key->flags)});
    return true;
}

static bool bind_order(struct select *select) {
    syntax_each (key, select->query->order_by) {
        struct scope scope = scope_of(select, "ORDER BY");
        scope.priority = ALIASES_FIRST;
        bool is_all = key->flags & SYNTAX_ALL;
        for (uint32_t i = 0; i < (is_all ? select->visible : 1); i++)
            if (!add_sort_key(
                    select, is_all ? select->outputs.items[i] : bind_key(select, &scope, key), key))
                return false;
    }
    return true;
}

/* Afterwards the outputs are over the distinct rows, from which any sort key must be computable. */
static const struct plan *apply_distinct(struct select *select, const struct plan *plan) {
    const struct sql_text *text = &select->analysis->text;
    struct named_expression *outputs = select->outputs.items;
    struct aggregation listed = {UINT32_MAX, outputs, .key_count = select->visible};
    plan = plan_distinct(text->arena, plan_project(text->arena, plan, outputs, select->visible));
    for (uint32_t i = select->visible, stray; i < select->outputs.count; i++)
        if (!(outputs[i].value = regroup(text->arena, &listed, outputs[i].value, &stray)))
            return refuse(text, select->spans.items[i],
                          "with DISTINCT, ORDER BY can use only the select list");
    for (uint32_t i = 0; i < select->visible; i++)
        outputs[i].value = plan_output(text->arena, plan, i).value;
    return relation_new(select->analysis, plan, NULL) ? plan : NULL;
}

static const struct plan *apply_where(struct select *select) {
    if (!select->query->where) return select->input->plan;
    struct scope scope = {select->analysis, select->input, .clause = "WHERE"};
    expression condition = bind_condition(&scope, select->query->where);
    return condition ? plan_filter(select->analysis->text.arena, select->input->plan, condition)
                     : NULL;
}

static bool bind_count(struct select *select, const struct syntax *syntax, const char *clause,
                       uint64_t *count) {
    int64_t value;
    if (!syntax) return true;
    if (!bind_integer(select->analysis, syntax, clause, &value)) return false;
    *count = (uint64_t)value;
    return value >= 0 ||
           refuse(&select->analysis->text, syntax->span, "%s cannot be negative", clause);
}

/* OFFSET numbers the rows, and keeps those after it. */
static const struct plan *apply_limit(struct select *select, const struct relation *rows) {
    struct arena *arena = select->analysis->text.arena;
    uint64_t limit = 0, offset = 0;
    if (!bind_count(select, select->query->limit, "LIMIT", &limit) ||
        !bind_count(select, select->query->offset, "OFFSET", &offset))
        return NULL;
    const struct plan *plan =
        select->query->limit ? plan_limit(arena, rows->plan, offset + limit) : rows->plan;
    if (!offset) return plan;
    uint32_t count = plan->column_count;
    struct named_expression *outputs = relation_outputs(arena, rows, 1);
    outputs[count] =
        (struct named_expression){expression_row_number(arena, NULL, 0), "row_number", NULL};
    plan = plan_project(arena, plan, outputs, count + 1);
    expression after = CALL(arena, ">", plan_output(arena, plan, count).value,
                            expression_constant(arena, rdd_bigint((int64_t)offset)));
    return plan_project(arena, plan_filter(arena, plan, after), outputs, count);
}

static const struct relation *build(struct select *select) {
    struct arena *arena = select->analysis->text.arena;
    const struct query *query = select->query;
    const struct plan *plan = apply_where(select);
    if (!plan || !bind_items(select) || !bind_groups(select) || !bind_order(select)) return NULL;
    plan = apply_groups(select, plan);
    if (plan && query->distinct) plan = apply_distinct(select, plan);
    if (!plan) return NULL;

    struct named_expression *outputs = select->outputs.items;
    plan = plan_project(arena, plan, outputs, (uint32_t)select->outputs.count);
    if (query->order_by.count) {
        size_t size = select->sort_keys.count * sizeof(struct sort_key);
        plan = plan_sort(arena, plan, memcpy(arena_new(arena, size), select->sort_keys.items, size),
                         (uint32_t)select->sort_keys.count);
    }
    for (uint32_t i = 0; i < select->visible; i++)
        outputs[i].value = plan_output(arena, plan, i).value;
    const struct relation *result =
        relation_project(select->analysis, plan, outputs, select->visible);
    if (!result || (!query->limit && !query->offset)) return result;
    return relation_new(select->analysis, apply_limit(select, result), result->fields);
}

const struct relation *analyse_select(struct analysis *analysis, const struct query *query,
                                      const struct relation *input) {
    if (!input) return NULL;
    struct select select = {analysis, query, input, .aggregation = {.input_count = FIRST_TOTAL}};
    const struct relation *result = build(&select);
    array_fini(&select.aggregation.totals);
    array_fini(&select.aggregation.groupings);
    array_fini(&select.keys);
    array_fini(&select.sets);
    array_fini(&select.sort_keys);
    array_fini(&select.outputs);
    array_fini(&select.spans);
    return result;
}

/* Each name of WITH is analysed once, and may use those before it. */
static bool define_common_tables(struct analysis *analysis, struct syntax_list with) {
    const struct common_table *outside = analysis->common_tables;
    syntax_each (name, with) {
        for (const struct common_table *other = analysis->common_tables; other != outside;
             other = other->earlier)
            if (same_name(other->name, name->name))
                return refuse(&analysis->text, name->span, "this WITH defines %.100s twice",
                              name->name);
        size_t uses = analysis->outer ? analysis->outer->uses : 0;
        const struct relation *relation =
            relation_renamed(analysis, analyse_query(analysis, name->query), NULL, name->children);
        if (!relation) return false;
        struct common_table *table = ARENA_ARRAY(analysis->text.arena, struct common_table, 1);
        bool is_correlated = analysis->outer && analysis->outer->uses != uses;
        *table = (struct common_table){name->name, relation, is_correlated ? analysis->outer : NULL,
                                       analysis->common_tables};
        analysis->common_tables = table;
    }
    return true;
}

const struct relation *analyse_query(struct analysis *analysis, const struct query *query) {
    const struct common_table *outside = analysis->common_tables;
    const struct relation *result = NULL;
    if (!analysis_enter(analysis, query->span)) return NULL;
    if (query->with.count > MAX_PLAN_SIZE)
        report_error(&analysis->text, query->span, "WITH may define at most %d names",
                     MAX_PLAN_SIZE);
    else if (define_common_tables(analysis, query->with))
        result = analyse_select(analysis, query, analyse_from(analysis, query->from));
    analysis->depth--;
    analysis->common_tables = outside;
    return result;
}
