#include "driver/sql/sources/options.h"

#include "runtime/plan/node.h"

#include <rdd/text.h>

/* A table format either describes its own files, or is one of the two that are surveyed. */
bool table_format_named(const char *name, enum format_id *format) {
    for (*format = 0; *format < FORMAT_COUNT; ++*format)
        if ((*format == FORMAT_CSV || *format == FORMAT_JSON ||
             file_format_of(*format)->describe) &&
            same_name(name, file_format_of(*format)->name))
            return true;
    return false;
}

enum {
    FOR_READING = 1 << READING,
    FOR_WRITING = 1 << WRITING,
    FOR_BOTH = FOR_READING | FOR_WRITING
};
enum reach { ANY_FORMAT, TEXT_FORMATS, CSV_ONLY };

static const struct {
    const char *name;
    enum reach reach;
    unsigned directions;
    const char *alias;
} OPTIONS[OPTION_COUNT] = {
    [OPTION_PATH] = {"path", ANY_FORMAT, FOR_BOTH, NULL},
    [OPTION_SCHEMA] = {"schema", ANY_FORMAT, FOR_READING, NULL},
    [OPTION_PARTITIONS] = {"partitions", ANY_FORMAT, FOR_READING, NULL},
    [OPTION_MODE] = {"mode", ANY_FORMAT, FOR_BOTH, NULL},
    [OPTION_COMPRESSION] = {"compression", ANY_FORMAT, FOR_WRITING, NULL},
    [OPTION_PARTITION_BY] = {"partitionBy", ANY_FORMAT, FOR_WRITING, NULL},
    [OPTION_SINGLE_FILE] = {"singleFile", TEXT_FORMATS, FOR_WRITING, NULL},
    [OPTION_INFER_SCHEMA] = {"inferSchema", TEXT_FORMATS, FOR_READING, NULL},
    [OPTION_DATE_FORMAT] = {"dateFormat", TEXT_FORMATS, FOR_BOTH, NULL},
    [OPTION_TIMESTAMP_FORMAT] = {"timestampFormat", TEXT_FORMATS, FOR_BOTH, NULL},
    [OPTION_ENCODING] = {"encoding", TEXT_FORMATS, FOR_BOTH, "charset"},
    [OPTION_HEADER] = {"header", CSV_ONLY, FOR_BOTH, NULL},
    [OPTION_SEP] = {"sep", CSV_ONLY, FOR_BOTH, "delimiter"},
    [OPTION_QUOTE] = {"quote", CSV_ONLY, FOR_BOTH, NULL},
    [OPTION_ESCAPE] = {"escape", CSV_ONLY, FOR_BOTH, NULL},
    [OPTION_NULL_VALUE] = {"nullValue", CSV_ONLY, FOR_BOTH, NULL},
    [OPTION_COMMENT] = {"comment", CSV_ONLY, FOR_READING, NULL},
    [OPTION_DECIMAL] = {"decimal", CSV_ONLY, FOR_READING, NULL},
    [OPTION_MULTI_LINE] = {"multiLine", CSV_ONLY, FOR_READING, NULL},
    [OPTION_SKIP_ROWS] = {"skipRows", CSV_ONLY, FOR_READING, NULL},
    [OPTION_TRIM_START] = {"ignoreLeadingWhiteSpace", CSV_ONLY, FOR_READING, NULL},
    [OPTION_TRIM_END] = {"ignoreTrailingWhiteSpace", CSV_ONLY, FOR_READING, NULL}};

enum option option_named(const char *name) {
    enum option option = 0;
    while (option < OPTION_COUNT && !same_name(name, OPTIONS[option].name) &&
           !(OPTIONS[option].alias && same_name(name, OPTIONS[option].alias)))
        option++;
    return option;
}

static bool applies(enum option option, enum format_id format, enum direction direction) {
    enum reach reach = format == FORMAT_CSV    ? CSV_ONLY
                       : format == FORMAT_JSON ? TEXT_FORMATS
                                               : ANY_FORMAT;
    return option < OPTION_COUNT && OPTIONS[option].reach <= reach &&
           OPTIONS[option].directions >> direction & 1;
}

