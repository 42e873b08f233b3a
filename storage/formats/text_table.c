#include "storage/formats/text_table.h"

#include "runtime/text/utf8.h"

#include <inttypes.h>

bool text_scanner_init(struct scanner *scanner, struct file_reader *reader,
                       const struct text_settings *settings) {
    reader->encoding = settings->encoding[0] ? settings->encoding : NULL;
    return scanner_init(scanner, reader, CONTENT_TEXT);
}

/* How many of its first bytes are ASCII. `text` has PADDING after it. */
static size_t ascii_size(rdd_bytes text) {
    size_t size = 0;
    for (uint64_t words[4]; size < text.size; size += sizeof words) {
        memcpy(words, text.data + size, sizeof words);
        if ((words[0] | words[1] | words[2] | words[3]) & 0x8080808080808080U) break;
    }
    while (size < text.size && !(text.data[size] & 0x80)) size++;
    return MIN(size, text.size);
}

static bool is_utf8(rdd_bytes text) {
    while (text.size) {
        if (!(text.data[0] & 0x80))
            bytes_advance(&text, ascii_size(text));
        else if (next_character(&text) < 0)
            return false;
    }
    return true;
}

bool survey_check_text(struct survey *survey, const struct scanner *scanner, uint64_t line,
                       rdd_bytes row) {
    size_t end = (size_t)(row.data - scanner->text.data) + row.size;
    survey->ascii_end = scanner->base + end +
                        ascii_size((rdd_bytes){row.data + row.size, scanner->text.size - end});
    if (is_utf8(row)) return true;
    survey->report.bad_rows = 0; /* so that this is the problem reported */
    return survey_bad_record(survey, line, STOP_AT_BAD_ROWS,
                             "this line is not UTF-8; set the option encoding, as to "
                             "'windows-1252' or 'ISO-8859-1'");
}

void text_describe_misfit(const struct file_scan *scan, uint32_t column, rdd_bytes text,
                          struct error *problem) {
    const rdd_table_column *declared = &scan->table.columns[column];
    const char *option = declared->type == RDD_DATE          ? "dateFormat"
                         : declared->type == RDD_TIMESTAMP   ? "timestampFormat"
                         : memchr(text.data, ',', text.size) ? "decimal"
                                                             : "nullValue";
    struct buffer quoted = {0};
    quote_value(&quoted, (rdd_value){RDD_STRING, .string = text});
    error_set(problem,
              "the column %.100s has %s, which is not a %s; give it another type, or set the "
              "option %s or mode",
              declared->name, quoted.data, rdd_sql_type_name(declared->type), option);
    buffer_fini(&quoted);
}

bool text_refuse_row(struct file_scan *scan, uint64_t line, const char *problem) {
    return fail(scan->reader.error, "%s:%" PRIu64 ": %s", scan->reader.file.path, line + 1,
                problem);
}

/* ---- Writing ---- */

bool text_write_begin(struct file_output *output) {
    const char *encoding = SETTINGS(output, struct text_settings)->encoding;
    struct text_output *text = output->state = xcalloc(1, sizeof *text);
    if (*encoding) text->converter = encoding_converter_new("UTF-8", encoding);
    return !*encoding || text->converter ||
           fail(output->error, "iconv on this host lacks the encoding %s", encoding);
}

bool text_flush(struct file_output *output, bool last) {
    struct text_output *text = output->state;
    rdd_bytes rows = buffer_bytes(&text->rows);
    text->rows.size = 0;
    if (!is_utf8(rows))
        return fail(output->error, "a STRING is not UTF-8, so it could not be read back; write "
                                   "other bytes with rdd_save_text");
    if (!text->converter) buffer_append(&output->pending, rows.data, rows.size);
    enum transcoder_status status = text->converter ? TRANSCODER_FULL : TRANSCODER_DONE;
    while (status == TRANSCODER_FULL) {
        size_t limit = output->pending.size + rows.size + 4 * KIB;
        buffer_reserve(&output->pending, limit);
        status = text->converter->run(text->converter, &rows, last, &output->pending, limit);
    }
    return status != TRANSCODER_FAILED ||
           fail(output->error, "a value has a character that the encoding %s lacks",
                SETTINGS(output, struct text_settings)->encoding);
}

bool text_write_end(struct file_output *output, bool complete) {
    struct text_output *text = output->state;
    complete = complete && text_flush(output, true);
    if (text->converter) text->converter->release(text->converter);
    buffer_fini(&text->rows);
    buffer_fini(&text->value);
    free(text);
    return complete;
}
