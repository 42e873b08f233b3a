/* What may follow FROM: views, names from WITH, subqueries, joins, VALUES and range(). */
#include "driver/sql/catalog.h"
#include "driver/sql/sources/options.h"

const struct relation *relation_renamed(struct analysis *analysis, const struct relation *relation,
                                        const char *qualifier, struct syntax_list columns) {
    const struct sql_text *text = &analysis->text;
    if (!relation) return NULL;
    uint32_t count = relation->plan->column_count;
    if (columns.count && columns.count != count)
        return refuse(text, columns.first->span, "this lists %u columns, and the table has %u",
                      columns.count, count);
    struct named_expression *outputs = relation_outputs(text->arena, relation, 0),
                            *output = outputs;
    syntax_each (column, columns) {
        rdd_sql_type type = output->value->type;
        output->name = column->name;
        output->value = expression_named(text->arena, output->value, column->name);
        if (column->type &&
            !(output->value = expression_cast(text->arena, output->value, column->type, false)))
            return refuse(text, column->span, "this column is a %s, which cannot be cast to %s",
                          rdd_sql_type_name(type), rdd_sql_type_name(column->type));
        output++;
    }
    for (uint32_t i = 0; i < count; i++) outputs[i].qualifier = qualifier;
    return relation_project(analysis, relation->plan, outputs, count);
}

/* Binds every value, and widens each column's type to hold them. */
static bool bind_rows(struct analysis *analysis, struct syntax_list rows, rdd_table_column *columns,
                      expression *bound) {
    struct scope scope = {analysis, .clause = "VALUES"};
    syntax_each (row, rows) {
        rdd_table_column *column = columns;
        syntax_each (cell, row->children) {
            expression value = *bound++ = bind_expression(&scope, cell);
            if (!value) return false;
            rdd_sql_type before = column->type;
            bool mixes_text =
                before && value->type && (before == RDD_STRING) != (value->type == RDD_STRING);
            if (mixes_text || !widen_type(&column++->type, value->type)) {
                report_error(&analysis->text, cell->span,
                             "this is a %s, and the column holds %s values; cast it",
                             rdd_sql_type_name(value->type), rdd_sql_type_name(before));
                return false;
            }
        }
    }
    return true;
}

static const struct relation *analyse_values(struct analysis *analysis, struct syntax_list rows) {
    struct arena *arena = analysis->text.arena;
    uint32_t width = rows.first->children.count;
    syntax_each (row, rows)
        if (row->children.count != width)
            return refuse(&analysis->text, row->span,
                          "this row has %u values, and the first has %u", row->children.count,
                          width);
    rdd_table_column *columns = ARENA_ARRAY(arena, rdd_table_column, width);
    expression *bound = ARENA_ARRAY(arena, expression, (size_t)rows.count * width);
    rdd_value *values = ARENA_ARRAY(arena, rdd_value, (size_t)rows.count * width);
    if (width > MAX_COLUMNS)
        return refuse(&analysis->text, rows.first->span, "a row may have at most %d values",
                      MAX_COLUMNS);
    if (!bind_rows(analysis, rows, columns, bound)) return NULL;

    size_t at = 0;
    syntax_each (row, rows) {
        syntax_each (cell, row->children) {
            expression value = expression_cast(arena, bound[at], columns[at % width].type, false);
            if (!compute_constant(analysis, value, cell->span, &values[at++])) return NULL;
        }
    }
    for (uint32_t i = 0; i < width; i++) columns[i].name = arena_format(arena, "col%u", i + 1);
    return relation_new(
        analysis,
        plan_rows(analysis->workspace, columns, width, values, rows.count, analysis->text.error),
        NULL);
}

