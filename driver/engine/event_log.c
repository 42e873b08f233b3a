#include "driver/engine/event_log.h"

#include "runtime/base/alloc.h"
#include "runtime/base/clock.h"
#include "runtime/text/utf8.h"

#include <errno.h>
#include <jansson.h>
#include <rdd.h>
#include <unistd.h>

enum { LOG_VERSION = 1 };

struct event_log {
    FILE *file;
    const char *path;
    uint64_t began;
    bool unflushed;
    bool broken;
};

/* json_pack's "I" takes exactly this type. */
#define INTEGER(number) ((json_int_t)(number))

static double seconds(uint64_t nanoseconds) { return (double)nanoseconds / SECOND; }

static json_t *text(const char *bytes) {
    json_t *string = json_string(bytes);
    if (string) return string;
    struct buffer valid = {0};
    utf8_append(&valid, bytes, SIZE_MAX, CONTROLS_KEPT);
    string = json_stringn(valid.data, valid.size);
    buffer_fini(&valid);
    return string;
}

/* For json_pack's "o*", which leaves the field out if there is no text. */
static json_t *optional_text(const char *bytes) { return bytes && *bytes ? text(bytes) : NULL; }

/* ---- Each kind's fields ---- */

static json_t *executor_up(const struct note *note) {
    return json_pack("{sI sI so si sI sI}", "executor", INTEGER(note->peer.executor), "incarnation",
                     INTEGER(note->peer.incarnation), "host", text(note->hello->host), "pid",
                     note->hello->pid, "threads", INTEGER(note->hello->threads), "memory",
                     INTEGER(note->hello->memory));
}

static json_t *executor_lost(const struct note *note) {
    return json_pack("{sI sI so sI sI}", "executor", INTEGER(note->peer.executor), "incarnation",
                     INTEGER(note->peer.incarnation), "reason", text(note->text), "blocks",
                     INTEGER(note->held.blocks), "map_outputs", INTEGER(note->held.map_outputs));
}

static json_t *executor_died(const struct note *note) {
    return json_pack("{sI sI so sI}", "executor", INTEGER(note->peer.executor), "incarnation",
                     INTEGER(note->peer.incarnation), "reason", text(note->text), "task",
                     INTEGER(note->task));
}

static json_t *executor_retired(const struct note *note) {
    return json_pack("{sI so}", "executor", INTEGER(note->peer.executor), "reason",
                     text(note->text));
}

static json_t *warning(const struct note *note) {
    return json_pack("{sI so}", "executor", INTEGER(note->peer.executor), "message",
                     text(note->text));
}

#define OPERATOR_LABEL(constant, function, label) [constant] = (label),

static json_t *definition(const struct note *note) {
    static const char *const operators[OP_KINDS] = {OPERATORS(OPERATOR_LABEL)};
    const struct node *node = note->node;
    const rdd_code *code = node->functions[0].code;
    json_t *parents = json_array();
    for (uint32_t i = 0; i < node->parent_count; i++)
        json_array_append_new(parents, json_integer(node->parents[i].id));
    return json_pack("{sI sb so so so so ss so sI sb ss sI sb sb sb sb}", "rdd", INTEGER(node->id),
                     "returned", node->returned, "label", text(node->label), "name",
                     text(node->name), "site", text(node->site), "function",
                     text(code ? code->name : ""), "operator", operators[node->op], "parents",
                     parents, "partitions", INTEGER(node->partitions), "shuffle",
                     node->op == OP_SHUFFLE_WRITE, "level", rdd_level_name(node->level), "copies",
                     INTEGER(rdd_level_copies(node->level)), "memory", node->level & RDD_USE_MEMORY,
                     "disk", node->level & RDD_USE_DISK, "off_heap", node->level & RDD_USE_OFF_HEAP,
                     "serialized", node->level & (RDD_SERIALIZED | RDD_USE_OFF_HEAP));
}

static json_t *only_rdd(const struct note *note) {
    return json_pack("{sI}", "rdd", INTEGER(note->block.node));
}

