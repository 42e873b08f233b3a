/* Sources that read files, refreshing them, and pipes. */
#include "driver/api/files_load.h"
#include "storage/formats/parameters.h"

#include <unistd.h>

enum { LONGEST_DELIMITER = 1024, LONGEST_COMMAND = 100000 };

static const struct schema bytes_schema = {RDD_TYPE(bytes), 1};

/* A file source being planned. */
struct source {
    rdd_context *context;
    const char *label;
    struct schema schema;
    enum file_format format;
    uint32_t unit;
    const char *delimiter;
    const char *path;
    const char *base;
    uint32_t partitions;
    bool keeps_partitions;
    struct buffer parameters;
};

static struct files_parameters *head_of(const struct source *source) {
    return (struct files_parameters *)(void *)source->parameters.data;
}

static const struct file_set *files_of(const struct source *source) {
    return placed_data(head_of(source), head_of(source)->files);
}

static rdd *source_handle(const struct source *source) {
    return handle_new(source->context,
                      &(struct rdd_spec){.node = {.op = OP_FILES,
                                                  .partitions = source->partitions,
                                                  .schema = source->schema,
                                                  .parameters = buffer_bytes(&source->parameters),
                                                  .label = source->label},
                                         .estimated_bytes = files_of(source)->bytes});
}

static bool check_whole_records(const struct source *source, struct error *error) {
    for (uint64_t i = 0; i < files_of(source)->count; i++) {
        struct pinned_file file = file_set_get(files_of(source), i);
        if (!file.gzip && file.size % source->unit != 0)
            return fail(error, "cannot read %s: its %llu bytes are not whole records of %u bytes",
                        file.path, (unsigned long long)file.size, source->unit);
    }
    return true;
}

static bool splits_a_file(const struct source *source) {
    return source->partitions > 1 && files_of(source)->gzip_count < files_of(source)->count;
}

/* Nothing in a line says where in its group it is, so a job counts the lines of each partition. */
static bool place_line_groups(struct source *source, struct error *error) {
    struct builder counts;
    builder_init(&counts, bytes_schema, NULL);
    bool ok = true;
    if (splits_a_file(source)) {
        head_of(source)->format = FILES_LINE_COUNTS;
        rdd *counter = source_handle(source);
        head_of(source)->format = FILES_LINE_GROUPS;
        struct job_request request = {source->label, .partition_count = counter->partitions,
                                      .internal = true};
        ok = action_run(counter, request, &counts, error);
        rdd_release(counter);
    }
    const rdd_batch *rows = builder_batch(&counts);
    uint64_t *before = xcalloc(rows->count + 1, sizeof *before);
    for (uint32_t i = 0; i < rows->count; i++) {
        struct line_count count;
        memcpy(&count, rdd_cell(rows->columns, i).data, sizeof count);
        before[i + 1] = (count.starts_file ? 0 : before[i]) + count.lines;
    }
    struct placed placed = place(&source->parameters, before, rows->count * sizeof *before);
    head_of(source)->lines_before = placed;
    free(before);
    builder_fini(&counts);
    return ok;
}

/* Lists the files, and fills in `parameters` and `partitions`. */
static bool plan_source(struct source *source, struct error *error) {
    struct buffer files = {0}, *parameters = &source->parameters;
    if (!file_set_list_from(source->base, source->path, &files, error)) return false;
    struct files_parameters head = {.format = source->format, .unit = source->unit};
    buffer_extend(parameters, sizeof head);
    head.delimiter = place_text(parameters, source->delimiter ? source->delimiter : "");
    head.path = place_text(parameters, source->path);
    head.base = place_text(parameters, source->base);
    head.files = place(parameters, files.data, files.size);
    *head_of(source) = head;
    buffer_fini(&files);
    const struct capacity *capacity = &source->context->capacity;
    struct split_request request = {source->partitions, capacity->threads, capacity->memory,
                                    .whole_files = source->format == FILES_WHOLE};
    if (!source->keeps_partitions)
        source->partitions = file_set_partitions(files_of(source), request);
    if (source->format == FILES_FIXED) return check_whole_records(source, error);
    return source->format != FILES_LINE_GROUPS || place_line_groups(source, error);
}

static rdd *make_source(rdd_context *context, const char *path, uint32_t partitions,
                        struct source source) {
    char *here = getcwd(NULL, 0);
    source.context = context;
    source.path = path;
    source.base = here ? here : "/proc/self/cwd";
    source.partitions = partitions;
    if (!source.schema.count) source.schema = bytes_schema;
    struct error error;
    rdd *made = plan_source(&source, &error) ? source_handle(&source)
                                             : handle_error(context, "%s", error.message);
    buffer_fini(&source.parameters);
    free(here);
    return made;
}