/* range(end), or range(start, end[, step[, partitions]]). */
static const struct relation *analyse_range(struct analysis *analysis, const struct syntax *call) {
    const struct sql_text *text = &analysis->text;
    if (!same_name(call->name, "range"))
        return refuse(text, call->span, "the table function %.100s is not supported", call->name);
    int64_t numbers[] = {0, 0, 1, 0};
    uint32_t count = call->children.count, at = count == 1;
    if (count < 1 || count > COUNT_OF(numbers))
        return refuse(text, call->span, "range takes one to four numbers");
    syntax_each (argument, call->children)
        if (!bind_integer(analysis, argument, "range", &numbers[at++])) return NULL;
    if (numbers[2] == 0 || numbers[3] < 0 || numbers[3] > UINT32_MAX)
        return refuse(text, call->span,
                      "range needs a step other than 0, and a sensible number of partitions");
    return relation_new(
        analysis,
        plan_range(text->arena, (struct range){numbers[0], numbers[1], numbers[2], numbers[3]}),
        NULL);
}

static const struct relation *analyse_name(struct analysis *analysis, const struct syntax *name) {
    /* As in Spark, csv.`path` reads files. Their survey is the one job that runs under the
     * catalog's lock, since the views that are being analysed must not change meanwhile. */
    enum format_id format;
    if (name->qualifier && table_format_named(name->qualifier, &format))
        return file_table_open(
            analysis, analysis->session->catalog->context,
            &(struct file_clause){name->qualifier, name->span, .path = name->name});
    const struct common_table *table = name->qualifier ? NULL : analysis->common_tables;
    while (table && !same_name(table->name, name->name)) table = table->earlier;
    if (!table) return view_relation(analysis, view_named(analysis, name), name->span);
    if (table->owner && table->owner != analysis->outer)
        return refuse(&analysis->text, name->span,
                      "%.100s reads an outer query's columns, so its use in a further subquery is "
                      "not supported",
                      name->name);
    if (table->owner) analysis->outer->uses++;
    return table->relation;
}

static const struct relation *analyse_two_sides(struct analysis *analysis,
                                                const struct from *from) {
    const struct relation *left = analyse_from(analysis, from->left);
    const struct relation *right = left && from->right ? analyse_from(analysis, from->right) : NULL;
    if (from->kind == FROM_ENCLOSED) return left;
    return (from->kind == FROM_SET ? analyse_set : analyse_join)(analysis, from, left, right);
}

static const struct relation *analyse_source(struct analysis *analysis, const struct from *from) {
    const struct relation *relation;
    switch (from->kind) {
    case FROM_QUERY: return analyse_query(analysis, from->query);
    case FROM_VALUES: return analyse_values(analysis, from->rows);
    case FROM_FUNCTION: return analyse_range(analysis, from->name);
    case FROM_SET:
        if (analysis->set_depth >= MAX_PLAN_DEPTH)
            return refuse(&analysis->text, from->span,
                          "a chain of set operations may have at most %d queries", MAX_PLAN_DEPTH);
        analysis->set_depth++;
        relation = analyse_two_sides(analysis, from);
        analysis->set_depth--;
        return relation;
    case FROM_VIEW: return analyse_name(analysis, from->name);
    default:
        if (!analysis_enter(analysis, from->span)) return NULL;
        relation = analyse_two_sides(analysis, from);
        analysis->depth--;
        return relation;
    }
}

const struct relation *analyse_from(struct analysis *analysis, const struct from *from) {
    static const struct field unnamed = {"", NULL, true};
    if (!from) return relation_new(analysis, plan_one_row(analysis->text.arena), &unnamed);
    const struct relation *relation = analyse_source(analysis, from);
    if (!relation || (!from->alias && (from->kind == FROM_JOIN || from->kind == FROM_ENCLOSED)))
        return relation;
    /* Under one name, the columns that USING hid cannot be told from those that it kept. */
    if (from->kind == FROM_JOIN || from->kind == FROM_ENCLOSED)
        relation = analyse_select(analysis, &(struct query){0}, relation);
    const char *qualifier = from->alias || from->kind != FROM_VIEW ? from->alias : from->name->name;
    return relation_renamed(analysis, relation, qualifier, from->column_names);
}
