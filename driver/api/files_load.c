#include "driver/api/files_load.h"

#include "storage/formats/manifest.h"
#include "storage/formats/parameters.h"
#include "storage/formats/reader.h"

#include <errno.h>

static bool read_manifest(const char *folder, struct buffer *bytes, struct error *error) {
    char *path = xformat("%s/" MANIFEST_NAME, folder);
    struct stat status;
    struct file_reader reader = {.descriptor = -1};
    bool ok = stat(folder, &status) == 0 || fail(error, "%s", strerror(errno));
    if (ok && (stat(path, &status) != 0 || (size_t)status.st_size > GIB))
        ok = fail(error,
                  "it has no " MANIFEST_NAME " file from rdd_save; for text use rdd_text_file");
    if (ok) {
        struct pinned_file file = {path, (uint64_t)status.st_size, modified_time(&status), false};
        ok = file_open(&reader, &file, 0, FILE_BINARY, error) &&
             file_read(&reader, buffer_reset(bytes, file.size), file.size, &bytes->size, error);
    }
    file_close(&reader);
    free(path);
    return ok;
}

static bool check_types(const struct manifest *manifest, struct schema schema,
                        struct error *error) {
    struct buffer signature = {0};
    schema_signature(schema, &signature);
    bool same = rdd_equal(manifest->signature, buffer_bytes(&signature));
    buffer_fini(&signature);
    if (same) return true;
    struct type_name expected = schema_name(schema);
    if (rdd_equal(manifest->types, rdd_text(expected.text)))
        return fail(error, "it holds %s, but with other fields than this program declares",
                    expected.text);
    return fail(error, "it holds %.*s, not %s",
                (int)MIN(manifest->types.size, sizeof expected.text), manifest->types.data,
                expected.text);
}

static bool pin_part(struct dataset *dataset, const char *folder, struct manifest_part part,
                     struct error *error) {
    char *path = xformat(PART_PATH, folder, dataset->partitions++, DATASET_SUFFIX);
    const char *name = strrchr(path, '/') + 1;
    struct stat status;
    bool ok = stat(path, &status) == 0 || fail(error, "%s: %s", name, strerror(errno));
    if (ok && (uint64_t)status.st_size != part.size)
        ok = fail(error, "%s is corrupt: it has %lld bytes, not %llu; save the dataset again", name,
                  (long long)status.st_size, (unsigned long long)part.size);
    free(path);
    if (!ok) return false;
    struct loaded_part pinned = {part.size, modified_time(&status), part.digest};
    buffer_append(&dataset->parameters, &pinned, sizeof pinned);
    dataset->bytes += part.size;
    return true;
}

static bool pin_parts(struct dataset *dataset, const char *folder, rdd_bytes parts,
                      struct error *error) {
    struct load_parameters head;
    buffer_extend(&dataset->parameters, sizeof head);
    head.folder = place_text(&dataset->parameters, folder);
    head.parts.offset = dataset->parameters.size;
    for (struct reader from = {.rest = parts}; from.rest.size;) {
        struct manifest_part part;
        read_into(&from, &part, sizeof part);
        if (!pin_part(dataset, folder, part, error)) return false;
    }
    head.parts.size = dataset->parameters.size - head.parts.offset;
    memcpy(dataset->parameters.data, &head, sizeof head);
    return true;
}

bool dataset_open(struct dataset *dataset, const char *folder, struct schema schema,
                  struct error *error) {
    char *path = absolute_path(folder, error);
    if (!path) return fail(error, "cannot load: %s", error->message);
    struct buffer bytes = {0};
    struct manifest manifest;
    bool ok = read_manifest(path, &bytes, error) &&
              manifest_decode(buffer_bytes(&bytes), &manifest, error) &&
              check_types(&manifest, schema, error) &&
              pin_parts(dataset, path, manifest.parts, error);
    if (!ok) error_set(error, "cannot load %s: %s", path, error->message);
    buffer_fini(&bytes);
    free(path);
    return ok;
}

rdd *rdd_load(rdd_context *context, const char *folder, const rdd_type *const *types,
              uint32_t column_count) {
    if (column_count == 0 || column_count > MAX_COLUMNS)
        return handle_error(context, "load: a record has from 1 to %d columns", MAX_COLUMNS);
    rdd_type *columns = xcalloc(column_count, sizeof *columns);
    for (uint32_t i = 0; i < column_count; i++) columns[i] = *types[i];
    struct rdd_spec spec = {
        .node = {.op = OP_LOAD, .schema = {columns, column_count}, .label = "load"}};
    struct dataset dataset = {0};
    struct error error;
    bool ok = dataset_open(&dataset, folder, spec.node.schema, &error);
    spec.node.partitions = dataset.partitions;
    spec.node.parameters = buffer_bytes(&dataset.parameters);
    spec.estimated_bytes = 2 * dataset.bytes; /* frames are mostly compressed */
    rdd *loaded = ok ? handle_new(context, &spec) : handle_error(context, "%s", error.message);
    buffer_fini(&dataset.parameters);
    free(columns);
    return loaded;
}
