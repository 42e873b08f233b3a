/* The public calls that make DataFrames. Each is a clause of a query, applied to a table. */
#include "driver/sql/catalog.h"
#include "driver/sql/sources/file_table.h"

/* The state of one public call. After an error, every later step gives NULL. */
struct table_call {
    struct catalog *catalog;
    struct analysis analysis;
    struct error error;
    uint64_t session;
    bool holds_lock;
};

static struct analysis *begin(struct table_call *call, const rdd_session *session) {
    struct catalog *catalog = session->catalog;
    *call = (struct table_call){.catalog = catalog, .session = session->id};
    call->analysis = analysis_of(workspace_new(), NULL, rdd_text(""), &call->error);
    call->analysis.functions = &catalog->functions;
    return &call->analysis;
}

static const struct relation *use(struct table_call *call, const rdd_table *table) {
    if (table->error) return refuse(&call->analysis.text, (struct span){0}, "%s", table->error);
    workspace_borrow(call->analysis.workspace, table->workspace);
    return table->relation;
}

/* Holds the catalog's lock until the call finishes, since a subquery may name the session's views.
 */
static const struct relation *begin_from(struct table_call *call, const rdd_table *table) {
    begin(call, &(rdd_session){table->catalog, table->session});
    pthread_mutex_lock(&table->catalog->lock);
    call->holds_lock = true;
    array_each (session, &table->catalog->sessions)
        if ((*session)->id == table->session) call->analysis.session = *session;
    return use(call, table);
}

static bool parse(struct table_call *call, const char *text, enum fragment fragment,
                  struct syntax_list *list) {
    call->analysis.text.text = rdd_text(text ? text : "");
    return !error_is_set(&call->error) && parse_fragment(&call->analysis.text, fragment, list);
}

/* NULL after an error. */
static const struct syntax *parse_expression(struct table_call *call, const char *text) {
    struct syntax_list list;
    if (!parse(call, text, FRAGMENT_ITEMS, &list)) return NULL;
    if (list.count == 1 && !list.first->alias) return list.first;
    return refuse(&call->analysis.text, list.last->span,
                  "this takes one expression, with no name after it");
}

static rdd_table *finish(struct table_call *call, const struct relation *relation) {
    if (call->holds_lock) pthread_mutex_unlock(&call->catalog->lock);
    return table_new(call->catalog, call->session, call->analysis.workspace, relation,
                     &call->error);
}

static rdd_table *finish_query(struct table_call *call, const struct query *query,
                               const struct relation *input) {
    return finish(call, error_is_set(&call->error) ? NULL
                                                   : analyse_select(&call->analysis, query, input));
}

/* ---- Sources ---- */

static bool is_in_range(const rdd_value *value) {
    if (value->type == RDD_DATE) return value->date >= FIRST_DATE && value->date <= LAST_DATE;
    if (value->type == RDD_TIMESTAMP) return is_timestamp(value->timestamp);
    if (!is_decimal(value->type)) return true;
    return value->type != RDD_DECIMAL && rdd_precision(value->type) <= MAX_PRECISION &&
           rdd_scale(value->type) <= MAX_PRECISION && decimal_fits(unscaled_of(value), value->type);
}

/* Besides its own type, a DOUBLE or DECIMAL column takes any number, a TIMESTAMP column takes a
 * DATE, and these last three take their text. */
static bool conform(rdd_value *value, rdd_sql_type type) {
    rdd_sql_type from = rdd_sql_kind(value->type), to = rdd_sql_kind(type);
    if (!is_in_range(value)) return false;
    if (value->type == type || from == RDD_VOID) return true;
    bool number = from == RDD_BIGINT || from == RDD_DOUBLE || from == RDD_DECIMAL;
    bool suits =
        number ? to == RDD_DOUBLE || to == RDD_DECIMAL
        : from == RDD_DATE
            ? to == RDD_TIMESTAMP
            : from == RDD_STRING && (to == RDD_DATE || to == RDD_TIMESTAMP || to == RDD_DECIMAL);
    char spare[VALUE_TEXT_SIZE];
    rdd_value converted;
    if (!suits || !parse_value(value_text(value, spare), type, &converted)) return false;
    *value = converted;
    return true;
}

