#include "driver/sql/sources/file_table.h"

#include "driver/sql/expression.h"
#include "driver/sql/sources/inspection.h"
#include "driver/sql/sources/stored_schema.h"
#include "storage/formats/folder_keys.h"
#include "storage/formats/listing.h"

#include <rdd/text.h>

/* The files as they were at one moment. */
struct snapshot {
    struct file_source source;
    struct file_table_size size;
};

struct file_table {
    const char *name;
    struct table_options options;
    const rdd_table_column *columns; /* those in the files, then the keys of the folders */
    uint32_t column_count, stored_count;
    pthread_mutex_t lock; /* for `snapshot`, which a refresh replaces */
    struct snapshot snapshot;

    /* The rest is under the lock of `open_tables`. */
    digest definition; /* of its path, columns and settings */
    digest contents;   /* of the files that any cache of it would hold */
    uint64_t identity;
    struct file_table *next;
};

/* Plans have equal digests, and so share a cache, if their tables have one identity. A new table
 * takes that of an open one with the same definition and contents, and otherwise gets its own. So a
 * file that was rewritten is read afresh, while the older table keeps its cache. */
static struct {
    pthread_mutex_t lock;
    struct file_table *first;
    uint64_t last_identity;
} open_tables = {.lock = PTHREAD_MUTEX_INITIALIZER};

static digest digest_text(digest before, const char *text) {
    return digest_with(before, text, strlen(text) + 1);
}

static digest contents_digest(const struct file_list *list) {
    digest result = {0};
    array_each (file, &list->files)
        result = DIGEST_WITH(DIGEST_WITH(digest_text(result, file->path + file->root), file->size),
                             file->modified);
    return result;
}

/* The same however a file or folder is named. */
static digest definition_digest(const struct file_table *table) {
    const struct file_source *source = &table->snapshot.source;
    char *real = realpath(source->plan.path, NULL);
    digest result = digest_text(digest_text((digest){0}, real ? real : source->plan.base),
                                real ? "" : source->plan.path);
    free(real);
    result = digest_with(DIGEST_WITH(result, source->plan.format), source->plan.settings.data,
                         source->plan.settings.size);
    for (uint32_t i = 0; i < table->column_count; i++)
        result = DIGEST_WITH(digest_text(result, table->columns[i].name), table->columns[i].type);
    return result;
}

static void register_table(struct file_table *table) {
    table->definition = definition_digest(table);
    table->contents = contents_digest(&table->snapshot.source.list);
    pthread_mutex_lock(&open_tables.lock);
    for (const struct file_table *other = open_tables.first; other; other = other->next)
        if (XXH128_isEqual(other->definition, table->definition) &&
            XXH128_isEqual(other->contents, table->contents))
            table->identity = other->identity;
    if (!table->identity) table->identity = ++open_tables.last_identity;
    table->next = open_tables.first;
    open_tables.first = table;
    pthread_mutex_unlock(&open_tables.lock);
}

static void table_fini(void *resource) {
    struct file_table *table = resource;
    pthread_mutex_lock(&open_tables.lock);
    struct file_table **link = &open_tables.first;
    while (*link && *link != table) link = &(*link)->next;
    if (*link) *link = table->next;
    pthread_mutex_unlock(&open_tables.lock);
    file_list_fini(&table->snapshot.source.list);
    pthread_mutex_destroy(&table->lock);
}

/* ---- Columns from folders' names ---- */

typedef ARRAY(rdd_table_column) column_list;

static size_t column_index(const column_list *columns, const char *name) {
    size_t index = 0;
    while (index < columns->count && !same_name(columns->items[index].name, name)) index++;
    return index;
}

/* The keys of the first file, with types that suit every file's values. */
static column_list find_keys(const struct file_list *list, struct arena *arena) {
    const uint32_t candidates =
        1U << READ_BOOLEAN | READING_PAIR(READ_BIGINT) | READING_PAIR(READ_DATE);
    column_list columns = {0};
    struct folder_key *keys;
    uint32_t count = list->files.count ? folder_keys_of(list->files.items, arena, &keys) : 0;
    for (uint32_t i = 0; i < count; i++) {
        struct column_evidence evidence = NO_EVIDENCE;
        struct arena scratch = {0};
        rdd_table_column column = {keys[i].name, RDD_STRING};
        array_each (file, &list->files) {
            rdd_value value;
            if (folder_value(file, column, &scratch, &value) && value.type != RDD_VOID)
                evidence_add(&evidence,
                             readings_of(value.string, evidence.readings & candidates, NULL),
                             value.string, 0);
        }
        arena_fini(&scratch);
        column.type = preferred_reading(evidence_readings(&evidence)).type;
        if (column_index(&columns, column.name) == columns.count) array_push(&columns, column);
    }
    return columns;
}

