/* Saving text and datasets, and checkpoints. */
#include "driver/api/files.h"
#include "driver/api/files_commit.h"
#include "driver/api/files_load.h"
#include "driver/api/versions.h"
#include "runtime/base/random.h"
#include "runtime/base/system.h"
#include "runtime/launch/scratch.h"
#include "storage/formats/manifest.h"
#include "storage/formats/parameters.h"

#include <xxhash.h>

struct save {
    rdd *source;
    const char *action;
    enum save_format format;
    rdd_bytes header;
    const char *suffix;
    bool is_checkpoint;
    uint64_t token;
    struct commit commit;
    struct builder parts; /* a struct saved_part per partition */
};

static const struct schema bytes_schema = {RDD_TYPE(bytes), 1};

static bool write_attempts(struct save *save, struct job_request request, struct error *error) {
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
    request.action = save->action;
    request.partition_count = writer->partitions;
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

/* ---- Resuming ----
 *
 * The journal has the token of each save's staged folder, so the job that writes the parts has the
 * same fingerprint in a rerun, and its finished tasks still have their files. Just before the
 * folder is published, the journal also gets its stamp. */

static uint64_t key_of_folder(struct resume *resume, const char *folder) {
    return resume_next_key(resume, XXH3_64bits(folder, strlen(folder)));
}

/* The job is still submitted, to confirm that its input is the same and to count its accumulators.
 * A checkpoint may have been removed since, once a later one replaced it. */
static bool was_published(struct save *save, struct resume *resume) {
    uint64_t stamp;
    struct error ignored;
    if (!resume_recall(resume, save->token, &stamp) ||
        (!save->is_checkpoint && stamp != commit_stamp(save->commit.folder)))
        return false;
    if (write_attempts(save, (struct job_request){.only_if_finished = true}, &ignored)) return true;
    if (save->is_checkpoint) remove_tree(save->commit.folder);
    return false;
}

static bool publish(struct save *save, struct error *error) {
    struct resume *resume = save->source->context->resume;
    if (!keep_parts(save, error) || !commit_seal(&save->commit, error)) return false;
    if (resume) {
        resume_remember(resume, save->token, commit_stamp(save->commit.staged));
        resume_sync(resume);
    }
    return commit_publish(&save->commit, error);
}

enum outcome {
    SAVED,
    NOT_SAVED,
    NOTHING_TO_CONTINUE,
    PARTS_DAMAGED /* the job succeeded, but some file of an earlier run is not as it was left */
};

static enum outcome write_and_publish(struct save *save, struct job_request request, bool continues,
                                      struct error *error) {
    if (!commit_begin(&save->commit, error)) return NOT_SAVED;
    if (!write_attempts(save, request, error)) {
        save->commit.keeps_attempts = save->source->context->resume != NULL;
        return NOT_SAVED;
    }
    if (publish(save, error)) return SAVED;
    return continues ? PARTS_DAMAGED : NOT_SAVED;
}

/* With `continues`, the token is an earlier run's. */
static enum outcome save_once(struct save save, const char *folder, struct job_request request,
                              bool continues, struct error *error) {
    builder_init(&save.parts, bytes_schema, NULL);
    enum outcome outcome = NOTHING_TO_CONTINUE;
    if (!commit_init(&save.commit, folder, save.token, save.format == SAVE_DATASET, error))
        outcome = NOT_SAVED;
    else if (continues && was_published(&save, save.source->context->resume))
        outcome = SAVED;
    else if (!continues || commit_can_continue(&save.commit))
        outcome = write_and_publish(&save, request, continues, error);
    commit_end(&save.commit);
    builder_fini(&save.parts);
    return outcome;
}

static bool save_to(struct save save, const char *folder, struct error *error) {
    if (save.source->error) return fail(error, "%s", save.source->error);
    struct resume *resume = save.source->context->resume;
    uint64_t key = resume ? key_of_folder(resume, folder) : 0;
    enum outcome outcome = NOTHING_TO_CONTINUE;
    if (resume && resume_recall(resume, key, &save.token))
        outcome = save_once(save, folder, (struct job_request){0}, true, error);
    if (outcome == SAVED || outcome == NOT_SAVED) return outcome == SAVED;
    save.token = unique_token();
    if (resume) resume_remember(resume, key, save.token);
    struct job_request request = {.untallied = outcome == PARTS_DAMAGED};
    return save_once(save, folder, request, false, error) == SAVED;
}

/* ---- The calls ---- */

bool save_text(rdd *source, const char *folder, const struct text_output *output,
               struct error *error) {
    char *suffix = xformat("%s%s", output->suffix ? output->suffix : "", output->gzip ? ".gz" : "");
    struct save save = {source, output->action, output->gzip ? SAVE_GZIP : SAVE_TEXT,
                        .header = output->header, .suffix = suffix};
    bool ok = save_to(save, folder, error);
    free(suffix);
    return ok;
}

static bool save_dataset(rdd *source, const char *folder, bool is_checkpoint, struct error *error) {
    return save_to((struct save){source, is_checkpoint ? "checkpoint" : "save", SAVE_DATASET,
                                 .suffix = DATASET_SUFFIX, .is_checkpoint = is_checkpoint},
                   folder, error);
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
    return save_dataset(source, folder, false, &error) ||
           context_fail(source->context, "%s", error.message);
}

/* A rerun must choose the same name. */
static char *name_checkpoint(const rdd *source, const char *above) {
    struct resume *resume = source->context->resume;
    uint64_t token = unique_token() << 32 | source->id;
    uint64_t key = resume ? resume_next_key(resume, ~source->lineage_hash) : 0;
    if (resume && !resume_recall(resume, key, &token)) resume_remember(resume, key, token);
    return xformat("%s/rdd-%u-%016llx", above, (uint32_t)token, (unsigned long long)mix64(token));
}

rdd *rdd_checkpoint(rdd *source, const char *folder) {
    if (source->error) return source;
    struct error error;
    char *above = absolute_path(folder, &error);
    if (!above) return handle_error(source->context, "checkpoint: %s", error.message);
    char *own = name_checkpoint(source, above);
    free(above);
    struct dataset dataset = {0};
    bool saved = save_dataset(source, own, true, &error);
    bool opened = saved && dataset_open(&dataset, own, source->schema, &error);
    /* An earlier run may have removed it, once a later checkpoint replaced it. The lineage then
     * stays until this run reaches that one. */
    bool ok = opened || (saved && source->context->resume);
    if (ok) {
        versions_checkpointed(source);
        handle_own_folder(source, own);
    }
    if (opened)
        handle_become_source(source, OP_LOAD, buffer_bytes(&dataset.parameters), SAME_RECORDS);
    buffer_fini(&dataset.parameters);
    free(own);
    return ok ? source : handle_error(source->context, "%s", error.message);
}