static const struct relation *rows_relation(struct analysis *analysis, struct syntax_list list,
                                            const rdd_value *given, size_t rows) {
    const struct sql_text *text = &analysis->text;
    if (rows > INT32_MAX || (rows && !given))
        return refuse(text, (struct span){0}, "from_rows needs values for at most %d rows",
                      INT32_MAX);
    rdd_table_column *columns = ARENA_ARRAY(text->arena, rdd_table_column, list.count);
    rdd_value *values = xmemdup(given, rows * list.count * sizeof *values);
    uint32_t at = 0;
    syntax_each (column, list) {
        if (!column->type) report_error(text, column->span, "this column needs a type");
        for (size_t row = 0; row < rows && !error_is_set(text->error); row++) {
            rdd_value *value = &values[row * list.count + at];
            if (!conform(value, column->type))
                report_error(text, column->span, "the %s in row %zu does not suit this %s column",
                             rdd_sql_type_name(value->type), row, rdd_sql_type_name(column->type));
        }
        columns[at++] = (rdd_table_column){column->name, column->type};
    }
    const struct plan *plan =
        error_is_set(text->error)
            ? NULL
            : plan_rows(analysis->workspace, columns, list.count, values, rows, text->error);
    free(values);
    return relation_new(analysis, plan, NULL);
}

rdd_table *rdd_table_from_rows(rdd_session *session, const char *columns, const rdd_value *values,
                               size_t row_count) {
    struct table_call call;
    struct analysis *analysis = begin(&call, session);
    struct syntax_list list;
    return finish(&call, parse(&call, columns, FRAGMENT_COLUMNS, &list)
                             ? rows_relation(analysis, list, values, row_count)
                             : NULL);
}

rdd_table *rdd_table_range(rdd_session *session, int64_t start, int64_t end, int64_t step,
                           uint32_t partitions) {
    struct table_call call;
    struct analysis *analysis = begin(&call, session);
    return finish(&call, relation_new(analysis,
                                      plan_range(analysis->text.arena,
                                                 (struct range){start, end, step, partitions}),
                                      NULL));
}

static rdd_sql_type widened_type(const rdd_type *type) {
    rdd_type required = *type;
    required.optional = false;
    if (!type->sql_type && type_equal(&required, RDD_TYPE(i128)))
        return RDD_DECIMAL_OF(MAX_PRECISION, 0);
    if (type->sql_type || !type_is_number(type)) return sql_type_of(type);
    return type->kind == RDD_KIND_F32 || type->kind == RDD_KIND_F64 ? RDD_DOUBLE : RDD_BIGINT;
}

static void release_rdd(void *source) { handle_release(source); }

/* Integers named as a DATE, a TIMESTAMP or a DECIMAL mean what rdd_table_to_rdd would by them. */
static const struct relation *with_stored_types(struct analysis *analysis,
                                                const struct relation *relation,
                                                const rdd_type *stored, struct syntax_list names) {
    if (!relation || names.count != relation->plan->column_count) return relation;
    struct named_expression *outputs = relation_outputs(analysis->text.arena, relation, 0),
                            *output = outputs;
    syntax_each (name, names) {
        bool is_integer = !stored++->sql_type &&
                          (output->value->type == RDD_BIGINT || is_decimal(output->value->type));
        expression value =
            is_integer ? expression_from_stored(analysis->text.arena, output->value, name->type)
                       : NULL;
        if (value) output->value = value;
        output++;
    }
    return relation_project(analysis, relation->plan, outputs, names.count);
}

static const struct relation *rdd_relation(struct analysis *analysis, rdd *source,
                                           struct syntax_list names) {
    const struct sql_text *text = &analysis->text;
    if (source->error) return refuse(text, (struct span){0}, "%s", source->error);
    rdd_table_column *columns = ARENA_ARRAY(text->arena, rdd_table_column, source->schema.count);
    for (uint32_t i = 0; i < source->schema.count; i++) {
        columns[i] = (rdd_table_column){"", widened_type(&source->schema.types[i])};
        if (!columns[i].type)
            return refuse(text, (struct span){0},
                          "a table cannot hold the RDD's %s column; map it to numbers, booleans "
                          "and bytes first",
                          type_name(&source->schema.types[i]).text);
    }
    workspace_own(analysis->workspace, release_rdd, handle_retain(source));
    struct plan sketch = {PLAN_RDD, XXH3_128bits(&source->id, sizeof source->id), columns,
                          source->schema.count, .rdd = source};
    const struct relation *relation =
        relation_new(analysis, plan_source(text->arena, sketch), NULL);
    return relation_renamed(
        analysis, with_stored_types(analysis, relation, source->schema.types, names), NULL, names);
}