/* Checks that every file has the same keys, and a value for each of the table's key columns. */
static bool check_keys(const struct file_table *table, const struct file_list *list,
                       struct error *error) {
    struct arena arena = {0};
    struct folder_key *keys;
    bool ok = true;
    for (const struct pinned_file *file = list->files.items;
         ok && file < list->files.items + list->files.count; file++) {
        if (file > list->files.items &&
            folder_keys_of(file, &arena, &keys) != folder_keys_of(file - 1, &arena, &keys))
            ok = fail(
                error,
                "%s and %s are not under the same key=value folders; read them as separate tables",
                file[-1].path, file->path);
        rdd_value value;
        for (const rdd_table_column *key = table->columns + table->stored_count;
             ok && key < table->columns + table->column_count; key++)
            ok = folder_value(file, *key, &arena, &value) ||
                 fail(error, "%s is in no folder that gives a %s for the column %.100s", file->path,
                      rdd_sql_type_name(key->type), key->name);
    }
    arena_fini(&arena);
    return ok;
}

/* ---- Opening and refreshing ---- */

/* Adds a file's columns to the table's. A writer such as pandas takes each file's types from its
 * values: a column of only NULLs has none, and a decimal has just the digits that it needs. */
static void merge_columns(column_list *columns, const struct file_description *file,
                          struct arena *arena) {
    bool is_first = columns->count == 0;
    for (const rdd_table_column *own = file->columns; own < file->columns + file->column_count;
         own++) {
        size_t index = is_first ? columns->count : column_index(columns, own->name);
        if (index == columns->count)
            array_push(columns,
                       (rdd_table_column){arena_format(arena, "%s", own->name), own->type});
        rdd_sql_type *type = &columns->items[index].type;
        /* Readers do not parse text, so a STRING beside another type stays an error. */
        if (*type == RDD_VOID || (*type != RDD_STRING && own->type != RDD_STRING))
            widen_type(type, own->type);
    }
}

/* Any one file may have a column of its own, so inferring the columns takes every file. If they are
 * known, a few files that are evenly spread give the size. */
static bool inspect_descriptions(struct inspection *inspection) {
    enum { SAMPLED_FILES = 16 };
    const struct file_list *list = &inspection->source->list;
    uint32_t described = (uint32_t)list->files.count;
    if (inspection->column_count) described = MIN(described, SAMPLED_FILES);
    column_list columns = {0};
    double rows = 0, bytes = 0, sampled = 0, total = 0;
    bool ok = true;
    for (uint32_t i = 0; ok && i < described; i++) {
        const struct pinned_file *file =
            &list->files.items[share_boundary(list->files.count, i, described)];
        struct file_reader reader;
        struct file_description description = {0};
        struct arena scratch = {0};
        ok = file_open(&reader, file, inspection->error) &&
             file_format_of(inspection->options->format)->describe(&reader, &scratch, &description);
        file_close(&reader);
        merge_columns(&columns, &description, inspection->arena);
        arena_fini(&scratch);
        rows += (double)description.rows;
        bytes += (double)description.bytes;
        sampled += (double)file->size;
    }
    if (!inspection->column_count) {
        inspection->column_count = (uint32_t)columns.count;
        inspection->columns = (const void *)arena_copy(inspection->arena, columns.items,
                                                       columns.count * sizeof *columns.items);
    }
    array_fini(&columns);
    array_each (file, &list->files) total += (double)file->size;
    double scale = sampled > 0 ? total / sampled : 0;
    inspection->size = (struct file_table_size){(uint64_t)MIN(rows * scale, 1e18),
                                                (uint64_t)MIN(bytes * scale, 1e18)};
    return ok;
}

