#include "driver/api/files_dataset.h"

#include "driver/api/files_save.h"
#include "driver/api/versions.h"
#include "runtime/base/random.h"
#include "runtime/base/system.h"
#include "storage/formats/dataset.h"
#include "storage/formats/listing.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

/* ---- Loading ---- */

static bool read_manifest(const char *folder, struct arena *arena, struct manifest *manifest,
                          struct error *error) {
    const char *path = arena_format(arena, "%s/" MANIFEST_NAME, folder);
    if (access(folder, F_OK) != 0) return fail(error, "%s", strerror(errno));
    if (access(path, F_OK) != 0)
        return fail(error,
                    "it has no " MANIFEST_NAME " file from rdd_save; for text use rdd_text_file");
    rdd_bytes bytes;
    return read_small_file(path, arena, &bytes, error) && manifest_decode(bytes, manifest, error);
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

static bool pin_parts(struct file_source *source, rdd_bytes listed, struct error *error) {
    struct file_list *list = &source->list;
    const struct manifest_part *parts =
        (const void *)arena_copy(&list->arena, listed.data, listed.size);
    uint32_t count = (uint32_t)(listed.size / sizeof *parts);
    if (source->keeps_partitions && source->partitions != count)
        return fail(error, "it now has %u parts, not %u; call rdd_load again", count,
                    source->partitions);
    source->partitions = count;
    source->plan.settings = (rdd_bytes){(const char *)parts, listed.size};
    for (uint32_t i = 0; i < count; i++) {
        char *path = xformat("%s/" PART_NAME "%s", source->plan.path, i, dataset_format.suffix);
        bool listed_part = list_one_file(path, &source->list, error);
        free(path);
        if (!listed_part) return false;
        struct pinned_file *file = &array_last(&list->files);
        if (file->size != parts[i].size)
            return fail(error,
                        "%s is corrupt: it has %" PRIu64 " bytes, not %" PRIu64
                        "; save the dataset again",
                        strrchr(file->path, '/') + 1, file->size, parts[i].size);
        file->splittable = false;
        file->length = 2 * file->size; /* frames are mostly compressed */
    }
    return true;
}

bool dataset_pin(struct file_source *source, struct error *error) {
    struct arena *arena = &source->list.arena;
    char *folder = absolute_path(source->plan.path, error);
    if (!folder) return fail(error, "cannot load: %s", error->message);
    source->plan.path = arena_copy(arena, folder, strlen(folder));
    source->plan.base = "";
    free(folder);
    struct manifest manifest;
    return (read_manifest(source->plan.path, arena, &manifest, error) &&
            check_types(&manifest, source->schema, error) &&
            pin_parts(source, manifest.parts, error)) ||
           fail(error, "cannot load %s: %s", source->plan.path, error->message);
}

static struct file_source dataset_source(rdd_context *context, const char *folder,
                                         struct schema schema) {
    return (struct file_source){
        context, "load", {FORMAT_DATASET, .path = folder}, .schema = schema};
}

rdd *rdd_load(rdd_context *context, const char *folder, const rdd_type *const *types,
              uint32_t column_count) {
    if (column_count == 0 || column_count > MAX_COLUMNS)
        return handle_error(context, "load: a record has from 1 to %d columns", MAX_COLUMNS);
    rdd_type *columns = xcalloc(column_count, sizeof *columns);
    for (uint32_t i = 0; i < column_count; i++) columns[i] = *types[i];
    struct file_source source =
        dataset_source(context, folder, (struct schema){columns, column_count});
    struct error error;
    rdd *loaded = dataset_pin(&source, &error) ? source_rdd(&source, 0)
                                               : handle_error(context, "%s", error.message);
    file_list_fini(&source.list);
    free(columns);
    return loaded;
}

/* ---- Saving ---- */

static bool make_manifest(const struct save *save, struct buffer *to,
                          RDD__UNUSED struct error *error) {
    struct buffer signature = {0}, parts = {0};
    schema_signature(save->source->schema, &signature);
    array_each (part, &save->parts)
        buffer_append(&parts, &(struct manifest_part){part->size, part->summary},
                      sizeof(struct manifest_part));
    struct type_name types = schema_name(save->source->schema);
    manifest_encode(
        &(struct manifest){buffer_bytes(&signature), rdd_text(types.text), buffer_bytes(&parts)},
        to);
    buffer_fini(&signature);
    buffer_fini(&parts);
    return true;
}

static bool save_dataset(rdd *source, const char *folder, bool is_checkpoint, struct error *error) {
    struct save save = {.source = source,
                        .action = is_checkpoint ? "checkpoint" : "save",
                        .is_checkpoint = is_checkpoint,
                        .plan = {FORMAT_DATASET, .target = folder ? folder : ""},
                        .summarise = make_manifest,
                        .summary_name = MANIFEST_NAME};
    return save_run(&save, error);
}

bool rdd_save(rdd *source, const char *folder) {
    struct error error;
    return save_dataset(source, folder, false, &error) ||
           context_fail(source->context, "%s", error.message);
}

/* A rerun must choose the same name. */
static char *name_checkpoint(const rdd *source, const char *above) {
    struct resume *resume = source->context->resume;
    uint64_t token = unique_token() << 32 | source->id;
    uint64_t key = resume ? resume_next_key(resume, ~source->lineage_hash) : 0;
    if (resume && !resume_recall(resume, key, &token)) resume_remember(resume, key, token);
    return xformat("%s/rdd-%u-%016" PRIx64, above, (uint32_t)token, mix64(token));
}

rdd *rdd_checkpoint(rdd *source, const char *folder) {
    if (source->error) return source;
    struct error error;
    char *above = absolute_path(folder, &error);
    if (!above) return handle_error(source->context, "checkpoint: %s", error.message);
    char *own = name_checkpoint(source, above);
    free(above);
    struct file_source dataset = dataset_source(source->context, own, source->schema);
    bool saved = save_dataset(source, own, true, &error);
    bool opened = saved && dataset_pin(&dataset, &error);
    /* An earlier run may have removed it, once a later checkpoint replaced it. The lineage then
     * stays until this run reaches that one. */
    bool ok = opened || (saved && source->context->resume);
    if (ok) {
        versions_checkpointed(source);
        handle_own_folder(source, own);
    }
    if (opened) handle_become_files(source, &dataset, SAME_RECORDS);
    file_list_fini(&dataset.list);
    free(own);
    return ok ? source : handle_error(source->context, "%s", error.message);
}