static json_t *job_start(const struct note *note) {
    return json_pack("{sI so sI sI sb}", "job", INTEGER(note->job), "action", text(note->text),
                     "rdd", INTEGER(note->block.node), "partitions", INTEGER(note->count),
                     "internal", note->internal);
}

static json_t *job_end(const struct note *note) {
    return json_pack("{sI sb sf so*}", "job", INTEGER(note->job), "ok", note->ok, "seconds",
                     seconds(note->nanoseconds), "error", optional_text(note->text));
}

static json_t *stage_start(const struct note *note) {
    return json_pack("{sI sI sI sb sI sI}", "stage", INTEGER(note->stage), "job",
                     INTEGER(note->job), "rdd", INTEGER(note->node->id), "shuffle",
                     note->node->op == OP_SHUFFLE_WRITE, "tasks", INTEGER(note->count),
                     "partitions", INTEGER(note->node->partitions));
}

static json_t *stage_skipped(const struct note *note) {
    return json_pack("{sI sI sI}", "job", INTEGER(note->job), "rdd", INTEGER(note->block.node),
                     "partitions", INTEGER(note->count));
}

static json_t *stage_end(const struct note *note) {
    return json_pack("{sI sI sI sb sf sI}", "stage", INTEGER(note->stage), "job",
                     INTEGER(note->job), "rdd", INTEGER(note->block.node), "ok", note->ok,
                     "seconds", seconds(note->nanoseconds), "tasks", INTEGER(note->count));
}

static json_t *metrics_list(const struct node_metrics *metrics, uint32_t count) {
    static const char *const accesses[] = {[RDD_NOT_READ] = "none",
                                           [RDD_COMPUTED] = "computed",
                                           [RDD_FROM_MEMORY] = "memory",
                                           [RDD_FROM_DISK] = "disk",
                                           [RDD_FROM_PEER] = "peer"};
    json_t *list = json_array();
    for (const struct node_metrics *each = metrics; count; each++, count--)
        json_array_append_new(
            list, json_pack("{sI sI ss sb sf sI sI}", "rdd", INTEGER(each->block.node), "partition",
                            INTEGER(each->block.partition), "access", accesses[each->access],
                            "complete", each->complete, "seconds", seconds(each->nanoseconds),
                            "records", INTEGER(each->records), "bytes", INTEGER(each->bytes)));
    return list;
}

static json_t *task_end(const struct note *note) {
    return json_pack("{sI sI sI sI sI sI sI sI ss sf sf so so*}", "task", INTEGER(note->task),
                     "stage", INTEGER(note->stage), "job", INTEGER(note->job), "rdd",
                     INTEGER(note->block.node), "partition", INTEGER(note->block.partition),
                     "attempt", INTEGER(note->attempt.number), "executor",
                     INTEGER(note->peer.executor), "incarnation", INTEGER(note->peer.incarnation),
                     "outcome", note->attempt.outcome, "seconds", seconds(note->nanoseconds),
                     "queued", seconds(note->attempt.queued), "metrics",
                     metrics_list(note->attempt.metrics, note->attempt.metric_count), "error",
                     optional_text(note->text));
}

static json_t *block(const struct note *note) {
    return json_pack("{sI sI sI ss sI sI sI sI}", "rdd", INTEGER(note->block.node), "partition",
                     INTEGER(note->block.partition), "executor", INTEGER(note->copy.executor),
                     "change", note->text, "memory_bytes", INTEGER(note->copy.memory_bytes),
                     "off_heap_bytes", INTEGER(note->copy.off_heap_bytes), "disk_bytes",
                     INTEGER(note->copy.disk_bytes), "copies", INTEGER(note->count));
}

static json_t *shortfall(const struct note *note) {
    return json_pack("{sI sI sI sI}", "rdd", INTEGER(note->block.node), "partition",
                     INTEGER(note->block.partition), "copies", INTEGER(note->count), "wanted",
                     INTEGER(note->wanted));
}

static json_t *repair(const struct note *note) {
    return json_pack("{sI sI sI sI sb sf}", "rdd", INTEGER(note->block.node), "partition",
                     INTEGER(note->block.partition), "source", INTEGER(note->source), "executor",
                     INTEGER(note->peer.executor), "ok", note->ok, "seconds",
                     seconds(note->nanoseconds));
}

