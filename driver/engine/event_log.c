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

static json_t *executor_up(const struct log_event *event) {
    return json_pack("{sI sI so si sI sI}", "executor", INTEGER(event->peer.executor),
                     "incarnation", INTEGER(event->peer.incarnation), "host",
                     text(event->hello->host), "pid", event->hello->pid, "threads",
                     INTEGER(event->hello->threads), "memory", INTEGER(event->hello->memory));
}

static json_t *executor_lost(const struct log_event *event) {
    return json_pack("{sI sI so sI sI}", "executor", INTEGER(event->peer.executor), "incarnation",
                     INTEGER(event->peer.incarnation), "reason", text(event->text), "blocks",
                     INTEGER(event->held.blocks), "map_outputs", INTEGER(event->held.map_outputs));
}

static json_t *executor_died(const struct log_event *event) {
    return json_pack("{sI sI so sI}", "executor", INTEGER(event->peer.executor), "incarnation",
                     INTEGER(event->peer.incarnation), "reason", text(event->text), "task",
                     INTEGER(event->task));
}

static json_t *executor_and_reason(const struct log_event *event) {
    return json_pack("{sI so*}", "executor", INTEGER(event->peer.executor), "reason",
                     optional_text(event->text));
}

static json_t *warning(const struct log_event *event) {
    return json_pack("{sI so}", "executor", INTEGER(event->peer.executor), "message",
                     text(event->text));
}

#define OPERATOR_LABEL(constant, function, label) [constant] = (label),

static json_t *definition(const struct log_event *event) {
    static const char *const operators[OP_KINDS] = {OPERATORS(OPERATOR_LABEL)};
    const struct node *node = event->node;
    const rdd_code *code = node->functions[0].code;
    json_t *parents = json_array();
    for (uint32_t i = 0; i < node->parent_count; i++)
        json_array_append_new(parents, json_integer(node->parents[i].id));
    return json_pack(
        "{sI sb so so so so ss so sI sb ss sI sb sb sb sb sb}", "rdd", INTEGER(node->id),
        "returned", node->returned, "label", text(node->label), "name", text(node->name), "site",
        text(node->site), "function", text(code ? code->name : ""), "operator", operators[node->op],
        "parents", parents, "partitions", INTEGER(node->partitions), "shuffle",
        node->op == OP_SHUFFLE_WRITE, "level", rdd_level_name(node->level), "copies",
        INTEGER(rdd_level_copies(node->level)), "memory", node->level & RDD_USE_MEMORY, "disk",
        node->level & RDD_USE_DISK, "off_heap", node->level & RDD_USE_OFF_HEAP, "serialized",
        node->level & (RDD_SERIALIZED | RDD_USE_OFF_HEAP), "persisted", node_is_persisted(node));
}

static json_t *only_rdd(const struct log_event *event) {
    return json_pack("{sI}", "rdd", INTEGER(event->block.node));
}

static json_t *job_start(const struct log_event *event) {
    return json_pack("{sI so sI sI sb}", "job", INTEGER(event->job), "action", text(event->text),
                     "rdd", INTEGER(event->block.node), "partitions", INTEGER(event->count),
                     "internal", event->internal);
}

static json_t *job_end(const struct log_event *event) {
    return json_pack("{sI sb sf so*}", "job", INTEGER(event->job), "ok", event->ok, "seconds",
                     seconds(event->nanoseconds), "error", optional_text(event->text));
}

static json_t *stage_start(const struct log_event *event) {
    return json_pack("{sI sI sI sb sI sI}", "stage", INTEGER(event->stage), "job",
                     INTEGER(event->job), "rdd", INTEGER(event->node->id), "shuffle",
                     event->node->op == OP_SHUFFLE_WRITE, "tasks", INTEGER(event->count),
                     "partitions", INTEGER(event->node->partitions));
}

static json_t *stage_skipped(const struct log_event *event) {
    return json_pack("{sI sI sI}", "job", INTEGER(event->job), "rdd", INTEGER(event->block.node),
                     "partitions", INTEGER(event->count));
}

