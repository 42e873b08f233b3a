#include "storage/formats/text_values.h"

#include "runtime/base/wire.h"

#include <math.h>
#include <rdd/text.h>

enum { REWRITTEN_SIZE = 64 };

static bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

/* ---- Notations. Each is rewritten in the standard one, and then parsed ---- */

/* Drops the `group` marks, which must come every three digits, and makes `point` a dot. */
static bool rewrite_number(rdd_bytes *text, char group, char point, char to[REWRITTEN_SIZE]) {
    if (text->size > REWRITTEN_SIZE) return false;
    size_t size = 0, at = 0, digits = 0;
    bool grouped = false;
    if (text->size && (text->data[0] == '-' || text->data[0] == '+')) to[size++] = text->data[at++];
    for (; at < text->size && (is_digit(text->data[at]) || text->data[at] == group); at++) {
        if (text->data[at] != group) {
            to[size++] = text->data[at];
            digits++;
            continue;
        }
        if (grouped ? digits != 3 : digits < 1 || digits > 3 || to[size - digits] == '0')
            return false;
        grouped = true;
        digits = 0;
    }
    if (grouped && digits != 3) return false;
    for (; at < text->size; at++) {
        if (text->data[at] == group) return false;
        to[size++] = (char)(text->data[at] == point ? '.' : text->data[at]);
    }
    *text = (rdd_bytes){to, size};
    return true;
}

/* A time may follow the date, and stays as it is. */
static bool rewrite_date(rdd_bytes *text, enum notation notation, char to[REWRITTEN_SIZE]) {
    bool year_first = notation == NOTATION_YEAR_FIRST;
    const char *marks = year_first ? "/" : notation == NOTATION_DAY_FIRST ? "/-." : "/-";
    rdd_bytes rest = *text;
    int64_t first, second, third;
    if (!take_digits(&rest, year_first ? 4 : 1, year_first ? 4 : 2, &first) || !rest.size)
        return false;
    char mark = rest.data[0];
    struct civil civil;
    int32_t date;
    if (!mark || !strchr(marks, mark) || !skip_byte(&rest, mark) ||
        !take_digits(&rest, 1, 2, &second) || !skip_byte(&rest, mark) ||
        !take_digits(&rest, year_first ? 1 : 4, year_first ? 2 : 4, &third))
        return false;
    civil = year_first                       ? (struct civil){first, second, third}
            : notation == NOTATION_DAY_FIRST ? (struct civil){third, second, first}
                                             : (struct civil){third, first, second};
    if (!date_of(civil, &date)) return false;
    size_t size = date_text(date, to).size;
    if (size + rest.size > REWRITTEN_SIZE) return false;
    memcpy(to + size, rest.data, rest.size);
    *text = (rdd_bytes){to, size + rest.size};
    return true;
}

static bool rewrite(rdd_bytes *text, enum notation notation, char to[REWRITTEN_SIZE]) {
    switch (notation) {
    case NOTATION_STANDARD: return true;
    case NOTATION_THOUSANDS: return rewrite_number(text, ',', '.', to);
    case NOTATION_DECIMAL_COMMA: return rewrite_number(text, '.', ',', to);
    default: return rewrite_date(text, notation, to);
    }
}

bool parse_in_notation(rdd_bytes text, rdd_sql_type type, enum notation notation,
                       const struct time_patterns *patterns, rdd_value *value) {
    char rewritten[REWRITTEN_SIZE];
    if (notation != NOTATION_PATTERN)
        return rewrite(&text, notation, rewritten) && parse_value(text, type, value);
    value->type = type;
    return type == RDD_DATE ? time_pattern_parse_date(&patterns->date, text, &value->date)
                            : time_pattern_parse(&patterns->timestamp, text, &value->timestamp);
}

