/* Taking plain rows a block at a time changes nothing. A dialect that trims takes every row on its
 * own, so for text with no blank at a field's end it shows what the result should be. */
#include "fuzz/files.h"
#include "runtime/base/random.h"
#include "storage/formats/csv_block.h"
#include "storage/formats/text_table.h"

#include <criterion/criterion.h>

enum { COLUMNS = 6 };

static const rdd_table_column columns[COLUMNS] = {{"a", RDD_STRING}, {"b", RDD_BIGINT},
                                                  {"c", RDD_DOUBLE}, {"d", RDD_DECIMAL_OF(20, 8)},
                                                  {"e", RDD_STRING}, {"f", RDD_DECIMAL_OF(9, 3)}};

struct settings {
    struct text_settings text;
    struct text_column places[COLUMNS];
};

#define PICK(state, list) list[random_below(state, COUNT_OF(list))]

static void write_digits(struct buffer *to, uint64_t *state) {
    for (uint64_t left = 1 + random_below(state, 10); left > 0; left--)
        buffer_printf(to, "%d", 1 + (int)random_below(state, 9));
}

/* One field in `rarity` is odd. */
static void write_field(struct buffer *to, uint64_t *state, int column, uint64_t rarity) {
    static const char *const odd[] = {
        "",         "\"\"",      "007",       "-0",     "-",       "1.",         ".5",
        "1e3",      "NA",        "-99",       "a\"b",   "x\ry",    "\"a\"\"b\"", "\"a\"b",
        "\"a\nb\"", "\"\\\"",    "\"a\\\\\"", " \"1\"", "#",       "1,2",        "\n",
        "\xc3\xa9", "1.2.3\xff", "\"",        "+4",     "\"-99\"", "2.5"};
    if (column == 5 && random_below(state, rarity)) { /* mostly within its precision */
        buffer_printf(to, "%.*f", (int)random_below(state, 5),
                      (double)random_below(state, 1 << 30) / 999 - 9e4);
        return;
    }
    if (!random_below(state, rarity)) {
        buffer_printf(to, "%s", PICK(state, odd));
        return;
    }
    const char *quote = rarity % 2 || random_below(state, 3) ? "" : "\"";
    buffer_printf(to, "%s%s", quote, random_below(state, 4) ? "" : "-");
    write_digits(to, state);
    if (column % 3 == 2 && random_below(state, 4)) buffer_printf(to, "."), write_digits(to, state);
    buffer_printf(to, "%s%s", column % 4 ? "" : *quote ? ", x" : "x", quote);
}

static void make_case(uint64_t seed, struct buffer *text, struct settings *settings) {
    uint64_t state = seed, rarity = 2 + random_below(&state, seed % 3 ? 100 : 3000);
    *settings = (struct settings){
        .text = {.mode = seed % 2 ? KEEP_BAD_ROWS : STOP_AT_BAD_ROWS,
                 .infers = true,
                 .csv = {.separator = ',',
                         .quote = random_below(&state, 8) ? '"' : 0,
                         .escape = random_below(&state, 4) ? 0 : '\\',
                         .ends_with_separator = !random_below(&state, 4),
                         .comment = {random_below(&state, 2) ? '#' : 0},
                         .field_count = COLUMNS}},
        .places = {
            {.field = 0}, {.field = 1}, {.field = 2}, {.field = 3}, {.field = 4}, {.field = 5}}};
    if (!random_below(&state, 4)) memcpy(settings->text.csv.null_text, "-99", 4);
    const char *line_end = random_below(&state, 3) ? "\n" : "\r\n";
    text->size = 0;
    for (uint64_t left = 1 + random_below(&state, seed % 50 ? 100 : 4000); left > 0; left--) {
        for (int i = 0; i < COLUMNS; i++) {
            write_field(text, &state, i, rarity);
            if (i + 1 < COLUMNS || settings->text.csv.ends_with_separator) buffer_printf(text, ",");
        }
        if (left > 1 || seed % 5) buffer_printf(text, "%s", line_end);
    }
}

/* Appends the survey of the file's first half, its rows, and any error. */
static void describe(rdd_bytes text, const struct settings *settings, struct buffer *to) {
    rdd_type types[COLUMNS];
    for (int i = 0; i < COLUMNS; i++) types[i] = *column_type(columns[i].type);
    struct file_scan scan = {.settings = AS_PARAMETERS(*settings),
                             .schema = {types, COLUMNS},
                             .table = {columns, COLUMNS, (const uint32_t[]){0, 1, 2, 3, 4, 5}},
                             .range = {0, 0, text.size / 2}};
    struct pinned_file file = file_with(text);
    struct error error = {0};
    struct survey survey;
    survey_init(&survey, &scan, false, 0);
    require(file_open(&scan.reader, &file, &error) && csv_format.survey(&scan, &survey));
    file_close(&scan.reader);
    to->size = 0;
    buffer_append(to, &survey.report, sizeof survey.report);
    buffer_append(to, survey.findings.data, survey.findings.size);
    buffer_fini(&survey.findings);

    struct printer printer = {{.push = print_batch}, scan.schema, to};
    scan.range.end = END_OF_FILE;
    require(file_open(&scan.reader, &file, &error));
    csv_format.read(&scan, &printer.sink);
    file_close(&scan.reader);
    buffer_printf(to, "%s%s", survey.problem.message, error.message);
}

Test(csv, blocks_give_what_single_rows_do) {
    struct buffer text = {0}, got = {0}, wanted = {0};
    for (int seed = 0; seed < 1500; seed++) {
        struct settings settings;
        make_case((uint64_t)seed, &text, &settings);
        describe(buffer_bytes(&text), &settings, &got);
        settings.text.csv.trims_end = true;
        describe(buffer_bytes(&text), &settings, &wanted);
        if (!rdd_equal(buffer_bytes(&got), buffer_bytes(&wanted))) cr_assert_fail("seed %d", seed);
    }
    buffer_fini(&text);
    buffer_fini(&got);
    buffer_fini(&wanted);
}

Test(csv, a_block_ends_before_the_first_row_that_is_not_plain) {
    char text[64 + PADDING] = "a,b\n\"c,d\",\r\n1,\"\"\n\"e\"\"\",f\ng,h\n";
    struct csv_reader reader = {.scanner.text = {.data = text, .size = strlen(text)},
                                .dialect = {.separator = ',', .quote = '"', .field_count = 2}};
    static struct csv_block block;
    cr_assert(csv_block_find(&block, &reader, END_OF_FILE));
    cr_assert_eq(block.rows, 3);
    cr_assert(rdd_equal(csv_block_field(&block, 1, 0).text, rdd_text("c,d")));
}