static json_t *stage_end(const struct log_event *event) {
    return json_pack("{sI sI sI sb sf sI}", "stage", INTEGER(event->stage), "job",
                     INTEGER(event->job), "rdd", INTEGER(event->block.node), "ok", event->ok,
                     "seconds", seconds(event->nanoseconds), "tasks", INTEGER(event->count));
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

static json_t *task_end(const struct log_event *event) {
    return json_pack("{sI sI sI sI sI sI sI sI ss sf sf so so*}", "task", INTEGER(event->task),
                     "stage", INTEGER(event->stage), "job", INTEGER(event->job), "rdd",
                     INTEGER(event->block.node), "partition", INTEGER(event->block.partition),
                     "attempt", INTEGER(event->attempt.number), "executor",
                     INTEGER(event->peer.executor), "incarnation", INTEGER(event->peer.incarnation),
                     "outcome", event->attempt.outcome, "seconds", seconds(event->nanoseconds),
                     "queued", seconds(event->attempt.queued), "metrics",
                     metrics_list(event->attempt.metrics, event->attempt.metric_count), "error",
                     optional_text(event->text));
}

static json_t *running(const struct log_event *event) {
    json_t *tasks = json_array();
    for (uint32_t i = 0; i < event->running.listed; i++) {
        const struct running_attempt *each = &event->running.longest[i];
        json_array_append_new(
            tasks, json_pack("{sI sI sI sI sI sf}", "task", INTEGER(each->task), "stage",
                             INTEGER(each->stage), "rdd", INTEGER(each->block.node), "partition",
                             INTEGER(each->block.partition), "executor", INTEGER(each->executor),
                             "seconds", seconds(each->nanoseconds)));
    }
    return json_pack("{sI so}", "count", INTEGER(event->count), "tasks", tasks);
}

static json_t *block(const struct log_event *event) {
    return json_pack("{sI sI sI ss sI sI sI sI}", "rdd", INTEGER(event->block.node), "partition",
                     INTEGER(event->block.partition), "executor", INTEGER(event->copy.executor),
                     "change", event->text, "memory_bytes", INTEGER(event->copy.memory_bytes),
                     "off_heap_bytes", INTEGER(event->copy.off_heap_bytes), "disk_bytes",
                     INTEGER(event->copy.disk_bytes), "copies", INTEGER(event->count));
}

static json_t *auto_choice(const struct log_event *event) {
    static const struct {
        const char *form;
        const char *reason;
    } choices[] = {[AUTO_IN_PLACE] = {"in_place", "fits"},
                   [AUTO_COMPRESSED] = {"compressed", "makes_room"},
                   [AUTO_ON_DISK] = {"disk", "faster_than_computing"},
                   [AUTO_CHEAPER_TO_COMPUTE] = {"none", "cheaper_to_compute"},
                   [AUTO_NOT_READ_LATELY] = {"none", "not_read_lately"},
                   [AUTO_DISK_IS_FULL] = {"none", "disk_full"}};
    const struct block_report *report = event->report;
    return json_pack("{sI sI sI ss ss sf}", "rdd", INTEGER(report->block.node), "partition",
                     INTEGER(report->block.partition), "executor", INTEGER(event->peer.executor),
                     "form", choices[report->choice].form, "reason", choices[report->choice].reason,
                     "compute_seconds", seconds(report->compute_nanoseconds));
}

static json_t *shortfall(const struct log_event *event) {
    return json_pack("{sI sI sI sI}", "rdd", INTEGER(event->block.node), "partition",
                     INTEGER(event->block.partition), "copies", INTEGER(event->count), "wanted",
                     INTEGER(event->wanted));
}

static json_t *repair(const struct log_event *event) {
    return json_pack("{sI sI sI sI sb sf}", "rdd", INTEGER(event->block.node), "partition",
                     INTEGER(event->block.partition), "source", INTEGER(event->source), "executor",
                     INTEGER(event->peer.executor), "ok", event->ok, "seconds",
                     seconds(event->nanoseconds));
}

static json_t *mismatch(const struct log_event *event) {
    return json_pack("{sI sI sI}", "rdd", INTEGER(event->block.node), "partition",
                     INTEGER(event->block.partition), "executor", INTEGER(event->peer.executor));
}

static const struct {
    const char *name; /* NULL if it is not logged */
    json_t *(*fields)(const struct log_event *event);
} kinds[] = {
    [LOG_EXECUTOR_UP] = {"executor_up", executor_up},
    [LOG_EXECUTOR_LOST] = {"executor_lost", executor_lost},
    [LOG_EXECUTOR_DIED] = {"executor_died", executor_died},
    [LOG_EXECUTOR_RETIRED] = {"executor_retired", executor_and_reason},
    [LOG_EXECUTOR_SLOW] = {"executor_slow", executor_and_reason},
    [LOG_EXECUTOR_RECOVERED] = {"executor_recovered", executor_and_reason},
    [LOG_USER_WARNING] = {"warning", warning},
    [LOG_RDD] = {"rdd", definition},
    [LOG_RDD_DROPPED] = {"rdd_dropped", only_rdd},
    [LOG_RDD_RELEASED] = {"rdd_released", only_rdd},
    [LOG_JOB_START] = {"job_start", job_start},
    [LOG_JOB_END] = {"job_end", job_end},
    [LOG_STAGE_START] = {"stage_start", stage_start},
    [LOG_STAGE_SKIPPED] = {"stage_skipped", stage_skipped},
    [LOG_STAGE_END] = {"stage_end", stage_end},
    [LOG_TASK_END] = {"task_end", task_end},
    [LOG_RUNNING] = {"running", running},
    [LOG_BLOCK] = {"block", block},
    [LOG_AUTO_CHOICE] = {"auto_choice", auto_choice},
    [LOG_SHORTFALL] = {"shortfall", shortfall},
    [LOG_REPAIR] = {"repair", repair},
    [LOG_MISMATCH] = {"digest_mismatch", mismatch},
};

/* ---- The file ---- */

static void add_line(struct event_log *log, const char *name, uint64_t now, json_t *fields) {
    json_t *object = json_pack("{ss sf}", "event", name, "time", seconds(now - log->began));
    json_object_update_new(object, fields);
    /* The line is built in memory first, because Jansson writes to a stream a token at a time. */
    char *line = json_dumps(object, JSON_COMPACT | JSON_REAL_PRECISION(13));
    if (line && !log->broken) fprintf(log->file, "%s\n", line);
    log->unflushed = true;
    free(line);
    json_decref(object);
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
             json_pack("{si ss so so* si sI sI ss}", "version", LOG_VERSION, "library", RDD_VERSION,
                       "program", text(program_invocation_name), "name",
                       optional_text(launch->settings.name), "pid", getpid(), "unix_time",
                       INTEGER(time(NULL)), "executors", INTEGER(launch->executor_count),
                       "transport", launch->settings.transport == TRANSPORT_MPI ? "mpi" : "tcp"));
    return log;
}

void event_log_add(struct event_log *log, const struct log_event *event, uint64_t now) {
    if (log->broken || !kinds[event->kind].name) return;
    json_t *fields = kinds[event->kind].fields(event);
    if (event->kind == LOG_TASK_END)
        json_object_set_new(fields, "start",
                            json_real(seconds(now - event->nanoseconds - log->began)));
    add_line(log, kinds[event->kind].name, now, fields);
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
