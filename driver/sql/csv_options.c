/* The options for reading and writing CSV, under Spark's names. */
#include "driver/sql/csv_source.h"

#include <rdd/text.h>

/* Each returns NULL, or what the value must be. */

static const char *take_flag(rdd_bytes value, bool *flag) {
    *flag = is_word(value, "true");
    return *flag || is_word(value, "false") ? NULL : "'true' or 'false'";
}

static const char *take_byte(rdd_bytes value, char *byte) {
    *byte = is_word(value, "\\t") ? '\t' : value.data[0];
    bool valid = (value.size == 1 || is_word(value, "\\t")) && *byte && !strchr("\r\n", *byte) &&
                 !(*byte & 0x80);
    return valid ? NULL : "one ASCII character, and no line end";
}

static const char *take_null_text(rdd_bytes value, struct csv_format *format) {
    if (value.size >= sizeof format->null_text) return "at most 24 bytes";
    memset(format->null_text, 0, sizeof format->null_text);
    memcpy(format->null_text, value.data, value.size);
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
    return parse_fragment(&inner, FRAGMENT_COLUMNS, columns) ? NULL : "as 'id BIGINT, name STRING'";
}

static const char UNKNOWN[] = "";

static const char *take_option(const struct sql_text *text, const struct syntax *option,
                               bool writing, struct csv_options *options) {
    const char *name = option->name;
    rdd_bytes value = option->value.string;
    bool ignored;
    if (same_name(name, "header")) return take_flag(value, &options->format.header);
    if (same_name(name, "sep") || same_name(name, "delimiter"))
        return take_byte(value, &options->format.separator);
    if (same_name(name, "quote")) return take_byte(value, &options->format.quote);
    if (same_name(name, "nullValue")) return take_null_text(value, &options->format);
    if (writing && same_name(name, "compression")) {
        options->gzip = is_word(value, "gzip");
        return options->gzip || is_word(value, "none") ? NULL : "'gzip' or 'none'";
    }
    if (writing) return UNKNOWN;
    if (same_name(name, "inferSchema")) return take_flag(value, &options->infers);
    if (same_name(name, "multiLine")) return take_flag(value, &ignored);
    if (same_name(name, "partitions")) return take_count(value, &options->partitions);
    if (same_name(name, "skipRows")) return take_count(value, &options->format.skipped_lines);
    if (same_name(name, "schema")) return take_columns(text, value, &options->columns);
    if (!same_name(name, "path")) return UNKNOWN;
    options->path = value.data;
    return NULL;
}

bool csv_options_parse(const struct sql_text *text, struct syntax_list list, bool writing,
                       struct csv_options *options) {
    *options = (struct csv_options){.format = {.separator = writing ? ',' : 0, .quote = '"'},
                                    .infers = true};
    syntax_each (option, list) {
        const char *wanted = take_option(text, option, writing, options);
        if (wanted == UNKNOWN)
            complain(
                text, option->span,
                "the option %.100s is not supported; there are header, sep, quote, nullValue, %s",
                option->name,
                writing ? "and compression" : "path, schema, inferSchema, skipRows and partitions");
        else if (wanted)
            complain(text, option->span, "the option %s must be %s", option->name, wanted);
        else if (options->format.separator == options->format.quote)
            complain(text, option->span, "sep and quote must differ");
    }
    return !error_is_set(text->error);
}
