/* What a name in an expression means: a column of the input, or an item of the select list. */
#include "driver/sql/binder/analysis.h"

static bool field_matches(const struct field *field, const struct syntax *name) {
    if (!same_name(field->name, name->name)) return false;
    if (!name->qualifier) return !field->hidden;
    return field->qualifier && same_name(field->qualifier, name->qualifier);
}

/* These set `ambiguous` if the name means several things. */
static expression find_column(const struct scope *scope, const struct syntax *name,
                              bool *ambiguous) {
    const struct relation *input = scope->input;
    expression found = NULL;
    for (uint32_t i = 0; input && i < input->plan->column_count; i++) {
        if (!field_matches(&input->fields[i], name)) continue;
        *ambiguous |= found != NULL;
        struct arena *arena = scope->analysis->text.arena;
        found = expression_named(arena, plan_output(arena, input->plan, i).value, name->name);
    }
    return found;
}

static expression find_alias(const struct scope *scope, const struct syntax *name,
                             bool *ambiguous) {
    expression found = NULL;
    for (uint32_t i = 0; !name->qualifier && i < scope->alias_count; i++) {
        if (!same_name(scope->aliases[i].name, name->name)) continue;
        *ambiguous |= found && !expression_equal(found, scope->aliases[i].value);
        found = scope->aliases[i].value;
    }
    return found;
}

static bool is_group_key(const struct aggregation *aggregation, expression value) {
    for (uint32_t i = 0; i < aggregation->key_count; i++)
        if (expression_equal(aggregation->keys[i].value, value)) return true;
    return false;
}

static expression refuse_name(const struct scope *scope, const struct syntax *name) {
    enum { LISTED_BYTES = 300 };
    struct buffer known = {0};
    buffer_printf(&known, "%s", "");
    for (uint32_t i = 0; scope->input && i < scope->input->plan->column_count; i++) {
        const struct field *field = &scope->input->fields[i];
        if (field->hidden && !name->qualifier) continue;
        bool full = known.size > LISTED_BYTES,
             qualified = name->qualifier && field->qualifier && !full;
        buffer_printf(&known, "%s%.60s%s%.60s", known.size ? ", " : "; the columns are ",
                      qualified ? field->qualifier : "", qualified ? "." : "",
                      full ? "..." : field->name);
        if (full) break;
    }
    report_error(&scope->analysis->text, name->span, "there is no column %.100s%s%.100s%s",
                 name->qualifier ? name->qualifier : "", name->qualifier ? "." : "", name->name,
                 known.data);
    buffer_fini(&known);
    return NULL;
}

/* These functions need no parentheses. */
static bool is_clock_name(const char *name) {
    return same_name(name, "current_date") || same_name(name, "current_timestamp");
}

bool scope_has_name(const struct scope *scope, const struct syntax *name) {
    bool ambiguous = false;
    return find_column(scope, name, &ambiguous) || find_alias(scope, name, &ambiguous);
}

expression bind_name(const struct scope *scope, const struct syntax *name) {
    bool several_columns = false, several_aliases = false;
    expression column = find_column(scope, name, &several_columns);
    expression alias = find_alias(scope, name, &several_aliases);
    if (!column && !alias && !name->qualifier && is_clock_name(name->name))
        return bind_function(scope->analysis, name, &column);
    if (!column && !alias) return refuse_name(scope, name);
    bool by_alias =
        alias &&
        (!column || scope->priority == ALIASES_FIRST ||
         (scope->priority == GROUP_KEYS_FIRST && !is_group_key(scope->aggregation, column)));
    const struct sql_text *text = &scope->analysis->text;
    if (by_alias ? several_aliases : several_columns)
        return refuse(text, name->span,
                      "%s names several columns; put its table's name or alias before it",
                      name->name);
    if (by_alias && !scope->aggregation && scope->input &&
        alias->end_column > scope->input->plan->column_count)
        return refuse(text, name->span, "%s is an aggregate, which cannot be used in %s",
                      name->name, scope->clause);
    return by_alias ? alias : column;
}
