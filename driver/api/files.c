/* The public calls that read files, refresh them, and pipe records through a command. */
#include "driver/api/files_dataset.h"
#include "runtime/plan/parameters.h"
#include "storage/formats/records.h"

enum { LONGEST_DELIMITER = 1024, LONGEST_COMMAND = 100000 };

static const struct schema bytes_schema = {RDD_TYPE(bytes), 1};

static bool may_split_a_file(const struct file_source *source) {
    array_each (file, &source->list.files)
        if (file->splittable) return source_partitions(source) > 1;
    return false;
}

static bool pin_files(struct file_source *source, struct error *error) {
    if (source->plan.format == FORMAT_DATASET) return dataset_pin(source, error);
    if (!source_list(source, error)) return false;
    if (!file_format_of(source->plan.format)->survey || !may_split_a_file(source)) return true;
    struct survey_result result = {0};
    bool ok = source_survey(source, &result, error);
    survey_result_fini(&result);
    return ok;
}

static rdd *make_source(rdd_context *context, const char *path, uint32_t partitions,
                        struct file_source source) {
    source.context = context;
    source.plan.path = path ? path : "";
    source.plan.base = current_folder(&source.list.arena);
    source.partitions = partitions;
    if (!source.schema.count) source.schema = bytes_schema;
    struct error error;
    rdd *made = pin_files(&source, &error) ? source_rdd(&source, 0)
                                           : handle_error(context, "%s", error.message);
    file_list_fini(&source.list);
    return made;
}

rdd *rdd_text_file(rdd_context *context, const char *path, uint32_t partitions) {
    return make_source(context, path, partitions,
                       (struct file_source){.label = "text_file", .plan.format = FORMAT_LINES});
}

rdd *rdd_delimited_file(rdd_context *context, const char *path, const char *delimiter,
                        uint32_t partitions) {
    if (!delimiter || !*delimiter || strlen(delimiter) > LONGEST_DELIMITER)
        return handle_error(context, "delimited_file: a delimiter has from 1 to %d bytes",
                            LONGEST_DELIMITER);
    struct file_source source = {.label = "delimited_file",
                                 .plan = {FORMAT_LINES, rdd_text(delimiter)}};
    return make_source(context, path, partitions, source);
}

rdd *rdd_multiline_file(rdd_context *context, const char *path, uint32_t lines,
                        uint32_t partitions) {
    if (lines == 0) return handle_error(context, "multiline_file: a record has at least one line");
    struct record_settings settings = {.unit = lines};
    struct file_source source = {.label = "multiline_file",
                                 .plan = {FORMAT_LINE_GROUPS, AS_PARAMETERS(settings)}};
    return make_source(context, path, partitions, source);
}

rdd *rdd_binary_records_after(rdd_context *context, const char *path, uint64_t header_size,
                              const rdd_type *type, size_t size, uint32_t partitions) {
    if (size == 0 || size > MAX_RECORD_BYTES)
        return handle_error(context, "binary_records: a record has from 1 byte to 1 GiB");
    if (type->optional || type->depth > 1 ||
        (type_is_fixed(type) ? size != type->size : size % type->size != 0))
        return handle_error(context, "binary_records: %zu bytes cannot be read as one %s", size,
                            type_name(type).text);
    struct record_settings settings = {size, header_size};
    struct file_source source = {.label = "binary_records",
                                 .plan = {FORMAT_RECORDS, AS_PARAMETERS(settings)},
                                 .schema = {type, 1}};
    return make_source(context, path, partitions, source);
}

rdd *rdd_binary_records(rdd_context *context, const char *path, const rdd_type *type, size_t size,
                        uint32_t partitions) {
    return rdd_binary_records_after(context, path, 0, type, size, partitions);
}

rdd *rdd_npy_file(rdd_context *context, const char *path, const rdd_type *type,
                  uint32_t partitions) {
    if (type->optional || type->depth > 1)
        return handle_error(context, "npy_file: a row cannot be read as %s", type_name(type).text);
    struct file_source source = {
        .label = "npy_file", .plan.format = FORMAT_NPY, .schema = {type, 1}};
    return make_source(context, path, partitions, source);
}

rdd *rdd_whole_files(rdd_context *context, const char *path, uint32_t partitions) {
    const rdd_type types[] = {*RDD_TYPE(bytes), *RDD_TYPE(bytes)};
    struct file_source source = {
        .label = "whole_files", .plan.format = FORMAT_WHOLE_FILES, .schema = {types, 2}};
    return make_source(context, path, partitions, source);
}

static bool refresh(rdd *handle, const struct node *node, struct error *error) {
    if (node->op != OP_FILES)
        return fail(error, "refresh: %s reads no files; pass the RDD that does",
                    node_describe(node).text);
    struct file_source source = {.context = handle->context,
                                 .label = node->label,
                                 .plan = scan_plan_decode(node->parameters),
                                 .schema = node->schema,
                                 .partitions = node->partitions,
                                 .keeps_partitions = true};
    if (source.plan.table.size)
        return fail(error, "refresh: %s reads a table; call rdd_table_refresh",
                    node_describe(node).text);
    bool ok = pin_files(&source, error);
    if (ok) handle_become_files(handle, &source, NEW_RECORDS);
    file_list_fini(&source.list);
    return ok && context_sync(handle->context, error);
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
    if (source->error) return handle_retain(source);
    return handle_new(source->context,
                      &(struct rdd_spec){.node = {.op = OP_PIPE,
                                                  .schema = bytes_schema,
                                                  .parameters = {command, strlen(command) + 1},
                                                  .label = "pipe"},
                                         .parents = &source,
                                         .parent_count = 1});
}
