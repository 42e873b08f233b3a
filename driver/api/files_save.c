/* Saving text and datasets, and checkpoints. */
#include "driver/api/files.h"
#include "driver/api/files_commit.h"
#include "driver/api/files_load.h"
#include "runtime/base/system.h"
#include "storage/formats/manifest.h"
#include "storage/formats/parameters.h"

struct save {
    rdd *source;
    const char *action;
    enum save_format format;
    rdd_bytes header;
    const char *suffix;
    struct commit commit;
    struct builder parts; /* a struct saved_part per partition */
};

static const struct schema bytes_schema = {RDD_TYPE(bytes), 1};

static bool write_attempts(struct save *save, struct error *error) {
    struct save_parameters head = {.format = save->format};
    struct buffer parameters = {0};
    buffer_extend(&parameters, sizeof head);
    head.folder = place_text(&parameters, save->commit.folder);
    head.attempts = place_text(&parameters, save->commit.attempts);
    head.header = place(&parameters, save->header.data, save->header.size);
    memcpy(parameters.data, &head, sizeof head);
    rdd *writer = handle_new(save->source->context,
                             &(struct rdd_spec){.node = {.op = OP_SAVE,
                                                         .schema = bytes_schema,
                                                         .parameters = buffer_bytes(&parameters),
                                                         .label = save->action},
                                                .parents = &save->source,
                                                .parent_count = 1});
    buffer_fini(&parameters);
    struct job_request request = {save->action, .partition_count = writer->partitions};
    bool ok = action_run(writer, request, &save->parts, error);
    rdd_release(writer);
    return ok;
}

static bool write_manifest(struct save *save, rdd_bytes parts, struct error *error) {
    struct buffer signature = {0}, encoded = {0};
    schema_signature(save->source->schema, &signature);
    struct type_name types = schema_name(save->source->schema);
    manifest_encode(&(struct manifest){buffer_bytes(&signature), rdd_text(types.text), parts},
                    &encoded);
    bool ok = commit_file(&save->commit, MANIFEST_NAME, buffer_bytes(&encoded), error);
    buffer_fini(&signature);
    buffer_fini(&encoded);
    return ok;
}

static bool keep_parts(struct save *save, struct error *error) {
    const rdd_batch *parts = builder_batch(&save->parts);
    struct buffer listed = {0};
    bool ok = true;
    for (uint32_t i = 0; ok && i < parts->count; i++) {
        struct saved_part part;
        memcpy(&part, rdd_cell(parts->columns, i).data, sizeof part);
        ok = commit_part(&save->commit, part.attempt, part.size, i, save->suffix, error);
        buffer_append(&listed, &(struct manifest_part){part.size, part.digest},
                      sizeof(struct manifest_part));
    }
    if (ok && save->format == SAVE_DATASET) ok = write_manifest(save, buffer_bytes(&listed), error);
    buffer_fini(&listed);
    return ok;
}

static bool save_to(struct save save, const char *folder, struct error *error) {
    if (save.source->error) return fail(error, "%s", save.source->error);
    builder_init(&save.parts, bytes_schema, NULL);
    bool ok =
        commit_init(&save.commit, folder, unique_token(), save.format == SAVE_DATASET, error) &&
        commit_begin(&save.commit, error) && write_attempts(&save, error) &&
        keep_parts(&save, error) && commit_seal(&save.commit, error) &&
        commit_publish(&save.commit, error);
    commit_end(&save.commit);
    builder_fini(&save.parts);
    return ok;
}

bool save_text(rdd *source, const char *folder, const struct text_output *output,
               struct error *error) {
    char *suffix = xformat("%s%s", output->suffix ? output->suffix : "", output->gzip ? ".gz" : "");
    struct save save = {source, output->action, output->gzip ? SAVE_GZIP : SAVE_TEXT,
                        .header = output->header, .suffix = suffix};
    bool ok = save_to(save, folder, error);
    free(suffix);
    return ok;
}

static bool save_dataset(rdd *source, const char *folder, const char *action, struct error *error) {
    return save_to((struct save){source, action, SAVE_DATASET, .suffix = DATASET_SUFFIX}, folder,
                   error);
}

static bool save_lines(rdd *source, const char *folder, bool gzip) {
    struct error error;
    return save_text(source, folder, &(struct text_output){"save_text", .gzip = gzip}, &error) ||
           context_fail(source->context, "%s", error.message);
}

bool rdd_save_text(rdd *source, const char *folder) { return save_lines(source, folder, false); }

bool rdd_save_text_gzip(rdd *source, const char *folder) {
    return save_lines(source, folder, true);
}

bool rdd_save(rdd *source, const char *folder) {
    struct error error;
    return save_dataset(source, folder, "save", &error) ||
           context_fail(source->context, "%s", error.message);
}

rdd *rdd_checkpoint(rdd *source, const char *folder) {
    if (source->error) return source;
    struct error error;
    char *above = absolute_path(folder, &error);
    if (!above) return handle_error(source->context, "checkpoint: %s", error.message);
    char *own = xformat("%s/rdd-%u-%016llx", above, source->id, (unsigned long long)unique_token());
    free(above);
    struct dataset dataset = {0};
    bool ok = save_dataset(source, own, "checkpoint", &error) &&
              dataset_open(&dataset, own, source->schema, &error);
    if (ok) {
        handle_become_source(source, OP_LOAD, buffer_bytes(&dataset.parameters), SAME_RECORDS);
        handle_own_folder(source, own);
    }
    buffer_fini(&dataset.parameters);
    free(own);
    return ok ? source : handle_error(source->context, "%s", error.message);
}
