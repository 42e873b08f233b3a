#include "driver/api/files_save.h"

#include "driver/api/sources.h"
#include "executor/operators/save.h"
#include "runtime/base/system.h"
#include "runtime/launch/scratch.h"
#include "storage/formats/listing.h"
#include "storage/formats/npy.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

static const struct schema bytes_schema = {RDD_TYPE(bytes), 1};

/* ---- An overwrite must not remove its own input ---- */

static bool is_within(const char *path, const char *real_target) {
    char *real = realpath(path, NULL);
    size_t length = strlen(real_target);
    bool within =
        real && strncmp(real, real_target, length) == 0 && (!real[length] || real[length] == '/');
    free(real);
    return within;
}

/* A file that `node` reads and that lies at or under the target, or NULL. */
static const char *input_within(const struct node *node, const char *real_target) {
    if (!node || node->op != OP_FILES) return NULL;
    struct scan_plan plan = scan_plan_decode(node->parameters);
    for (uint64_t i = 0; i < scan_plan_files(&plan)->count; i++) {
        const char *path = file_set_get(scan_plan_files(&plan), i).path;
        if (is_within(path, real_target)) return path;
    }
    return NULL;
}

struct lineage {
    ARRAY(const struct node *) nodes; /* retained */
};

static struct lineage lineage_of(const struct save *save) {
    rdd *source = save->source;
    struct lineage lineage = {0};
    struct map seen = {0};
    ARRAY(rdd *) pending = {0};
    array_each (input, &save->other_inputs) array_push(&pending, *input);
    pthread_mutex_lock(&source->context->lock);
    for (array_push(&pending, source); pending.count;) {
        rdd *handle = array_pop(&pending);
        if (map_put(&seen, handle->id, handle)) continue;
        array_push(&lineage.nodes, node_retain(handle->node));
        array_each (dependency, &handle->dependencies) array_push(&pending, *dependency);
    }
    pthread_mutex_unlock(&source->context->lock);
    array_fini(&pending);
    map_fini(&seen);
    return lineage;
}

static bool check_not_input(const struct save *save, struct error *error) {
    char *real_target = save->overwrites ? realpath(save->commit.target, NULL) : NULL;
    if (!real_target) return true;
    struct lineage lineage = lineage_of(save);
    bool ok = true;
    array_each (node, &lineage.nodes) {
        const char *input = ok ? input_within(*node, real_target) : NULL;
        if (input)
            ok = fail(error,
                      "cannot overwrite %s: the records to save are read from %s; save "
                      "under another name, and then rename that",
                      save->commit.target, input);
        node_release(*node);
    }
    array_fini(&lineage.nodes);
    free(real_target);
    return ok;
}

/* ---- The steps of a save ---- */

/* Releases `step`. */
static bool run_all_partitions(const struct save *save, rdd *step, struct job_request request,
                               struct builder *rows, struct error *error) {
    request.action = save->action;
    request.partition_count = step->partitions;
    bool ok = action_run(step, request, rows, error);
    handle_release(step);
    return ok;
}

static bool place_part(struct save *save, const struct saved_part *part, rdd_bytes folders,
                       struct error *error) {
    /* A partition has several files in one folder only if the file system ignores letter case. */
    char index[16] = "";
    if (folders.size) snprintf(index, sizeof index, "-%u", part->index);
    char *from = attempt_path(save->commit.attempts, part);
    char *name = xformat("%.*s" PART_NAME "%s%s%s", (int)folders.size, folders.data,
                         part->partition, index, file_format_of(save->plan.format)->suffix,
                         compression_format_of(save->plan.compression)->suffixes[0]);
    bool ok = commit_part(&save->commit, from, part->size, name, error);
    free(from);
    free(name);
    return ok;
}

static bool write_parts(struct save *save, struct job_request request, struct builder *reports,
                        struct error *error) {
    struct buffer parameters = {0};
    struct save_plan plan = save->plan;
    plan.target = save->commit.target;
    plan.attempts = save->commit.attempts;
    save_plan_encode(&plan, &parameters);
    struct rdd_spec spec = {.node = {.op = OP_SAVE,
                                     .schema = bytes_schema,
                                     .parameters = buffer_bytes(&parameters),
                                     .label = save->action}};
    bool ok =
        run_all_partitions(save, handle_new_child(save->source, spec), request, reports, error);
    buffer_fini(&parameters);
    return ok;
}

static bool take_parts(struct save *save, const rdd_batch *batch, struct error *error) {
    bool ok = save->plan.one_file || mkdir(save->commit.staged, 0777) == 0 ||
              commit_fail(&save->commit, error);
    for (uint32_t i = 0; ok && i < batch->count; i++) {
        struct reader from = {.rest = rdd_cell(batch->columns, i)};
        struct saved_part part;
        read_into(&from, &part, sizeof part);
        array_push(&save->parts, part);
        ok = save->plan.one_file || place_part(save, &part, from.rest, error);
    }
    return ok;
}

