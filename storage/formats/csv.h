/* CSV's syntax: splitting text into rows of fields, and quoting fields for writing. A reader
 * belongs to one thread, of an executor or of the driver. csv_table.c makes tables of the rows. */
#ifndef STORAGE_FORMATS_CSV_H
#define STORAGE_FORMATS_CSV_H

#include "runtime/data/value.h"
#include "storage/formats/scanner.h"

#define MAX_CSV_ROW (128 * MIB)

struct csv_dialect {
    char separator;
    char quote;  /* 0 if nothing is quoted */
    char escape; /* inside quotes, before a quote or itself; 0 if a quote is only ever doubled */
    bool header;
    bool trims_start, trims_end; /* spaces and tabs, of fields without quotes */
    bool ends_with_separator;    /* each row has one more field, which is empty */
    bool distrusts_quotes;       /* a quoted field may not span lines that each look like a row */
    char comment[4];             /* what a line to pass over starts with; empty for none */
    char null_text[28];          /* what stands for NULL without quotes, besides nothing at all */
    uint32_t skipped_lines;      /* at the start of each file */
    uint32_t field_count;        /* of each row; 0 while that is not known */
    uint64_t header_digest;
};

struct csv_field {
    rdd_bytes text; /* without its quotes and escapes */
    bool quoted;
    bool has_escapes; /* in the file */
};

/* What quoted fields have shown of whether a backslash is an escape, as it is for Spark. */
struct csv_escapes {
    uint64_t doubled_backslash_line; /* the first, from 1; 0 for none */
    uint32_t backslash_before_quote;
    uint32_t refuted; /* by a doubled quote, or a backslash before an ordinary character */
};

/* Zero it, start its scanner, and then call csv_start. */
struct csv_reader {
    struct scanner scanner;
    struct csv_dialect dialect;
    uint64_t lines; /* passed so far */
    struct error problem;

    /* The latest row, whole or not. Past MAX_COLUMNS its fields are only counted. */
    struct file_mark row_start;
    rdd_bytes row; /* its text, in which fields have been unescaped */
    struct csv_field *fields;
    size_t field_count;

    struct csv_escapes escapes;
};

enum csv_result {
    CSV_ROW,
    CSV_END,
    CSV_MALFORMED, /* `problem` says why, and the reader can go on */
    CSV_UNREADABLE /* the file reader has the error */
};

/* Moves to `offset`. At 0, it passes the lines that the dialect skips, but not the header. */
bool csv_start(struct csv_reader *reader, const struct csv_dialect *dialect, uint64_t offset);
void csv_fini(struct csv_reader *reader);
/* The next row that starts before `limit`, valid until the next call. Comments are no rows, and nor
 * are blank lines, unless the dialect has one field. A row with broken quotes has no fields. */
enum csv_result csv_next(struct csv_reader *reader, uint64_t limit);
/* Passes the header, if the dialect has one, and checks it against the dialect's digest. */
enum csv_result csv_pass_header(struct csv_reader *reader);

static inline bool csv_is_null(const struct csv_dialect *dialect, const struct csv_field *field) {
    if (field->quoted) return false;
    return !field->text.size ||
           (dialect->null_text[0] && rdd_equal(field->text, rdd_text(dialect->null_text)));
}

/* Equal for rows whose first `count` fields are equal but for the blanks around them. */
uint64_t csv_header_digest(const struct csv_field *fields, size_t count);

/* Appends field number `index` of `count`, after a separator unless it is the first. `text` has no
 * data for NULL. False if it needs quotes and the dialect has none. */
bool csv_append(struct buffer *to, const struct csv_dialect *dialect, rdd_bytes text,
                uint32_t index, uint32_t count);

#endif