static bool inspect(struct inspection *inspection, struct snapshot *snapshot) {
    bool describes = file_format_of(inspection->options->format)->describe != NULL;
    inspection->source = &snapshot->source;
    bool ok = describes ? inspect_descriptions(inspection) : inspect_text(inspection);
    snapshot->size = inspection->size;
    rdd_bytes rest = buffer_bytes(&inspection->warnings), line;
    while (ok && rest.size && rdd_split(&rest, '\n', &line))
        fprintf(stderr, "rdd: warning: %.*s\n", (int)line.size, line.data);
    buffer_fini(&inspection->warnings);
    return ok;
}

/* Divides the declared columns between the files and the keys. With no files, any may be either. */
static bool take_declared(const struct sql_text *text, struct syntax_list declared,
                          column_list *stored, column_list *keys) {
    syntax_each (column, declared) {
        size_t key = column_index(keys, column->name);
        if (!column->type)
            report_error(text, column->span, "the column %.100s needs a type", column->name);
        else if (key < keys->count)
            keys->items[key].type = column->type;
        else
            array_push(stored, (rdd_table_column){column->name, column->type});
    }
    if (declared.count > MAX_COLUMNS)
        report_error(text, (struct span){0}, "a table may have at most %d columns", MAX_COLUMNS);
    return !error_is_set(text->error);
}

/* A key that is also a column in the files is read from there. */
static bool find_columns(const struct sql_text *text, struct file_table *table) {
    column_list columns = {0}, keys = find_keys(&table->snapshot.source.list, text->arena);
    bool ok = take_declared(text, table->options.columns, &columns, &keys);
    struct inspection inspection = {.options = &table->options,
                                    .arena = text->arena,
                                    .columns = columns.items,
                                    .column_count = (uint32_t)columns.count,
                                    .error = text->error};
    ok = ok && inspect(&inspection, &table->snapshot);
    for (uint32_t i = (uint32_t)columns.count; ok && i < inspection.column_count; i++)
        array_push(&columns, inspection.columns[i]);
    table->stored_count = (uint32_t)columns.count;
    array_each (key, &keys)
        if (column_index(&columns, key->name) == columns.count) array_push(&columns, *key);
    table->column_count = (uint32_t)columns.count;
    table->columns =
        (const void *)arena_copy(text->arena, columns.items, columns.count * sizeof *columns.items);
    array_fini(&columns);
    array_fini(&keys);
    if (ok && !table->stored_count)
        return fail(text->error,
                    "%s has no rows to tell its columns from; give them in the option schema",
                    table->options.path);
    if (ok && table->column_count > MAX_COLUMNS)
        return fail(text->error, "%s has %u columns; the limit is %d", table->options.path,
                    table->column_count, MAX_COLUMNS);
    return ok && check_keys(table, &table->snapshot.source.list, text->error);
}

/* Text in another encoding is converted as it is read, so a reader cannot start in the middle. */
static void forbid_splits_if_encoded(const struct table_options *options,
                                     struct file_source *source) {
    source->whole_files = options->text.encoding[0] != 0;
    array_each (file, &source->list.files) file->splittable &= !source->whole_files;
}

const struct relation *file_table_open(struct analysis *analysis, rdd_context *context,
                                       const struct file_clause *clause) {
    const struct sql_text *text = &analysis->text;
    struct file_table *table = ARENA_ARRAY(text->arena, struct file_table, 1);
    struct table_options *options = &table->options;
    if (!table_options_parse(text, clause, READING, options)) return NULL;
    pthread_mutex_init(&table->lock, NULL);
    workspace_own(analysis->workspace, table_fini, table);
    options->path = arena_copy(text->arena, options->path, strlen(options->path));
    struct file_source *source = &table->snapshot.source;
    *source = (struct file_source){
        .context = context,
        .label = file_format_of(options->format)->name,
        .plan = {options->format, .base = current_folder(text->arena), .path = options->path},
        .partitions = options->partitions};
    if (!source_list(source, text->error)) return NULL;
    stored_schema_apply(text->arena, clause->options, &source->list, options);
    forbid_splits_if_encoded(options, source);
    if (!find_columns(text, table)) return NULL;

    char *path = absolute_path(options->path, text->error);
    table->name = arena_format(text->arena, "%s %s", source->label, path ? path : "");
    free(path);
    register_table(table);
    struct plan sketch = {PLAN_FILES, DIGEST_WITH((digest){0}, table->identity), table->columns,
                          table->column_count, .files = table};
    return relation_new(analysis, plan_source(text->arena, sketch), NULL);
}