static bool finish_folder(struct save *save, rdd_bytes summary, struct error *error) {
    struct commit *commit = &save->commit;
    const char *summary_path =
        summary.size ? arena_format(&commit->arena, "%s/%s", commit->staged, save->summary_name)
                     : NULL;
    return (!summary_path || commit_write(commit, summary_path, summary, error)) &&
           commit_write(commit, arena_format(&commit->arena, "%s/_SUCCESS", commit->staged),
                        (rdd_bytes){0}, error);
}

static bool copy_parts(struct save *save, const struct file_list *parts, struct error *error) {
    enum { SMALLEST_SHARE = 4 * MIB };
    struct buffer packed = {0}, env = {0};
    uint64_t size = file_set_pack(parts->files.items, parts->files.count, &packed)->length;
    write_aligned(&env, rdd_text(save->commit.target));
    write_aligned(&env, rdd_text(save->commit.staged));
    write_aligned(&env, buffer_bytes(&packed));
    rdd_context *context = save->source->context;
    uint32_t partitions = (uint32_t)MIN(size / SMALLEST_SHARE + 1, context->capacity.threads);
    struct builder nothing;
    builder_init(&nothing, bytes_schema, NULL);
    bool ok = commit_write(&save->commit, save->commit.staged, (rdd_bytes){0}, error) &&
              run_all_partitions(save,
                                 make_stream(context, NULL, 0, save->action,
                                             rdd_with(join_parts_step, env.data, env.size),
                                             bytes_schema, partitions),
                                 (struct job_request){0}, &nothing, error);
    builder_fini(&nothing);
    buffer_fini(&packed);
    buffer_fini(&env);
    return ok;
}

/* The parts' sizes are known only once they are written, so a second job copies them into place. A
 * run of gzip members or zstd frames is itself a valid file. */
static bool finish_one_file(struct save *save, rdd_bytes header, struct error *error) {
    struct commit *commit = &save->commit;
    struct file_list parts = {0};
    const char *header_path = arena_format(&commit->arena, "%s/header", commit->attempts);
    bool ok = !header.size || (commit_write(commit, header_path, header, error) &&
                               list_one_file(header_path, &parts, error));
    array_each (part, &save->parts) {
        char *path = attempt_path(commit->attempts, part);
        ok = ok && list_one_file(path, &parts, error) &&
             (array_last(&parts.files).size == part->size ||
              fail(error, "cannot save to %s: part %u is not as it was written", commit->target,
                   part->partition));
        free(path);
    }
    if (ok && parts.files.count == 1)
        ok = rename(parts.files.items->path, commit->staged) == 0 || commit_fail(commit, error);
    else if (ok)
        ok = copy_parts(save, &parts, error);
    file_list_fini(&parts);
    return ok;
}

static bool publish(struct save *save, const rdd_batch *reports, struct error *error) {
    struct resume *resume = save->source->context->resume;
    struct buffer summary = {0};
    bool ok = take_parts(save, reports, error) &&
              (!save->summarise || save->summarise(save, &summary, error)) &&
              (save->plan.one_file ? finish_one_file : finish_folder)(save, buffer_bytes(&summary),
                                                                      error);
    buffer_fini(&summary);
    array_fini(&save->parts);
    if (ok && resume) {
        resume_remember(resume, save->token, commit_stamp(&save->commit, save->commit.staged));
        resume_sync(resume);
    }
    return ok && commit_publish(&save->commit, error);
}

/* ---- Resuming ----
 *
 * The journal has the token of each save's own folder, so the job that writes the parts has the
 * same fingerprint in a rerun, and its finished tasks still have their files. Just before the
 * result is published, the journal also gets its stamp. */

/* The job is still submitted, to confirm that its input is the same and to count its accumulators.
 * A checkpoint may have been removed since, once a later one replaced it. */
static bool was_published(struct save *save, struct builder *reports) {
    uint64_t stamp;
    struct error ignored;
    if (!resume_recall(save->source->context->resume, save->token, &stamp) ||
        (!save->is_checkpoint && stamp != commit_stamp(&save->commit, save->commit.target)))
        return false;
    if (write_parts(save, (struct job_request){.only_if_finished = true}, reports, &ignored))
        return true;
    if (save->is_checkpoint) remove_tree(save->commit.target);
    return false;
}

enum outcome {
    SAVED,
    NOT_SAVED,
    NOTHING_TO_CONTINUE,
    PARTS_DAMAGED /* the job succeeded, but some file of an earlier run is not as it was left */
};

static enum outcome write_and_publish(struct save *save, struct job_request request, bool continues,
                                      struct builder *reports, struct error *error) {
    if (!check_not_input(save, error) || !commit_begin(&save->commit, error)) return NOT_SAVED;
    if (!write_parts(save, request, reports, error)) {
        save->commit.keeps_attempts = save->source->context->resume != NULL;
        return NOT_SAVED;
    }
    if (publish(save, builder_batch(reports), error)) return SAVED;
    return continues ? PARTS_DAMAGED : NOT_SAVED;
}

