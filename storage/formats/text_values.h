/* Values as text files write them: the notations besides SQL's own, and the evidence from which a
 * column's type is inferred. CSV, JSON and folders' names share these. Any thread. */
#ifndef STORAGE_FORMATS_TEXT_VALUES_H
#define STORAGE_FORMATS_TEXT_VALUES_H

#include "runtime/data/time_pattern.h"
#include "runtime/data/value.h"

enum notation {
    NOTATION_STANDARD,
    NOTATION_THOUSANDS,     /* 1,234.5 */
    NOTATION_DECIMAL_COMMA, /* 1.234,5 */
    NOTATION_YEAR_FIRST,    /* 2024/01/15 */
    NOTATION_DAY_FIRST,     /* 15/01/2024, 15-01-2024 or 15.01.2024 */
    NOTATION_MONTH_FIRST,   /* 01/15/2024 or 01-15-2024 */
    NOTATION_PATTERN
};

/* The options dateFormat and timestampFormat. One that was not given has no items. */
struct time_patterns {
    struct time_pattern date, timestamp;
};

/* As parse_value, in a notation. */
bool parse_in_notation(rdd_bytes text, rdd_sql_type type, enum notation notation,
                       const struct time_patterns *patterns, rdd_value *value);
/* As value_text, but a date or time follows its pattern, if it has one, and then lies in `to`. */
rdd_bytes format_with_patterns(const rdd_value *value, const struct time_patterns *patterns,
                               struct buffer *to);
/* Whether it is a common way to write a missing number or date, such as "n/a" or "NULL". */
bool is_missing_marker(rdd_bytes text);

/* The ways to read a column, in order of preference. A set of them has a bit for each. */
enum reading {
    READ_PATTERN_DATE,
    READ_PATTERN_TIMESTAMP,
    READ_BOOLEAN,
    READ_BIGINT,
    READ_DOUBLE,
    READ_THOUSANDS_BIGINT,
    READ_THOUSANDS_DOUBLE,
    READ_COMMA_BIGINT,
    READ_COMMA_DOUBLE,
    READ_DATE,
    READ_TIMESTAMP,
    READ_YEAR_FIRST_DATE,
    READ_YEAR_FIRST_TIMESTAMP,
    READ_DAY_FIRST_DATE,
    READ_DAY_FIRST_TIMESTAMP,
    READ_MONTH_FIRST_DATE,
    READ_MONTH_FIRST_TIMESTAMP,
    READ_STRING
};

/* The set of a reading and the one after it, which is the wider type in the same notation. */
#define READING_PAIR(first) (3U << (first))
/* Those that suit a number such as 12, and those of them that also suit 1.5. */
#define NUMBER_READINGS ((1U << READ_DATE) - (1U << READ_BIGINT))
#define FRACTION_READINGS (1U << READ_DOUBLE | 1U << READ_THOUSANDS_DOUBLE)
#define EVERY_READING ((1U << READ_STRING) - 1)

struct reading_rule {
    rdd_sql_type type;
    enum notation notation;
};

/* The most preferred of a set. An empty set gives a STRING. */
struct reading_rule preferred_reading(uint32_t readings);
/* Those of the `candidates` that give back `text`, which has no spaces round it. So none suits
 * 007, +4420 or an integer with too many digits. `patterns` may be NULL. */
uint32_t readings_of(rdd_bytes text, uint32_t candidates, const struct time_patterns *patterns);

/* What a column's values, apart from NULLs, say of its type. Begin with NO_EVIDENCE. */
struct column_evidence {
    uint64_t typed;  /* the values that all of `readings` suit */
    uint64_t strays; /* the others, which make it a STRING; counting stops once they dominate */
    uint32_t readings;
    /* The first stray, or else the last value that ruled a reading out. */
    uint32_t example_size;
    uint64_t example_line;
    char example[40];
};

#define NO_EVIDENCE ((struct column_evidence){.readings = EVERY_READING})

/* Whether more values could change what is made of the column. */
static inline bool evidence_is_open(const struct column_evidence *evidence) {
    return evidence->strays <= evidence->typed + 16;
}

void evidence_narrow(struct column_evidence *evidence, uint32_t readings, rdd_bytes text,
                     uint64_t line);

/* Adds a value that `readings`, a subset of the evidence's, suit. */
static inline void evidence_add(struct column_evidence *evidence, uint32_t readings, rdd_bytes text,
                                uint64_t line) {
    if (readings == evidence->readings)
        evidence->typed++;
    else
        evidence_narrow(evidence, readings, text, line);
}

/* Adds the evidence of later rows. Returns whether its example was taken over. */
bool evidence_merge(struct column_evidence *evidence, const struct column_evidence *later);

/* The readings that suit every value. There are none for a column with no value. */
static inline uint32_t evidence_readings(const struct column_evidence *evidence) {
    return evidence->typed && !evidence->strays ? evidence->readings : 0;
}

#endif