rdd_table *rdd_table_from_rdd(rdd_session *session, rdd *source, const char *columns) {
    struct table_call call;
    struct analysis *analysis = begin(&call, session);
    struct syntax_list names;
    return finish(&call, parse(&call, columns, FRAGMENT_COLUMNS, &names)
                             ? rdd_relation(analysis, source, names)
                             : NULL);
}

rdd_table *rdd_table_read(rdd_session *session, const char *format, const char *path,
                          const char *options) {
    struct table_call call;
    struct analysis *analysis = begin(&call, session);
    struct file_clause clause = {format ? format : "", .path = path ? path : ""};
    if (options && *options && !parse(&call, options, FRAGMENT_OPTIONS, &clause.options))
        return finish(&call, NULL);
    return finish(&call, file_table_open(analysis, session->catalog->context, &clause));
}

rdd_table *rdd_table_read_csv(rdd_session *session, const char *path, const char *options) {
    return rdd_table_read(session, "csv", path, options);
}

/* ---- Transformations ---- */

rdd_table *rdd_table_select(rdd_table *table, const char *expressions) {
    struct table_call call;
    const struct relation *input = begin_from(&call, table);
    struct query query = {0};
    parse(&call, expressions, FRAGMENT_ITEMS, &query.items);
    return finish_query(&call, &query, input);
}

rdd_table *rdd_table_filter(rdd_table *table, const char *condition) {
    struct table_call call;
    const struct relation *input = begin_from(&call, table);
    return finish_query(&call, &(struct query){.where = parse_expression(&call, condition)}, input);
}

rdd_table *rdd_table_with_column(rdd_table *table, const char *name, const char *text) {
    struct table_call call;
    const struct relation *input = begin_from(&call, table);
    struct analysis *analysis = &call.analysis;
    const struct syntax *syntax = parse_expression(&call, text);
    expression value =
        syntax ? bind_expression(&(struct scope){analysis, input, .clause = "with_column",
                                                 .windows = &(struct syntax_list){0}},
                                 syntax)
               : NULL;
    if (!value) return finish(&call, NULL);

    struct named_expression *outputs = relation_outputs(analysis->text.arena, input, 1);
    struct named_expression added = {value,
                                     name ? arena_format(analysis->text.arena, "%s", name)
                                          : syntax_title(analysis->text.arena, syntax),
                                     NULL};
    uint32_t count = input->plan->column_count;
    bool replaces = false;
    for (uint32_t i = 0; i < count; i++)
        if (same_name(outputs[i].name, added.name)) outputs[i] = added, replaces = true;
    outputs[count] = added;
    return finish(&call, relation_project(analysis, input->plan, outputs, count + !replaces));
}

/* The two texts are parsed as one, so that an error can point into either. */
rdd_table *rdd_table_group_by(rdd_table *table, const char *keys, const char *aggregates) {
    struct table_call call;
    const struct relation *input = begin_from(&call, table);
    bool has_keys = keys && *keys, has_aggregates = aggregates && *aggregates;
    char *both = xformat("%s%s%s", has_keys ? keys : "", has_keys && has_aggregates ? ", " : "",
                         has_aggregates ? aggregates : "");
    struct query query = {0};
    if (has_keys) parse(&call, keys, FRAGMENT_ITEMS, &query.group_by);
    parse(&call, both, FRAGMENT_ITEMS, &query.items);
    rdd_table *result = finish_query(&call, &query, input);
    free(both);
    return result;
}

static bool lists_names(struct syntax_list list) {
    syntax_each (item, list)
        if (item->kind != SYNTAX_NAME || item->qualifier || item->alias) return false;
    return true;
}

static rdd_table *finish_join(struct table_call *call, const struct from *join,
                              const struct relation *left, const struct relation *right) {
    return finish_query(
        call, &(struct query){0},
        error_is_set(&call->error) ? NULL : analyse_join(&call->analysis, join, left, right));
}

