#include "driver/sql/sources/stored_schema.h"

#include "storage/formats/listing.h"

#include <inttypes.h>

#define VERSION "1"

/* Of the files' names and sizes, which a copy of the folder keeps. */
static const char *files_digest(const struct file_list *files, struct arena *arena) {
    uint64_t hash = 0;
    array_each (file, &files->files)
        hash = XXH3_64bits_withSeed(file->path + file->root, strlen(file->path + file->root),
                                    hash + file->size);
    return arena_format(arena, "%016" PRIx64, hash);
}

/* A string escapes with a backslash, and a name by doubling its quote. */
static void append_quoted(struct buffer *to, rdd_bytes text, char quote) {
    buffer_append(to, &quote, 1);
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == quote || (text.data[i] == '\\' && quote == '\''))
            buffer_append(to, quote == '\'' ? "\\" : &quote, 1);
        buffer_append(to, text.data + i, 1);
    }
    buffer_append(to, &quote, 1);
}

static void append_option(struct buffer *to, const char *name, rdd_bytes value) {
    buffer_printf(to, "%s%s ", to->size ? ",\n" : "", name);
    append_quoted(to, value, '\'');
}

/* Whether it says how the text of the files is to be read. */
static bool is_stored(enum option option) {
    return option >= OPTION_DATE_FORMAT && option <= OPTION_NULL_VALUE;
}

void stored_schema_encode(const struct table_options *options, struct syntax_list given,
                          const rdd_table_column *columns, uint32_t count,
                          const struct file_list *files, struct buffer *to) {
    struct arena arena = {0};
    struct buffer schema = {0};
    for (uint32_t i = 0; i < count; i++) {
        append_quoted(&schema, rdd_text(columns[i].name), '`');
        buffer_printf(&schema, " %s%s",
                      rdd_sql_type_name(columns[i].type ? columns[i].type : RDD_STRING),
                      i + 1 < count ? ", " : "");
    }
    append_option(to, "version", rdd_text(VERSION));
    append_option(to, "format", rdd_text(file_format_of(options->format)->name));
    append_option(to, "files", rdd_text(files_digest(files, &arena)));
    append_option(to, "schema", buffer_bytes(&schema));
    syntax_each (option, given)
        if (is_stored(option_named(option->name)))
            append_option(to, option->name, option->value.string);
    buffer_printf(to, "\n");
    buffer_fini(&schema);
    arena_fini(&arena);
}

/* Takes the first of `list` if it has this name and value. */
static bool take_option(struct syntax_list *list, const char *name, const char *value) {
    const struct syntax *first = list->first;
    if (!first || !same_name(first->name, name) || !is_word(first->value.string, value))
        return false;
    list->first = first->next;
    list->count--;
    return true;
}

/* The stored options, followed by the user's, give what the stored ones give alone. */
static bool agrees(const struct table_options *stored, const struct table_options *merged) {
    struct text_settings settings = merged->text;
    settings.mode = stored->text.mode;
    return memcmp(&settings, &stored->text, sizeof settings) == 0 && merged->decimal != ',';
}

void stored_schema_apply(struct arena *arena, struct syntax_list given,
                         const struct file_list *files, struct table_options *options) {
    struct error ignored = {0};
    struct sql_text text = {.arena = arena, .error = &ignored};
    struct file_clause clause = {.format = file_format_of(options->format)->name,
                                 .path = options->path};
    char *folder = options->columns.count ? NULL : absolute_path(options->path, &ignored);
    const char *path = folder ? arena_format(arena, "%s/" STORED_SCHEMA_NAME, folder) : NULL;
    free(folder);
    struct table_options stored, merged;
    if (!path || !read_small_file(path, arena, &text.text, &ignored) ||
        !parse_fragment(&text, FRAGMENT_OPTIONS, &clause.options) ||
        !take_option(&clause.options, "version", VERSION) ||
        !take_option(&clause.options, "format", clause.format) ||
        !take_option(&clause.options, "files", files_digest(files, arena)) ||
        !clause.options.count || !table_options_parse(&text, &clause, READING, &stored))
        return;
    clause.options.last->next = given.first;
    if (!table_options_parse(&text, &clause, READING, &merged) || !agrees(&stored, &merged)) return;
    *options = merged;
    options->is_exact = true;
}
