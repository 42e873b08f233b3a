/* Writes a table in any table format, perhaps into key=value folders. */
#include "driver/api/files_save.h"
#include "driver/api/transformations.h"
#include "driver/sql/physical/lower.h"
#include "driver/sql/sources/stored_schema.h"
#include "storage/formats/listing.h"

struct table_save {
    struct save save;
    struct table_options options;
    struct syntax_list given;
    rdd_table_column *columns; /* the keys, then the rest, as the saver takes them */
    uint32_t *order;           /* where each of those is in the table */
    uint32_t count;
};

static bool is_among(const uint32_t *columns, uint32_t count, uint32_t column) {
    for (uint32_t i = 0; i < count; i++)
        if (columns[i] == column) return true;
    return false;
}

static bool order_columns(const struct sql_text *text, const struct relation *relation,
                          struct table_save *table) {
    uint32_t count = table->count, placed = 0;
    table->order = ARENA_ARRAY(text->arena, uint32_t, count);
    table->columns = ARENA_ARRAY(text->arena, rdd_table_column, count);
    syntax_each (key, table->options.columns) {
        uint32_t column = 0;
        while (column < count && !same_name(relation->fields[column].name, key->name)) column++;
        if (column == count)
            report_error(text, key->span, "there is no column %.100s to partition by", key->name);
        else if (key->type || is_among(table->order, placed, column))
            report_error(text, key->span, "name each column to partition by once, with no type");
        else if (placed + 1 == count || placed == MAX_KEY_COLUMNS)
            report_error(text, key->span,
                         "some columns must be left for the files; partition by fewer");
        else
            table->order[placed++] = column;
    }
    table->save.plan.key_count = placed;
    for (uint32_t column = 0; column < count; column++)
        if (!is_among(table->order, table->save.plan.key_count, column))
            table->order[placed++] = column;
    for (uint32_t i = 0; i < count; i++)
        table->columns[i] = (rdd_table_column){relation->fields[table->order[i]].name,
                                               relation->plan->columns[table->order[i]].type};
    return !error_is_set(text->error);
}

/* A name that two columns have, or NULL. */
static const char *repeated_name(const struct table_save *table) {
    for (uint32_t i = 0; i < table->count; i++)
        for (uint32_t k = 0; k < i; k++)
            if (same_name(table->columns[i].name, table->columns[k].name))
                return table->columns[i].name;
    return NULL;
}

static bool describe_table(const struct save *save, struct buffer *to, struct error *error) {
    const struct table_save *table = (const struct table_save *)save;
    uint32_t key_count = save->plan.key_count, stored_count = table->count - key_count;
    struct file_list files = {0};
    rdd_table_column *columns = ARENA_ARRAY(&files.arena, rdd_table_column, table->count);
    for (uint32_t i = 0; i < table->count; i++) {
        columns[i] = table->columns[(i + key_count) % table->count];
        if (i < stored_count && save->plan.format == FORMAT_CSV && !table->options.text.csv.header)
            columns[i].name = arena_format(&files.arena, "_c%u", i);
    }
    bool ok = list_files("/", save->commit.staged, CONTENT_RAW, &files, error);
    if (ok) stored_schema_encode(&table->options, table->given, columns, table->count, &files, to);
    file_list_fini(&files);
    return ok;
}

static bool plan_save(const struct sql_text *text, struct table_save *table) {
    struct table_options *options = &table->options;
    struct save *save = &table->save;
    const char *repeated = repeated_name(table);
    if (repeated && (options->format != FORMAT_CSV || save->plan.key_count))
        return fail(text->error, "two columns are named %.100s; give one of them an alias",
                    repeated);
    if (options->one_file && (save->plan.key_count || options->text.encoding[0]))
        return fail(text->error,
                    "the option singleFile cannot go with partition columns or an encoding");
    if (options->one_file && !is_given(options, OPTION_COMPRESSION))
        options->compression = compression_by_suffix(options->path);
    /* A lone NULL is written as "" where that cannot be an empty string. */
    if (table->count - save->plan.key_count == 1 &&
        table->columns[table->count - 1].type == RDD_STRING &&
        !is_given(options, OPTION_NULL_VALUE))
        strcpy(options->text.csv.null_text, "NULL");
    save->action = arena_format(text->arena, "write_%s", file_format_of(options->format)->name);
    save->overwrites = options->overwrites;
    save->summarise =
        options->one_file || (repeated && options->text.csv.header) ? NULL : describe_table;
    save->summary_name = STORED_SCHEMA_NAME;
    save->plan = (struct save_plan){.format = options->format,
                                    .compression = options->compression,
                                    .codec = options->codec,
                                    .key_count = save->plan.key_count,
                                    .one_file = options->one_file,
                                    .settings = AS_PARAMETERS(options->text),
                                    .target = options->path};
    return true;
}

/* The sort is stable, and lets each task write one file at a time. */
static rdd *sorted_by_keys(rdd *rows, const struct table_save *table) {
    if (!table->save.plan.key_count) return handle_retain(rows);
    rdd *keyed = make_select(rows, table->order, table->count);
    struct ordering ordering = {.key_columns = table->save.plan.key_count};
    return release_and_return(
        keyed, make_locally_sorted(keyed, table->save.action, &ordering, UINT64_MAX));
}

static bool gather_input(const struct plan *plan, void *state) {
    struct save *save = state;
    if (plan->kind == PLAN_RDD) array_push(&save->other_inputs, handle_retain(plan->rdd));
    if (plan->kind == PLAN_FILES)
        array_push(&save->other_inputs, file_table_scan(plan->files, NULL, 0, NULL, 0));
    return false;
}

bool file_table_write(const struct sql_text *text, struct catalog *catalog,
                      const struct relation *relation, const struct file_clause *clause) {
    struct table_save table = {.given = clause->options, .count = relation->plan->column_count};
    if (!table_options_parse(text, clause, WRITING, &table.options) ||
        !order_columns(text, relation, &table) || !plan_save(text, &table))
        return false;
    struct buffer columns = {0};
    table_request_encode(
        &(struct table_request){.columns = table.columns, .column_count = table.count}, &columns);
    table.save.plan.table = buffer_bytes(&columns);
    rdd *rows = lower_table(catalog, relation->plan);
    table.save.source = release_and_return(rows, sorted_by_keys(rows, &table));
    if (table.save.overwrites) plan_any(relation->plan, gather_input, &table.save);
    bool ok = save_run(&table.save, text->error);
    array_each (input, &table.save.other_inputs) handle_release(*input);
    array_fini(&table.save.other_inputs);
    handle_release(table.save.source);
    buffer_fini(&columns);
    return ok;
}