rdd *rdd_text_file(rdd_context *context, const char *path, uint32_t partitions) {
    return make_source(context, path, partitions,
                       (struct source){.label = "text_file", .format = FILES_LINES});
}

rdd *rdd_delimited_file(rdd_context *context, const char *path, const char *delimiter,
                        uint32_t partitions) {
    if (!delimiter || !*delimiter || strlen(delimiter) > LONGEST_DELIMITER)
        return handle_error(context, "delimited_file: a delimiter has from 1 to %d bytes",
                            LONGEST_DELIMITER);
    struct source source = {
        .label = "delimited_file", .format = FILES_DELIMITED, .delimiter = delimiter};
    return make_source(context, path, partitions, source);
}

rdd *rdd_multiline_file(rdd_context *context, const char *path, uint32_t lines,
                        uint32_t partitions) {
    if (lines == 0) return handle_error(context, "multiline_file: a record has at least one line");
    struct source source = {.label = "multiline_file", .format = FILES_LINE_GROUPS, .unit = lines};
    return make_source(context, path, partitions, source);
}

rdd *rdd_binary_records(rdd_context *context, const char *path, const rdd_type *type, size_t size,
                        uint32_t partitions) {
    if (size == 0 || size > MAX_RECORD_BYTES)
        return handle_error(context, "binary_records: a record has from 1 byte to 1 GiB");
    if (type->optional || type->depth > 1 ||
        (type_is_fixed(type) ? size != type->size : size % type->size != 0))
        return handle_error(context, "binary_records: %zu bytes cannot be read as one %s", size,
                            type_name(type).text);
    struct source source = {.label = "binary_records",
                            .schema = {type, 1},
                            .format = FILES_FIXED,
                            .unit = (uint32_t)size};
    return make_source(context, path, partitions, source);
}

rdd *rdd_whole_files(rdd_context *context, const char *path, uint32_t partitions) {
    const rdd_type types[] = {*RDD_TYPE(bytes), *RDD_TYPE(bytes)};
    struct source source = {.label = "whole_files", .schema = {types, 2}, .format = FILES_WHOLE};
    return make_source(context, path, partitions, source);
}

static bool list_again(rdd *handle, const struct node *node, struct error *error) {
    const struct files_parameters *old = PARAMETERS(node, struct files_parameters);
    struct source source = {.context = handle->context,
                            .label = node->label,
                            .schema = node->schema,
                            .format = old->format,
                            .unit = old->unit,
                            .delimiter = placed_data(old, old->delimiter),
                            .path = placed_data(old, old->path),
                            .base = placed_data(old, old->base),
                            .partitions = node->partitions,
                            .keeps_partitions = true};
    bool ok = plan_source(&source, error);
    if (ok) handle_become_source(handle, OP_FILES, buffer_bytes(&source.parameters), NEW_RECORDS);
    buffer_fini(&source.parameters);
    return ok;
}

static bool open_again(rdd *handle, const struct node *node, struct error *error) {
    const struct load_parameters *old = PARAMETERS(node, struct load_parameters);
    const char *folder = placed_data(old, old->folder);
    struct dataset dataset = {0};
    bool ok = dataset_open(&dataset, folder, node->schema, error) &&
              (dataset.partitions == node->partitions ||
               fail(error, "refresh: %s now has %u parts, not %u; call rdd_load again", folder,
                    dataset.partitions, node->partitions));
    if (ok) handle_become_source(handle, OP_LOAD, buffer_bytes(&dataset.parameters), NEW_RECORDS);
    buffer_fini(&dataset.parameters);
    return ok;
}

static bool refresh(rdd *source, const struct node *node, struct error *error) {
    if (node->op != OP_FILES && node->op != OP_LOAD)
        return fail(error, "refresh: %s reads no files; pass the RDD that does",
                    node_describe(node).text);
    return (node->op == OP_FILES ? list_again : open_again)(source, node, error) &&
           context_sync(source->context, error);
}

bool rdd_refresh(rdd *source) {
    if (source->error) return context_fail(source->context, "%s", source->error);
    const struct node *node = handle_node(source);
    struct error error;
    bool ok = refresh(source, node, &error);
    node_release(node);
    return ok || context_fail(source->context, "%s", error.message);
}

rdd *rdd_pipe(rdd *source, const char *command) {
    if (!source->error && (!command || !*command || strlen(command) > LONGEST_COMMAND))
        return handle_error(source->context, "pipe: a command has from 1 to %d bytes",
                            LONGEST_COMMAND);
    if (source->error) return rdd_retain(source);
    return handle_new(source->context,
                      &(struct rdd_spec){.node = {.op = OP_PIPE,
                                                  .schema = bytes_schema,
                                                  .parameters = {command, strlen(command) + 1},
                                                  .label = "pipe"},
                                         .parents = &source,
                                         .parent_count = 1});
}