static json_t *mismatch(const struct note *note) {
    return json_pack("{sI sI sI}", "rdd", INTEGER(note->block.node), "partition",
                     INTEGER(note->block.partition), "executor", INTEGER(note->peer.executor));
}

static const struct {
    const char *name; /* NULL if it is not logged */
    json_t *(*fields)(const struct note *note);
} kinds[] = {
    [NOTE_EXECUTOR_UP] = {"executor_up", executor_up},
    [NOTE_EXECUTOR_LOST] = {"executor_lost", executor_lost},
    [NOTE_EXECUTOR_DIED] = {"executor_died", executor_died},
    [NOTE_EXECUTOR_RETIRED] = {"executor_retired", executor_retired},
    [NOTE_WARNING] = {"warning", warning},
    [NOTE_RDD] = {"rdd", definition},
    [NOTE_RDD_DROPPED] = {"rdd_dropped", only_rdd},
    [NOTE_RDD_RELEASED] = {"rdd_released", only_rdd},
    [NOTE_JOB_START] = {"job_start", job_start},
    [NOTE_JOB_END] = {"job_end", job_end},
    [NOTE_STAGE_START] = {"stage_start", stage_start},
    [NOTE_STAGE_SKIPPED] = {"stage_skipped", stage_skipped},
    [NOTE_STAGE_END] = {"stage_end", stage_end},
    [NOTE_TASK_END] = {"task_end", task_end},
    [NOTE_BLOCK] = {"block", block},
    [NOTE_SHORTFALL] = {"shortfall", shortfall},
    [NOTE_REPAIR] = {"repair", repair},
    [NOTE_MISMATCH] = {"digest_mismatch", mismatch},
};

/* ---- The file ---- */

static void add_line(struct event_log *log, const char *name, uint64_t now, json_t *fields) {
    json_t *event = json_pack("{ss sf}", "event", name, "time", seconds(now - log->began));
    json_object_update_new(event, fields);
    /* Whole, because Jansson writes to a stream a token at a time. */
    char *line = json_dumps(event, JSON_COMPACT | JSON_REAL_PRECISION(13));
    if (line && !log->broken) fprintf(log->file, "%s\n", line);
    log->unflushed = true;
    free(line);
    json_decref(event);
}

struct event_log *event_log_new(const struct launch *launch, uint64_t now, struct error *error) {
    const char *path = launch->settings.event_log;
    FILE *file = fopen(path, "we");
    if (!file) {
        error_set(error, "cannot write the event log %s: %s; change RDD_EVENT_LOG", path,
                  strerror(errno));
        return NULL;
    }
    struct event_log *log = xmalloc(sizeof *log);
    *log = (struct event_log){.file = file, .path = path, .began = now};
    add_line(log, "log_start", now,
             json_pack("{si ss so si sI sI ss}", "version", LOG_VERSION, "library", RDD_VERSION,
                       "program", text(program_invocation_name), "pid", getpid(), "unix_time",
                       INTEGER(time(NULL)), "executors", INTEGER(launch->executor_count),
                       "transport", launch->settings.transport == TRANSPORT_MPI ? "mpi" : "tcp"));
    return log;
}

void event_log_add(struct event_log *log, const struct note *note, uint64_t now) {
    if (log->broken || !kinds[note->kind].name) return;
    json_t *fields = kinds[note->kind].fields(note);
    if (note->kind == NOTE_TASK_END)
        json_object_set_new(fields, "start",
                            json_real(seconds(now - note->nanoseconds - log->began)));
    add_line(log, kinds[note->kind].name, now, fields);
}

bool event_log_flush(struct event_log *log, struct error *error) {
    if (!log->unflushed || log->broken) return true;
    log->unflushed = false;
    log->broken = fflush(log->file) != 0 || ferror(log->file);
    if (!log->broken) return true;
    return fail(error, "cannot write the event log %s: %s; it ends here", log->path,
                strerror(errno));
}

void event_log_free(struct event_log *log, uint64_t now) {
    add_line(log, "log_end", now, json_object());
    fclose(log->file);
    free(log);
}
