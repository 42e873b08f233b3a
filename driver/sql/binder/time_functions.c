/* Arithmetic with intervals, and the date and time functions that are built from others. */
#include "driver/sql/binder/composite.h"

/* ---- Intervals. One is never a value of its own: it is bound with the sum that it is part of.
 * ---- */

struct shift {
    expression months, micros; /* NULL for none */
    bool whole_days;
};

static bool is_operator(const struct syntax *syntax, const char *name) {
    return syntax->kind == SYNTAX_OPERATOR && same_name(syntax->name, name);
}

/* A literal, perhaps negated or multiplied by a number. */
static bool is_interval(const struct syntax *syntax) {
    if (!is_operator(syntax, "*") && !is_operator(syntax, "negative"))
        return syntax->kind == SYNTAX_INTERVAL;
    syntax_each (child, syntax->children)
        if (is_interval(child)) return true;
    return false;
}

bool is_shift(const struct syntax *syntax) {
    if (is_operator(syntax, "+") && is_interval(syntax->children.first)) return true;
    return (is_operator(syntax, "+") || is_operator(syntax, "-")) &&
           is_interval(syntax->children.last);
}

/* The interval times `factor`, which is a BIGINT. */
static bool bind_interval(const struct scope *scope, const struct syntax *syntax, expression factor,
                          struct shift *shift) {
    struct arena *arena = scope->analysis->text.arena;
    const struct syntax *first = syntax->children.first, *last = syntax->children.last;
    if (is_operator(syntax, "negative"))
        return bind_interval(scope, first, CALL(arena, "negative", factor), shift);
    if (syntax->kind != SYNTAX_INTERVAL) {
        const struct syntax *number = is_interval(first) ? last : first;
        factor = CALL(arena, "*", factor, bind_expression(scope, number));
        if (!factor || factor->type != RDD_BIGINT)
            return refuse(&scope->analysis->text, number->span,
                          "an INTERVAL can only be multiplied by a BIGINT");
        if (!bind_interval(scope, number == last ? first : last, factor, shift)) return false;
        shift->whole_days &= !shift->micros; /* As in Spark, a multiple of days is a time. */
        return true;
    }
    int64_t months = first->value.bigint, micros = last->value.bigint;
    *shift = (struct shift){
        months ? CALL(arena, "*", factor, whole_constant(arena, months)) : NULL,
        micros || !months ? CALL(arena, "*", factor, whole_constant(arena, micros)) : NULL,
        syntax->type == RDD_DATE};
    return true;
}

/* A date stays one if only whole days are added. Text is read as a timestamp. */
static expression shifted(struct arena *arena, expression time, struct shift shift) {
    bool stays_date = time && time->type == RDD_DATE && shift.whole_days;
    if (shift.months)
        time = CALL(arena, stays_date ? "add_months" : "add months", time, shift.months);
    if (!shift.micros) return time;
    if (!stays_date) return CALL(arena, "add micros", time, shift.micros);
    return CALL(arena, "date_add", time,
                CALL(arena, "div", shift.micros, whole_constant(arena, DAY_MICROS)));
}

expression bind_shift(const struct scope *scope, const struct syntax *syntax) {
    const struct sql_text *text = &scope->analysis->text;
    const struct syntax *first = syntax->children.first, *last = syntax->children.last;
    const struct syntax *other = is_interval(last) ? first : last;
    expression time = bind_expression(scope, other);
    expression sign = whole_constant(text->arena, is_operator(syntax, "-") ? -1 : 1);
    struct shift shift;
    if (!time || !bind_interval(scope, other == first ? last : first, sign, &shift)) return NULL;
    expression result = shifted(text->arena, time, shift);
    if (!result) return refuse(text, other->span, "an INTERVAL needs a DATE or a TIMESTAMP here");
    return time->type == RDD_STRING ? expression_cast(text->arena, result, RDD_STRING, false)
                                    : result;
}

/* ---- Functions ---- */

static expression as_timestamp(struct arena *arena, expression value) {
    return expression_cast(arena, value, RDD_TIMESTAMP, false);
}

static const struct time_unit *unit_of(expression name) {
    return name->value.type == RDD_STRING ? time_unit_named(name->value.string) : NULL;
}

COMPOSER(timestamp_add) {
    const struct time_unit *unit = unit_of(in[0]);
    if (!unit) return NULL;
    expression amount = CALL(arena, "*", in[1], whole_constant(arena, unit->months + unit->micros));
    return CALL(arena, unit->months ? "add months" : "add micros", in[2], amount);
}

COMPOSER(timestamp_difference) {
    const struct time_unit *unit = unit_of(in[0]);
    if (!unit) return NULL;
    expression difference = unit->months ? CALL(arena, "whole months", in[1], in[2])
                                         : CALL(arena, "-", CALL(arena, "unix_micros", in[2]),
                                                CALL(arena, "unix_micros", in[1]));
    return CALL(arena, "div", difference, whole_constant(arena, unit->months + unit->micros));
}

COMPOSER(now) { return expression_call(arena, "current_timestamp", in, 0, false); }
COMPOSER(today) { return expression_cast(arena, now(arena, in, 0), RDD_DATE, false); }