/* ---- Values. Each function returns NULL, or what the value must be ---- */

static const char *take_flag(rdd_bytes value, bool *flag) {
    *flag = is_word(value, "true");
    return *flag || is_word(value, "false") ? NULL : "'true' or 'false'";
}

/* An empty value, and the NUL that Spark's users write for one, give 0. */
static const char *take_byte(rdd_bytes value, bool may_be_empty, char *byte) {
    bool is_tab = is_word(value, "\\t");
    *byte = (char)(is_tab ? '\t' : value.data[0]);
    bool valid = (value.size <= 1 || is_tab) && (*byte || may_be_empty) && *byte != '\r' &&
                 *byte != '\n' && !(*byte & 0x80);
    return valid ? NULL : "one ASCII character, and no line end";
}

static const char *take_text(rdd_bytes value, char *to, size_t capacity) {
    if (value.size >= capacity) return "shorter";
    memcpy(memset(to, 0, capacity), value.data, value.size);
    return NULL;
}

static const char *take_count(rdd_bytes value, uint32_t *result) {
    uint64_t count;
    if (!rdd_parse_u64(value, &count) || count > MAX_PARTITIONS)
        return "a count of at most 16777216";
    *result = (uint32_t)count;
    return NULL;
}

static const char *take_columns(const struct sql_text *text, rdd_bytes value,
                                struct syntax_list *columns) {
    struct sql_text inner = {value, text->arena, text->error};
    if (!parse_fragment(&inner, FRAGMENT_COLUMNS, columns)) return "a list of columns";
    /* Their places are not in the text that later messages quote. */
    for (struct syntax *column = columns->first; column; column = column->next)
        column->span = (struct span){0};
    return NULL;
}

static const char *take_pattern(const struct sql_text *text, rdd_bytes value,
                                struct time_pattern *pattern) {
    struct error error;
    return time_pattern_compile(pattern, value, &error)
               ? NULL
               : arena_format(text->arena, "a pattern such as 'dd/MM/yyyy HH:mm'; %s",
                              error.message);
}

static const char *take_encoding(rdd_bytes value, struct text_settings *settings) {
    if (is_word(value, "UTF-8") || is_word(value, "UTF8")) return NULL;
    struct transcoder *converter = encoding_converter_new(value.data, "UTF-8");
    if (!converter || !value.size)
        return "one that iconv -l lists, such as 'windows-1252' or 'UTF-16'";
    converter->release(converter);
    return take_text(value, settings->encoding, sizeof settings->encoding);
}

static const char *take_mode(rdd_bytes value, enum direction direction,
                             struct table_options *options) {
    static const char *const modes[] = {[STOP_AT_BAD_ROWS] = "FAILFAST",
                                        [DROP_BAD_ROWS] = "DROPMALFORMED",
                                        [KEEP_BAD_ROWS] = "PERMISSIVE"};
    if (direction == WRITING) {
        options->overwrites = is_word(value, "overwrite");
        return options->overwrites || is_word(value, "error") || is_word(value, "errorifexists")
                   ? NULL
                   : "'overwrite' or 'error'";
    }
    for (options->text.mode = 0; options->text.mode < COUNT_OF(modes); options->text.mode++)
        if (is_word(value, modes[options->text.mode])) return NULL;
    return "'FAILFAST', 'DROPMALFORMED' or 'PERMISSIVE'";
}

/* A format that has codecs compresses its own pages. Any other's files are compressed whole. */
static const char *take_compression(const struct sql_text *text, rdd_bytes value,
                                    struct table_options *options) {
    const char *const *codecs = file_format_of(options->format)->codecs;
    const char *known = "one of";
    for (uint32_t i = 0; codecs ? codecs[i] != NULL : i < COMPRESSION_COUNT; i++) {
        const char *name = codecs ? codecs[i] : compression_format_of(i)->name;
        if (is_word(value, name) || (is_word(value, "uncompressed") && same_name(name, "none"))) {
            options->codec = codecs ? i : 0;
            options->compression = codecs ? COMPRESSION_NONE : i;
            return NULL;
        }
        known = arena_format(text->arena, "%s%s '%s'", known, i ? "," : "", name);
    }
    return known;
}