rdd_table *rdd_table_join(rdd_table *left, rdd_table *right, const char *on, rdd_join_type type) {
    static const enum join_kind kinds[] = {
        [RDD_INNER_JOIN] = JOIN_INNER, [RDD_LEFT_JOIN] = JOIN_LEFT, [RDD_RIGHT_JOIN] = JOIN_RIGHT,
        [RDD_FULL_JOIN] = JOIN_FULL,   [RDD_SEMI_JOIN] = JOIN_SEMI, [RDD_ANTI_JOIN] = JOIN_ANTI};
    struct table_call call;
    const struct relation *first = begin_from(&call, left), *second = use(&call, right);
    struct from join = {FROM_JOIN, .natural = !on};
    if ((unsigned)type < COUNT_OF(kinds))
        join.join = kinds[type];
    else
        report_error(&call.analysis.text, (struct span){0}, "there is no join type %d", (int)type);
    if (on && parse(&call, on, FRAGMENT_ITEMS, &join.shared) && !lists_names(join.shared))
        join.on = parse_expression(&call, on);
    return finish_join(&call, &join, first, second);
}

rdd_table *rdd_table_cross_join(rdd_table *left, rdd_table *right) {
    struct table_call call;
    const struct relation *first = begin_from(&call, left), *second = use(&call, right);
    return finish_join(&call, &(struct from){FROM_JOIN, .join = JOIN_INNER}, first, second);
}

static rdd_table *combined(rdd_table *first, rdd_table *second, enum set_operator kind, bool all) {
    struct table_call call;
    const struct relation *left = begin_from(&call, first), *right = use(&call, second);
    struct from set = {FROM_SET, .set_operator = kind, .all = all};
    return finish(&call, analyse_set(&call.analysis, &set, left, right));
}

rdd_table *rdd_table_union(rdd_table *first, rdd_table *second) {
    return combined(first, second, SET_UNION, true);
}

rdd_table *rdd_table_intersect(rdd_table *first, rdd_table *second) {
    return combined(first, second, SET_INTERSECT, false);
}

rdd_table *rdd_table_intersect_all(rdd_table *first, rdd_table *second) {
    return combined(first, second, SET_INTERSECT, true);
}

rdd_table *rdd_table_except(rdd_table *first, rdd_table *second) {
    return combined(first, second, SET_EXCEPT, false);
}

rdd_table *rdd_table_except_all(rdd_table *first, rdd_table *second) {
    return combined(first, second, SET_EXCEPT, true);
}

rdd_table *rdd_table_alias(rdd_table *table, const char *alias) {
    struct table_call call;
    const struct relation *input = begin_from(&call, table);
    const char *qualifier = alias ? arena_format(call.analysis.text.arena, "%s", alias) : NULL;
    return finish(&call,
                  relation_renamed(&call.analysis, input, qualifier, (struct syntax_list){0}));
}

rdd_table *rdd_table_order_by(rdd_table *table, const char *keys) {
    struct table_call call;
    const struct relation *input = begin_from(&call, table);
    struct query query = {0};
    parse(&call, keys, FRAGMENT_ORDER, &query.order_by);
    return finish_query(&call, &query, input);
}

rdd_table *rdd_table_limit(rdd_table *table, uint64_t count) {
    struct table_call call;
    const struct relation *input = begin_from(&call, table);
    struct syntax limit = {SYNTAX_LITERAL, .value = rdd_bigint((int64_t)MIN(count, INT64_MAX))};
    return finish_query(&call, &(struct query){.limit = &limit}, input);
}

rdd_table *rdd_table_offset(rdd_table *table, uint64_t count) {
    struct table_call call;
    const struct relation *input = begin_from(&call, table);
    struct syntax offset = {SYNTAX_LITERAL, .value = rdd_bigint((int64_t)MIN(count, INT64_MAX))};
    return finish_query(&call, &(struct query){.offset = &offset}, input);
}

rdd_table *rdd_table_distinct(rdd_table *table) {
    struct table_call call;
    const struct relation *input = begin_from(&call, table);
    return finish_query(&call, &(struct query){.distinct = true}, input);
}

bool rdd_table_create_view(rdd_table *table, rdd_session *session, const char *name) {
    struct table_call call;
    begin(&call, session)->session = session;
    const struct relation *relation = use(&call, table);
    const struct syntax *path = parse_expression(&call, name);
    if (path && path->kind != SYNTAX_NAME)
        report_error(&call.analysis.text, path->span, "this is not a name; put it between ` and `");
    pthread_mutex_lock(&session->catalog->lock);
    bool made =
        path && !error_is_set(&call.error) && view_create(&call.analysis, path, relation, false);
    pthread_mutex_unlock(&session->catalog->lock);
    workspace_release(call.analysis.workspace);
    return made || context_fail(session->catalog->context, "%s", call.error.message);
}