rdd_bytes format_with_patterns(const rdd_value *value, const struct time_patterns *patterns,
                               struct buffer *to) {
    to->size = 0;
    if (value->type == RDD_DATE && patterns->date.count)
        time_pattern_format(&patterns->date, value->date * DAY_MICROS, to);
    else if (value->type == RDD_TIMESTAMP && patterns->timestamp.count)
        time_pattern_format(&patterns->timestamp, value->timestamp, to);
    else
        return value_text(value, buffer_extend(to, VALUE_TEXT_SIZE));
    return buffer_bytes(to);
}

bool is_missing_marker(rdd_bytes text) {
    static const char *const markers[] = {"n/a", "na",   "#n/a", "<na>",
                                          "nat", "null", "none", "\\n"};
    for (size_t i = 0; i < COUNT_OF(markers); i++)
        if (is_word(text, markers[i])) return true;
    return false;
}

/* ---- Inference ---- */

static const struct reading_rule RULES[] = {
    [READ_PATTERN_DATE] = {RDD_DATE, NOTATION_PATTERN},
    [READ_PATTERN_TIMESTAMP] = {RDD_TIMESTAMP, NOTATION_PATTERN},
    [READ_BOOLEAN] = {RDD_BOOLEAN, NOTATION_STANDARD},
    [READ_BIGINT] = {RDD_BIGINT, NOTATION_STANDARD},
    [READ_DOUBLE] = {RDD_DOUBLE, NOTATION_STANDARD},
    [READ_THOUSANDS_BIGINT] = {RDD_BIGINT, NOTATION_THOUSANDS},
    [READ_THOUSANDS_DOUBLE] = {RDD_DOUBLE, NOTATION_THOUSANDS},
    [READ_COMMA_BIGINT] = {RDD_BIGINT, NOTATION_DECIMAL_COMMA},
    [READ_COMMA_DOUBLE] = {RDD_DOUBLE, NOTATION_DECIMAL_COMMA},
    [READ_DATE] = {RDD_DATE, NOTATION_STANDARD},
    [READ_TIMESTAMP] = {RDD_TIMESTAMP, NOTATION_STANDARD},
    [READ_YEAR_FIRST_DATE] = {RDD_DATE, NOTATION_YEAR_FIRST},
    [READ_YEAR_FIRST_TIMESTAMP] = {RDD_TIMESTAMP, NOTATION_YEAR_FIRST},
    [READ_DAY_FIRST_DATE] = {RDD_DATE, NOTATION_DAY_FIRST},
    [READ_DAY_FIRST_TIMESTAMP] = {RDD_TIMESTAMP, NOTATION_DAY_FIRST},
    [READ_MONTH_FIRST_DATE] = {RDD_DATE, NOTATION_MONTH_FIRST},
    [READ_MONTH_FIRST_TIMESTAMP] = {RDD_TIMESTAMP, NOTATION_MONTH_FIRST},
    [READ_STRING] = {RDD_STRING, NOTATION_STANDARD}};

struct reading_rule preferred_reading(uint32_t readings) {
    return RULES[__builtin_ctz(readings | 1U << READ_STRING)];
}

/* Which of a pair of readings suit a value. */
enum { SUITS_NARROW = 1, SUITS_WIDE = 2 };

static uint32_t suits_number(rdd_bytes text) {
    size_t first = text.data[0] == '-' || text.data[0] == '+', end = first;
    while (end < text.size && is_digit(text.data[end])) end++;
    if (end > first + 1 && text.data[first] == '0') return 0;
    /* Up to 15 digits, with or without a fraction, are sure to fit. */
    size_t fraction_end = end + (end < text.size && text.data[end] == '.');
    while (fraction_end < text.size && is_digit(text.data[fraction_end])) fraction_end++;
    if (end > first && end <= 15 && fraction_end == text.size && text.data[0] != '+')
        return end == text.size ? SUITS_NARROW | SUITS_WIDE : SUITS_WIDE;
    if (end < text.size) {
        double real;
        bool has_digits = end > first || text.data[end] == '.';
        return rdd_parse_f64(text, &real) && (!has_digits || isfinite(real)) ? SUITS_WIDE : 0;
    }
    int64_t integer;
    if (text.data[0] == '+' || !rdd_parse_i64(text, &integer)) return 0;
    bool exact = integer >= -((int64_t)1 << 53) && integer <= (int64_t)1 << 53;
    return SUITS_NARROW | (exact ? SUITS_WIDE : 0);
}

