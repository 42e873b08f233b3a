/* INTERVAL literals. The parser reads one whole and gives it to the grammar as a single token,
 * since its units would otherwise be taken for aliases. The forms are:
 *
 *   INTERVAL 1 DAY '2' HOURS      amounts and units by turns
 *   INTERVAL '1 day 2 hours'      the same inside a string
 *   INTERVAL '1 02:30' DAY TO MINUTE */
#include "driver/sql/parser/parser.h"
#include "generated/grammar.h"

#include <inttypes.h>
#include <rdd/text.h>

struct interval {
    int128 months, micros;
    bool has_time; /* it has a unit shorter than a day, so it turns a date into a timestamp */
    bool invalid;
};

static rdd_bytes token_bytes(rdd_bytes text, struct token token) {
    uint32_t quote = token.kind == TOKEN_STRING;
    return (rdd_bytes){text.data + token.span.start + quote,
                       token.span.end - token.span.start - 2 * quote};
}

static const struct time_unit *unit_at(rdd_bytes text, struct token token) {
    return token.kind == TOKEN_WORD ? time_unit_named(token_bytes(text, token)) : NULL;
}

/* Takes an amount of `unit` off the front of `text`. Only seconds may have a fraction. */
static void take_amount(rdd_bytes *text, const struct time_unit *unit, int sign,
                        struct interval *interval) {
    int64_t whole, micros = 0;
    interval->invalid |= !take_digits(text, 1, 18, &whole);
    if (unit->micros == SECOND_MICROS && skip_byte(text, '.')) take_fraction(text, 9, &micros);
    interval->months += (int128)sign * whole * unit->months;
    interval->micros += sign * ((int128)whole * unit->micros + micros);
    interval->has_time |= unit->micros && unit->micros < DAY_MICROS;
}

/* `text` has an amount of each unit from `first` to `last`. */
static void add_amounts(rdd_bytes text, const struct time_unit *first, const struct time_unit *last,
                        int sign, struct interval *interval) {
    static const struct {
        const char *unit, *next;
        char separator;
    } steps[] = {{"year", "month", '-'},
                 {"day", "hour", ' '},
                 {"hour", "minute", ':'},
                 {"minute", "second", ':'}};
    text = rdd_trim(text);
    if (skip_byte(&text, '-'))
        sign = -sign;
    else
        skip_byte(&text, '+');
    take_amount(&text, first, sign, interval);
    for (size_t i = 0; i < COUNT_OF(steps) && first != last; i++) {
        if (!same_name(first->name, steps[i].unit) || !skip_byte(&text, steps[i].separator))
            continue;
        first = time_unit_named(rdd_text(steps[i].next));
        take_amount(&text, first, sign, interval);
    }
    interval->invalid |= text.size || first != last;
}

/* Reads amounts with their units from `at` on, and returns where the last one ends. */
static uint32_t read_parts(rdd_bytes text, uint32_t at, struct interval *interval) {
    for (;;) {
        struct token amount = next_token(text, at);
        int sign = amount.kind == TOKEN_MINUS ? -1 : 1;
        if (amount.kind == TOKEN_MINUS || amount.kind == TOKEN_PLUS)
            amount = next_token(text, amount.span.end);
        struct token end = next_token(text, amount.span.end), to = next_token(text, end.span.end);
        const struct time_unit *first = unit_at(text, end), *last = first;
        if (!first || (amount.kind != TOKEN_NUMBER && amount.kind != TOKEN_STRING)) return at;
        if (is_word(token_bytes(text, to), "to")) {
            end = next_token(text, to.span.end);
            last = unit_at(text, end);
        }
        add_amounts(token_bytes(text, amount), first, last, sign, interval);
        at = end.span.end;
    }
}

/* Returns where the literal that starts with `keyword` ends. */
static uint32_t read_interval(rdd_bytes text, struct token keyword, struct interval *interval) {
    uint32_t end = read_parts(text, keyword.span.end, interval);
    struct token string = next_token(text, keyword.span.end);
    if (end > keyword.span.end || string.kind != TOKEN_STRING) return end;
    rdd_bytes inside = rdd_trim(token_bytes(text, string));
    interval->invalid |= !inside.size || read_parts(inside, 0, interval) != inside.size;
    return string.span.end;
}

struct token interval_token(rdd_bytes text, struct token keyword) {
    uint32_t end = read_interval(text, keyword, &(struct interval){0});
    bool is_name = end == keyword.span.end && next_token(text, end).kind != TOKEN_NUMBER;
    return (struct token){is_name ? TOKEN_WORD : TOKEN_INTERVAL, {keyword.span.start, end}};
}

static const char *interval_title(struct parser *parser, struct token token, int64_t months,
                                  int64_t micros) {
    if (micros % DAY_MICROS || (months && micros)) return token_text(parser->text, token).data;
    return arena_format(parser->text->arena, "INTERVAL '%" PRId64 "' %s",
                        months ? months : micros / DAY_MICROS, months ? "MONTH" : "DAY");
}

struct syntax *syntax_interval(struct parser *parser, struct token token) {
    struct interval interval = {0};
    struct token keyword = next_token(parser->text->text, token.span.start);
    interval.invalid |= read_interval(parser->text->text, keyword, &interval) == keyword.span.end;
    int64_t months = (int64_t)interval.months, micros = (int64_t)interval.micros;
    if (interval.invalid || months != interval.months || micros != interval.micros)
        report_error(parser->text, token.span,
                     "this is not a valid INTERVAL; write one as INTERVAL 3 DAYS, "
                     "INTERVAL 1 HOUR 30 MINUTES or INTERVAL '1-6' YEAR TO MONTH");
    struct syntax_list parts = list_of(syntax_literal(parser, rdd_bigint(months), token.span),
                                       syntax_literal(parser, rdd_bigint(micros), token.span));
    struct syntax *made = syntax_parent(
        parser, SYNTAX_INTERVAL, interval_title(parser, token, months, micros), token.span, parts);
    made->type = interval.has_time ? RDD_TIMESTAMP : RDD_DATE;
    return made;
}