/* A pattern is only for text. */
static expression read_time(struct arena *arena, const expression *in, uint32_t count,
                            rdd_sql_type type, bool lenient) {
    if (count == 1 || in[0]->type == RDD_DATE || in[0]->type == RDD_TIMESTAMP)
        return expression_cast(arena, in[0], type, lenient);
    expression text[] = {expression_cast(arena, in[0], RDD_STRING, false), in[1]};
    return expression_cast(arena, expression_call(arena, "to_timestamp", text, 2, lenient), type,
                           false);
}

COMPOSER(to_date) { return read_time(arena, in, count, RDD_DATE, false); }
COMPOSER(try_to_date) { return read_time(arena, in, count, RDD_DATE, true); }
COMPOSER(to_timestamp) { return read_time(arena, in, count, RDD_TIMESTAMP, false); }
COMPOSER(try_to_timestamp) { return read_time(arena, in, count, RDD_TIMESTAMP, true); }

COMPOSER(unix_timestamp) {
    if (count == 2) return CALL(arena, "unix_seconds", to_timestamp(arena, in, count));
    return CALL(arena, "unix_seconds", count ? in[0] : now(arena, in, 0));
}

COMPOSER(from_unixtime) {
    return CALL(arena, "date_format",
                as_timestamp(arena, expression_cast(arena, in[0], RDD_BIGINT, false)),
                count == 2 ? in[1] : text_constant(arena, "yyyy-MM-dd HH:mm:ss"));
}

COMPOSER(timestamp_seconds) { return as_timestamp(arena, CALL(arena, "positive", in[0])); }

COMPOSER(make_timestamp) {
    expression seconds = expression_cast(arena, in[5], RDD_DECIMAL_OF(16, 6), false);
    expression micros = CALL(arena, "*", seconds, whole_constant(arena, SECOND_MICROS));
    expression date = CALL(arena, "make_date", in[0], in[1], in[2]);
    return CALL(arena, "at second", CALL(arena, "at time", date, in[3], in[4]),
                expression_cast(arena, micros, RDD_BIGINT, false));
}

COMPOSER(day_name) { return CALL(arena, "date_format", in[0], text_constant(arena, "E")); }
COMPOSER(month_name) { return CALL(arena, "date_format", in[0], text_constant(arena, "MMM")); }

/* The function for each field of EXTRACT, and that field's names, each between spaces. */
static const char *const FIELDS[][2] = {
    {"year", " year y years yr yrs "},
    {"yearofweek", " yearofweek "},
    {"quarter", " quarter qtr "},
    {"month", " month mon mons months "},
    {"weekofyear", " week w weeks weekofyear "},
    {"day", " day d days dayofmonth "},
    {"dayofweek", " dayofweek dow "},
    {"weekday", " dayofweek_iso dow_iso "},
    {"dayofyear", " doy dayofyear "},
    {"hour", " hour h hours hr hrs "},
    {"minute", " minute m min mins minutes "},
    {"exact second", " second s sec seconds secs "},
};

COMPOSER(date_part) {
    if (in[0]->value.type != RDD_STRING) return NULL;
    rdd_bytes field = in[0]->value.string;
    const char *spaced = arena_format(arena, " %.*s ", (int)MIN(field.size, 20), field.data);
    for (size_t i = 0; i < COUNT_OF(FIELDS); i++) {
        const char *function = FIELDS[i][0];
        if (!strcasestr(FIELDS[i][1], spaced)) continue;
        if (same_name(function, "weekday"))
            return CALL(arena, "+", CALL(arena, function, in[1]), whole_constant(arena, 1));
        if (!same_name(function, "exact second")) return CALL(arena, function, in[1]);
        return expression_apply(arena, operation_named(function), RDD_DECIMAL_OF(8, 6),
                                (expression[]){as_timestamp(arena, in[1])}, false);
    }
    return NULL;
}

/* clang-format off */
const struct composite time_composites[] = {
    {"now", now, 0, 0}, {"localtimestamp", now, 0, 0},
    {"current_date", today, 0, 0}, {"curdate", today, 0, 0},
    {"to_date", to_date, 1, 2}, {"try_to_date", try_to_date, 1, 2}, {"date", to_date, 1, 1},
    {"to_timestamp", to_timestamp, 1, 2}, {"to_timestamp_ntz", to_timestamp, 1, 2},
    {"try_to_timestamp", try_to_timestamp, 1, 2}, {"timestamp", to_timestamp, 1, 1},
    {"unix_timestamp", unix_timestamp, 0, 2}, {"to_unix_timestamp", unix_timestamp, 1, 2},
    {"from_unixtime", from_unixtime, 1, 2}, {"timestamp_seconds", timestamp_seconds, 1, 1},
    {"make_timestamp", make_timestamp, 6, 6}, {"make_timestamp_ntz", make_timestamp, 6, 6},
    {"timestampadd", timestamp_add, 3, 3}, {"date_add", timestamp_add, 3, 3},
    {"timestampdiff", timestamp_difference, 3, 3}, {"datediff", timestamp_difference, 3, 3},
    {"dayname", day_name, 1, 1}, {"monthname", month_name, 1, 1}, {"date_part", date_part, 2, 2},
    {0},
};
/* clang-format on */