static const char *take_value(const struct sql_text *text, enum option option, rdd_bytes value,
                              enum direction direction, struct table_options *options) {
    struct csv_dialect *csv = &options->text.csv;
    bool flag;
    const char *wanted;
    switch (option) {
    case OPTION_PATH: options->path = value.data; return NULL;
    case OPTION_SCHEMA:
    case OPTION_PARTITION_BY: return take_columns(text, value, &options->columns);
    case OPTION_PARTITIONS: return take_count(value, &options->partitions);
    case OPTION_MODE: return take_mode(value, direction, options);
    case OPTION_COMPRESSION: return take_compression(text, value, options);
    case OPTION_SINGLE_FILE: return take_flag(value, &options->one_file);
    case OPTION_INFER_SCHEMA:
        wanted = take_flag(value, &flag);
        options->text.infers = flag;
        return wanted;
    case OPTION_DATE_FORMAT: return take_pattern(text, value, &options->text.patterns.date);
    case OPTION_TIMESTAMP_FORMAT:
        return take_pattern(text, value, &options->text.patterns.timestamp);
    case OPTION_ENCODING: return take_encoding(value, &options->text);
    case OPTION_HEADER: return take_flag(value, &csv->header);
    case OPTION_SEP: return take_byte(value, false, &csv->separator);
    case OPTION_QUOTE: return take_byte(value, true, &csv->quote);
    case OPTION_ESCAPE: return take_byte(value, true, &csv->escape);
    case OPTION_NULL_VALUE: return take_text(value, csv->null_text, sizeof csv->null_text);
    case OPTION_COMMENT: return take_byte(value, true, &csv->comment[0]);
    case OPTION_DECIMAL:
        options->decimal = value.data[0];
        return is_word(value, ".") || is_word(value, ",") ? NULL : "'.' or ','";
    case OPTION_MULTI_LINE: return take_flag(value, &options->multi_line);
    case OPTION_SKIP_ROWS: return take_count(value, &csv->skipped_lines);
    case OPTION_TRIM_START: return take_flag(value, &csv->trims_start);
    default: return take_flag(value, &csv->trims_end);
    }
}

static void refuse_option(const struct sql_text *text, const struct syntax *option,
                          enum format_id format, enum direction direction) {
    const char *known = "";
    for (enum option each = 0; each < OPTION_COUNT; each++)
        if (applies(each, format, direction))
            known =
                arena_format(text->arena, "%s%s %s", known, *known ? "," : "", OPTIONS[each].name);
    report_error(text, option->span, "the option %.100s is not supported for %s %s; there are%s",
                 option->name, direction == READING ? "reading" : "writing",
                 file_format_of(format)->name, known);
}

bool table_options_parse(const struct sql_text *text, const struct file_clause *clause,
                         enum direction direction, struct table_options *options) {
    *options = (struct table_options){
        .text = {.infers = direction == READING, .csv = {.separator = ',', .quote = '"'}}};
    struct csv_dialect *csv = &options->text.csv;
    if (!table_format_named(clause->format, &options->format))
        report_error(text, clause->span,
                     "the format %.100s is not supported; there are csv, json and parquet",
                     clause->format);
    syntax_each (item, clause->options) {
        if (error_is_set(text->error)) break;
        enum option option = option_named(item->name);
        const char *wanted = NULL;
        if (!applies(option, options->format, direction))
            refuse_option(text, item, options->format, direction);
        else if ((wanted = take_value(text, option, item->value.string, direction, options)))
            report_error(text, item->span, "the option %s must be %s", item->name, wanted);
        options->given |= 1U << option;
    }
    if (csv->escape == csv->quote) csv->escape = 0;
    if (csv->separator == csv->quote || csv->separator == csv->escape)
        report_error(text, clause->span, "sep must differ from quote and escape");
    if (clause->path) options->path = clause->path;
    if (clause->columns.count) options->columns = clause->columns;
    if (!is_given(options, OPTION_MODE)) options->overwrites = clause->overwrites;
    if (!options->path) report_error(text, clause->span, "this needs OPTIONS (path '...')");
    return !error_is_set(text->error);
}