static uint32_t suits_time(rdd_bytes text) {
    rdd_value value;
    if (parse_date(text, &value.date)) return SUITS_NARROW | SUITS_WIDE;
    return parse_timestamp(text, &value.timestamp) ? SUITS_WIDE : 0;
}

static uint32_t pair_suited(rdd_bytes text, enum reading first) {
    char rewritten[REWRITTEN_SIZE];
    if (!rewrite(&text, RULES[first].notation, rewritten)) return 0;
    return (first < READ_DATE ? suits_number(text) : suits_time(text)) << first;
}

/* A plain number reads the same with thousands, and a plain integer in every notation. */
static uint32_t number_readings(rdd_bytes text, uint32_t candidates) {
    uint32_t plain = candidates & READING_PAIR(READ_BIGINT) ? suits_number(text) : 0;
    uint32_t found = plain << READ_BIGINT | plain << READ_THOUSANDS_BIGINT;
    if (plain & SUITS_NARROW) return found | plain << READ_COMMA_BIGINT;
    if (!plain && candidates & READING_PAIR(READ_THOUSANDS_BIGINT))
        found |= pair_suited(text, READ_THOUSANDS_BIGINT);
    return candidates & READING_PAIR(READ_COMMA_BIGINT)
               ? found | pair_suited(text, READ_COMMA_BIGINT)
               : found;
}

static uint32_t pattern_readings(rdd_bytes text, const struct time_patterns *patterns) {
    rdd_value value;
    bool is_date =
        patterns->date.count && time_pattern_parse_date(&patterns->date, text, &value.date);
    bool is_time = patterns->timestamp.count &&
                   time_pattern_parse(&patterns->timestamp, text, &value.timestamp);
    return (uint32_t)is_date << READ_PATTERN_DATE | (uint32_t)is_time << READ_PATTERN_TIMESTAMP;
}

/* After a column's first value, the candidates are mostly of one kind, and only that is tried. */
uint32_t readings_of(rdd_bytes text, uint32_t candidates, const struct time_patterns *patterns) {
    if (!text.size) return 0;
    uint32_t found = candidates & NUMBER_READINGS ? number_readings(text, candidates) : 0;
    if (candidates & READING_PAIR(READ_PATTERN_DATE) && patterns)
        found |= pattern_readings(text, patterns);
    if (candidates & 1U << READ_BOOLEAN && (is_word(text, "true") || is_word(text, "false")))
        found |= 1U << READ_BOOLEAN;
    for (enum reading first = READ_DATE; candidates >> first; first += 2)
        if (candidates & READING_PAIR(first)) found |= pair_suited(text, first);
    return found & candidates;
}

void evidence_narrow(struct column_evidence *evidence, uint32_t readings, rdd_bytes text,
                     uint64_t line) {
    if (!evidence->strays) {
        size_t size = MIN(text.size, sizeof evidence->example);
        while (size > 1 && size < text.size && continues_character(text.data[size])) size--;
        memcpy(evidence->example, text.data, size);
        evidence->example_size = (uint32_t)size;
        evidence->example_line = line;
    }
    if (readings) evidence->readings = readings;
    evidence->typed += readings != 0;
    evidence->strays += readings == 0;
}

bool evidence_merge(struct column_evidence *evidence, const struct column_evidence *later) {
    struct column_evidence before = *evidence;
    uint32_t readings = before.readings & later->readings;
    bool takes_example = !before.strays && (later->strays || readings != before.readings);
    if (takes_example) *evidence = *later;
    /* Values of another type than the earlier ones are strays too. */
    evidence->readings = readings ? readings : before.readings;
    evidence->typed = before.typed + (readings ? later->typed : 0);
    evidence->strays = before.strays + later->strays + (readings ? 0 : later->typed);
    return takes_example;
}