/* With `continues`, the token is an earlier run's. */
static enum outcome save_once(struct save *save, struct job_request request, bool continues,
                              struct error *error) {
    struct builder reports;
    builder_init(&reports, bytes_schema, NULL);
    save->commit = (struct commit){.durable = file_format_of(save->plan.format)->durable,
                                   .overwrites = save->overwrites,
                                   .one_file = save->plan.one_file};
    enum outcome outcome = NOTHING_TO_CONTINUE;
    if (!commit_init(&save->commit, save->plan.target, save->token, error))
        outcome = NOT_SAVED;
    else if (continues && (save->commit.published = was_published(save, &reports)))
        outcome = SAVED;
    else if (!continues || commit_can_continue(&save->commit))
        outcome = write_and_publish(save, request, continues, &reports, error);
    commit_end(&save->commit, error);
    builder_fini(&reports);
    return outcome;
}

bool save_run(struct save *save, struct error *error) {
    if (save->source->error) return fail(error, "%s", save->source->error);
    struct resume *resume = save->source->context->resume;
    const char *target = save->plan.target;
    uint64_t key = resume ? resume_next_key(resume, XXH3_64bits(target, strlen(target))) : 0;
    enum outcome outcome = NOTHING_TO_CONTINUE;
    if (resume && resume_recall(resume, key, &save->token))
        outcome = save_once(save, (struct job_request){0}, true, error);
    if (outcome == SAVED || outcome == NOT_SAVED) return outcome == SAVED;
    save->token = unique_token();
    if (resume) resume_remember(resume, key, save->token);
    struct job_request request = {.skips_accumulators = outcome == PARTS_DAMAGED};
    if (save_once(save, request, false, error) != SAVED) return false;
    error->message[0] = 0; /* of an attempt to continue */
    return true;
}

/* ---- The public calls ---- */

/* Each part has checked its own records, and its summary is their size plus one. */
static bool summarise_binary(const struct save *save, struct buffer *to, struct error *error) {
    uint64_t rows = 0, size = 0;
    array_each (part, &save->parts) {
        if (!part->records) continue;
        if (rows && part->summary - 1 != size)
            return fail(error,
                        "cannot save to %s: its records differ in size: %" PRIu64 " and %" PRIu64
                        " bytes",
                        save->commit.target, size, part->summary - 1);
        rows += part->records;
        size = part->summary - 1;
    }
    return save->plan.format != FORMAT_NPY ||
           npy_write_header(save->source->schema, rows, size, to, error);
}

static bool plan_save(struct save *save, unsigned flags, struct error *error) {
    struct save_plan *plan = &save->plan;
    unsigned format = flags & (RDD_SAVE_BINARY | RDD_SAVE_NPY);
    unsigned compression = flags & (RDD_SAVE_GZIP | RDD_SAVE_ZSTD);
    if (format & (format - 1) || compression & (compression - 1) || flags >= 2 * RDD_SAVE_OVERWRITE)
        return fail(error, "save_as: the flags may name one format and one compression");
    plan->format = format == RDD_SAVE_NPY ? FORMAT_NPY : format ? FORMAT_RECORDS : FORMAT_LINES;
    plan->one_file = flags & (RDD_SAVE_ONE_FILE | RDD_SAVE_NPY);
    plan->compression = compression == RDD_SAVE_GZIP ? COMPRESSION_GZIP
                        : compression                ? COMPRESSION_ZSTD
                        : plan->one_file             ? compression_by_suffix(plan->target)
                                                     : COMPRESSION_NONE;
    save->overwrites = flags & RDD_SAVE_OVERWRITE;
    save->summarise = format ? summarise_binary : NULL;
    if (format != RDD_SAVE_NPY || save->source->error) return true;
    if (plan->compression) return fail(error, "save_as: a .npy file cannot be compressed");
    /* Records that NumPy has no type for are refused before any work is done. */
    struct buffer header = {0};
    bool ok = npy_write_header(save->source->schema, 0, 0, &header, error);
    buffer_fini(&header);
    return ok;
}

static bool save_records(rdd *source, const char *path, unsigned flags, const char *action) {
    struct save save = {.source = source, .action = action, .plan.target = path ? path : ""};
    struct error error;
    return (plan_save(&save, flags, &error) && save_run(&save, &error)) ||
           context_fail(source->context, "%s", error.message);
}

bool rdd_save_as(rdd *source, const char *path, unsigned flags) {
    return save_records(source, path, flags, "save_as");
}

bool rdd_save_text(rdd *source, const char *folder) {
    return save_records(source, folder, RDD_SAVE_TEXT, "save_text");
}

bool rdd_save_text_gzip(rdd *source, const char *folder) {
    return save_records(source, folder, RDD_SAVE_GZIP, "save_text");
}