bool file_table_refresh(struct file_table *table, struct error *error) {
    pthread_mutex_lock(&table->lock);
    struct snapshot fresh = {.source = table->snapshot.source};
    struct file_source *source = &fresh.source;
    source->list = (struct file_list){0};
    /* Files that had no rows have shown nothing of how they are written. */
    rdd_bytes settings = table->snapshot.size.rows ? source->plan.settings : (rdd_bytes){0};
    source->plan.settings =
        (rdd_bytes){arena_copy(&source->list.arena, settings.data, settings.size), settings.size};
    pthread_mutex_unlock(&table->lock);

    struct inspection inspection = {.options = &table->options,
                                    .arena = &source->list.arena,
                                    .columns = table->columns,
                                    .column_count = table->stored_count,
                                    .error = error};
    if (!source_list(source, error) || !check_keys(table, &source->list, error) ||
        !inspect(&inspection, &fresh)) {
        file_list_fini(&source->list);
        return false;
    }
    digest contents = contents_digest(&source->list);
    pthread_mutex_lock(&open_tables.lock);
    for (struct file_table *other = open_tables.first; other; other = other->next)
        if (other->identity == table->identity) other->contents = contents;
    pthread_mutex_unlock(&open_tables.lock);
    pthread_mutex_lock(&table->lock);
    file_list_fini(&table->snapshot.source.list);
    table->snapshot = fresh;
    pthread_mutex_unlock(&table->lock);
    return true;
}

/* ---- Scanning ---- */

const char *file_table_name(const struct file_table *table) { return table->name; }

struct file_table_size file_table_size(struct file_table *table) {
    pthread_mutex_lock(&table->lock);
    struct file_table_size size = table->snapshot.size;
    pthread_mutex_unlock(&table->lock);
    return size;
}

static bool folders_may_match(const struct file_table *table, const struct pinned_file *file,
                              const struct column_bounds *bounds, uint32_t count,
                              struct arena *arena) {
    for (uint32_t i = 0; i < count; i++) {
        rdd_value value;
        if (bounds[i].column < table->stored_count) continue;
        folder_value(file, table->columns[bounds[i].column], arena, &value);
        if (value.type == RDD_VOID || !bounds_overlap(&bounds[i], value, value)) return false;
    }
    return true;
}

rdd *file_table_scan(struct file_table *table, const uint32_t *columns, uint32_t column_count,
                     const struct column_bounds *bounds, uint32_t bounds_count) {
    struct arena arena = {0};
    struct column_bounds *stored_bounds = ARENA_ARRAY(&arena, struct column_bounds, bounds_count);
    struct table_request request = {table->columns,
                                    table->column_count,
                                    table->stored_count,
                                    columns,
                                    column_count,
                                    stored_bounds,
                                    0};
    for (uint32_t i = 0; i < bounds_count; i++)
        if (bounds[i].column < table->stored_count)
            stored_bounds[request.bounds_count++] = bounds[i];
    struct buffer encoded = {0};
    table_request_encode(&request, &encoded);
    rdd_type *types = ARENA_ARRAY(&arena, rdd_type, column_count + 1);
    types[0] = *column_type(RDD_VOID);
    for (uint32_t i = 0; i < column_count; i++)
        types[i] = *column_type(table->columns[columns[i]].type);

    pthread_mutex_lock(&table->lock);
    struct file_source source = table->snapshot.source;
    source.label = "scan"; /* with the name, this lets the report match a table's scans */
    source.list = (struct file_list){0};
    source.plan.table = buffer_bytes(&encoded);
    source.schema = (struct schema){types, MAX(column_count, 1)};
    double kept = 0, total = 1;
    array_each (file, &table->snapshot.source.list.files) {
        total += (double)file->length;
        if (!folders_may_match(table, file, bounds, bounds_count, &arena)) continue;
        kept += (double)file->length;
        array_push(&source.list.files, *file);
    }
    double share = kept / total * source.schema.count / table->column_count;
    rdd *made = source_rdd(&source, 1 + (uint64_t)(share * (double)table->snapshot.size.bytes));
    pthread_mutex_unlock(&table->lock);
    file_list_fini(&source.list);
    buffer_fini(&encoded);
    arena_fini(&arena);
    return rdd_set_name(made, file_table_name(table));
}
