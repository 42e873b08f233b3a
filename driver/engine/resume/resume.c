#include "driver/engine/resume/resume.h"

#include "driver/engine/resume/hashes.h"
#include "driver/engine/resume/identity.h"
#include "driver/engine/resume/outputs.h"
#include "runtime/base/clock.h"
#include "runtime/base/random.h"
#include "runtime/text/plural.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

/* Results up to this size always go in the journal; larger ones only if the job has time to spare.
 */
#define SMALL_RESULT (4 * KIB)
/* Slurm waits 30 seconds by default between SIGTERM and SIGKILL. */
#define TIME_TO_END (20 * SECOND)

struct resume {
    char *folder;
    uint64_t job;
    struct journal *journal;
    const struct earlier_runs *earlier;
    struct resume_links links;
    struct globals_hash globals;

    pthread_mutex_t lock; /* guards the fields below */
    struct outputs outputs;
    struct map occurrences; /* by fingerprint, how many keys it has given */
    struct node_ids running;
    uint64_t started;
    uint64_t large_result_bytes;
    size_t reused_jobs;
    size_t reused_tasks; /* of jobs that were not finished */
    bool has_reported;
    bool has_warned;
    bool last_job_failed;
    struct error divergence; /* set once this run contradicts an earlier one */
    uint64_t deadline;       /* after SIGTERM; otherwise 0 */
};

static atomic_bool terminated;
static pid_t driver_pid;

__attribute__((format(printf, 2, 3))) static void say(const struct resume *resume,
                                                      const char *format, ...) {
    struct error line;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&line, format, arguments);
    va_end(arguments);
    char *text = xformat("rdd: %s\n", line.message);
    if (resume->links.console)
        console_print(resume->links.console, STDERR_FILENO, rdd_text(text));
    else
        fputs(text, stderr);
    free(text);
}

/* Comes at the first job that needs work, since by then the program has passed all that it had
 * finished. */
static void report_reuse(struct resume *resume) {
    const struct earlier_runs *earlier = resume->earlier;
    if (resume->has_reported || !earlier->valid_bytes) return;
    resume->has_reported = true;
    size_t partitions = resume->outputs.reusable;
    bool has_unused = earlier->job_count > resume->reused_jobs + (resume->reused_tasks > 0) ||
                      (earlier->saved.count && !partitions);
    struct error cause = {0};
    if (has_unused && error_is_set(&resume->globals.differing))
        error_set(&cause,
                  "; the rest is computed again, because of other values in %s; if no function "
                  "reads such a variable, mark it RDD_PER_PROCESS",
                  resume->globals.differing.message);
    say(resume,
        "resuming from %s: reused %zu finished job%s, %zu more task%s and %zu saved partition%s%s",
        resume->folder, resume->reused_jobs, plural(resume->reused_jobs), resume->reused_tasks,
        plural(resume->reused_tasks), partitions, plural(partitions), cause.message);
}

/* ---- Start and end ---- */

static void end_by_termination(void) {
    signal(SIGTERM, SIG_DFL);
    kill(getpid(), SIGTERM);
}

static void on_termination(int number) {
    (void)number;
    if (getpid() != driver_pid) end_by_termination();
    terminated = true;
}

/* A program that handles or ignores SIGTERM keeps its own way. */
static bool replace_termination_handler(void (*old)(int), void (*handler)(int)) {
    struct sigaction present;
    return sigaction(SIGTERM, NULL, &present) == 0 && present.sa_handler == old &&
           sigaction(SIGTERM, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART},
                     NULL) == 0;
}

bool resume_open(const struct settings *settings, struct resume **opened, struct error *error) {
    if (!settings->resume[0]) return true;
    struct resume resume = {.job = job_identity(settings), .lock = PTHREAD_MUTEX_INITIALIZER};
    struct journal_opening opening;
    resume.journal = journal_open(settings->resume, resume.job, &opening);
    if (opening.status == JOURNAL_IN_USE)
        return fail(error,
                    "another run is using RDD_RESUME=%s; wait for it, or give this one a "
                    "folder of its own",
                    settings->resume);
    if (opening.status == JOURNAL_UNUSABLE)
        say(&resume, "warning: cannot use RDD_RESUME=%s: %s; the job runs, but cannot be resumed",
            settings->resume, opening.error.message);
    if (!resume.journal) return true;
    resume.folder = xstrdup(settings->resume);
    resume.earlier = journal_earlier(resume.journal);
    if (opening.has_other_state && !resume.earlier->valid_bytes)
        say(&resume,
            "the state in %s is from another build, other arguments or another directory; "
            "it is set aside, and the job starts afresh",
            resume.folder);
    *opened = xmemdup(&resume, sizeof resume);
    return true;
}

struct capacity resume_capacity(const struct resume *resume) { return resume->earlier->capacity; }

void resume_begin(struct resume *resume, struct resume_links links) {
    struct capacity capacity = core_capacity(links.core);
    resume->links = links;
    resume->started = clock_now();
    resume->outputs = (struct outputs){resume->journal, links.transport, resume->job,
                                       links.executors, .threads = capacity.threads};
    rdd_bytes header[] = {{(const char *)&capacity.threads, sizeof capacity.threads},
                          {(const char *)&capacity.memory, sizeof capacity.memory},
                          {(const char *)&capacity.working_memory, sizeof capacity.working_memory}};
    if (!resume->earlier->valid_bytes)
        journal_append(resume->journal, STATE_HEADER, resume->job, STATE_VERSION, header,
                       COUNT_OF(header));
    driver_pid = getpid();
    replace_termination_handler(SIG_DFL, on_termination);
}

static void warn_of_failure(struct resume *resume) {
    int failure =
        resume->outputs.failure ? resume->outputs.failure : journal_failure(resume->journal);
    if (!failure || resume->has_warned) return;
    resume->has_warned = true;
    say(resume,
        "warning: cannot write to RDD_RESUME=%s: %s; the job goes on, but a rerun would "
        "repeat more of it",
        resume->folder, strerror(failure));
}

void resume_close(struct resume *resume, bool succeeded) {
    if (!resume) return;
    resume->links.console = NULL;
    report_reuse(resume);
    warn_of_failure(resume);
    /* A program that cancels its work on a signal, and handles the error, has not finished. */
    succeeded &= !resume->last_job_failed;
    journal_close(resume->journal, succeeded ? JOURNAL_REMOVE : JOURNAL_KEEP);
    replace_termination_handler(on_termination, SIG_DFL);
    if (atomic_exchange(&terminated, false) && !succeeded) end_by_termination();
    outputs_fini(&resume->outputs);
    globals_hash_fini(&resume->globals);
    map_each (entry, &resume->occurrences) free(entry->value);
    map_fini(&resume->occurrences);
    array_fini(&resume->running.list);
    free(resume->folder);
    free(resume);
}

bool resume_tick(struct resume *resume) {
    pthread_mutex_lock(&resume->lock);
    warn_of_failure(resume);
    if (terminated && !resume->deadline) {
        resume->deadline = clock_now() + TIME_TO_END;
        outputs_save_latest(&resume->outputs, resume->links.core);
    }
    if (resume->deadline && (!resume->outputs.order_count || clock_now() >= resume->deadline)) {
        journal_sync(resume->journal);
        say(resume, "stopped by SIGTERM; run the same command to continue from %s", resume->folder);
        end_by_termination();
    }
    pthread_mutex_unlock(&resume->lock);
    return !terminated;
}

/* ---- Keys and choices ---- */

uint64_t resume_hash_globals(struct resume *resume, struct globals *globals, uint32_t version) {
    pthread_mutex_lock(&resume->lock);
    uint64_t hash = globals_hash_update(&resume->globals, globals, version, resume->journal);
    pthread_mutex_unlock(&resume->lock);
    return hash;
}

uint64_t resume_next_key(struct resume *resume, uint64_t fingerprint) {
    pthread_mutex_lock(&resume->lock);
    uint64_t *count = map_get(&resume->occurrences, fingerprint);
    if (!count) map_put(&resume->occurrences, fingerprint, count = xcalloc(1, sizeof *count));
    uint64_t key = random_stream(fingerprint, (*count)++) | 1; /* 0 stands for no key */
    pthread_mutex_unlock(&resume->lock);
    return key;
}

struct node_resume resume_track(struct resume *resume, const struct node *node, uint64_t key,
                                bool is_new) {
    pthread_mutex_lock(&resume->lock);
    struct node_resume state = outputs_track(&resume->outputs, node, key, is_new);
    pthread_mutex_unlock(&resume->lock);
    return state;
}

bool resume_recall(const struct resume *resume, uint64_t key, uint64_t *choice) {
    const struct state_record *record = map_get(&resume->earlier->choices, key);
    if (record) memcpy(choice, state_payload(record).data, sizeof *choice);
    return record != NULL;
}

bool resume_was_chosen(const struct resume *resume, uint64_t choice) {
    return map_get(&resume->earlier->values, choice) != NULL;
}

void resume_remember(struct resume *resume, uint64_t key, uint64_t choice) {
    journal_append(resume->journal, STATE_CHOICE, key, 0,
                   &(rdd_bytes){(const char *)&choice, sizeof choice}, 1);
}

void resume_sync(struct resume *resume) { journal_sync(resume->journal); }

/* ---- Jobs ---- */

/* Returns how many tasks have a result. The latest record of each is the valid one. */
static uint32_t add_earlier_results(const struct resume *resume, struct submission *submission) {
    const struct job_request *request = &submission->request;
    struct record_list records = earlier_records(resume->earlier, request->key);
    uint32_t count = 0;
    for (size_t i = records.list.count; i-- > 0;) {
        const struct state_record *record = records.list.items[i];
        if (record->kind != STATE_RESULT || record->index >= request->partition_count) continue;
        if (!submission->earlier_results)
            submission->earlier_results =
                xcalloc(request->partition_count, sizeof *submission->earlier_results);
        struct earlier_result *result = &submission->earlier_results[record->index];
        if (result->exists) continue;
        *result = (struct earlier_result){true, record_rows(record), record_updates(record)};
        count++;
    }
    return count;
}

bool resume_job_begins(struct resume *resume, struct submission *submission) {
    pthread_mutex_lock(&resume->lock);
    uint32_t reused = add_earlier_results(resume, submission);
    bool finished = reused == submission->request.partition_count;
    resume->reused_jobs += finished && reused;
    resume->reused_tasks += finished ? 0 : reused;
    if (!finished) report_reuse(resume);
    bool may_run =
        !error_is_set(&resume->divergence) && (finished || !submission->request.only_if_finished);
    if (may_run) {
        submission->earlier_updates = resume->outputs.earlier_updates;
        resume->outputs.earlier_updates = (struct buffer){0};
    }
    if (!resume->running.list.count) resume->outputs.attributed_until = clock_now();
    array_push(&resume->running.list, submission->request.node);
    resume->outputs.sweep_due |= resume->outputs.with_files.list.count > 1 && !finished;
    if (!finished) outputs_sweep(&resume->outputs, resume->links.core, &resume->running);
    pthread_mutex_unlock(&resume->lock);
    return may_run;
}

void resume_task_finished(struct resume *resume, const struct task_result *result) {
    pthread_mutex_lock(&resume->lock);
    uint64_t now = resume->outputs.attributed_until = clock_now();
    bool is_small = result->rows.size <= SMALL_RESULT;
    if (is_small ||
        outputs_is_worth_writing(&resume->outputs, resume->large_result_bytes + result->rows.size,
                                 now - resume->started)) {
        resume->large_result_bytes += is_small ? 0 : result->rows.size;
        uint64_t update_bytes = result->updates.size;
        rdd_bytes parts[] = {
            {(const char *)&update_bytes, sizeof update_bytes}, result->updates, result->rows};
        journal_append(resume->journal, STATE_RESULT, result->submission->request.key,
                       result->index, parts, COUNT_OF(parts));
    }
    pthread_mutex_unlock(&resume->lock);
}

bool resume_job_ended(struct resume *resume, struct submission *submission) {
    pthread_mutex_lock(&resume->lock);
    size_t at = 0;
    while (resume->running.list.items[at] != submission->request.node) at++;
    array_swap_remove(&resume->running.list, at);
    if (error_is_set(&resume->divergence)) {
        submission->succeeded = false;
        error_set(submission->error, "%s failed: %s", submission->request.action,
                  resume->divergence.message);
    }
    resume->last_job_failed = !submission->succeeded;
    pthread_mutex_unlock(&resume->lock);
    free(submission->earlier_results);
    buffer_fini(&submission->earlier_updates);
    /* The signal may have ended the executors too, and the program would clean up after that. */
    return submission->succeeded || !terminated;
}

/* ---- Events ---- */

/* State that was made from the first records must never meet the second ones. */
static void handle_difference(struct resume *resume, enum block_verdict verdict,
                              struct block_id block) {
    const struct node *node = core_node(resume->links.core, block.node);
    struct error what;
    error_set(&what, "partition %u of %s", block.partition,
              node ? node_describe(node).text : "an RDD");
    if (verdict == BLOCK_DIFFERS_FROM_EARLIER_RUN)
        error_set(
            &resume->divergence,
            "%s came out otherwise than before the job was interrupted, so the state in %s is "
            "discarded; run the command again to start afresh. To be resumed, make its "
            "functions deterministic (rdd_random is), or checkpoint it",
            what.message, resume->folder);
    else if (!resume->outputs.closed)
        say(resume,
            "warning: %s came out differently the second time, so this run cannot be resumed",
            what.message);
    resume->outputs.closed = true;
    journal_abandon(resume->journal);
}

bool resume_receive(struct resume *resume, struct peer from, struct message *message) {
    if (message->kind != MSG_BLOCK && message->kind != MSG_OUTPUT_SAVED) return true;
    const struct core *core = resume->links.core;
    enum block_verdict verdict = BLOCK_AS_BEFORE;
    pthread_mutex_lock(&resume->lock);
    if (message->kind == MSG_BLOCK)
        verdict = outputs_block_reported(&resume->outputs, core, from, message);
    else
        outputs_write_ended(&resume->outputs, core, from, &message->output_saved);
    if (verdict != BLOCK_AS_BEFORE) handle_difference(resume, verdict, message->block.block);
    outputs_sweep(&resume->outputs, core, &resume->running);
    pthread_mutex_unlock(&resume->lock);
    return verdict != BLOCK_DIFFERS_FROM_EARLIER_RUN;
}

/* After a failure the program is likely to give up, and the next run needs what it releases. */
void resume_node_released(struct resume *resume, uint32_t node) {
    pthread_mutex_lock(&resume->lock);
    outputs_release(&resume->outputs, node, !resume->last_job_failed);
    pthread_mutex_unlock(&resume->lock);
}

void resume_peer_lost(struct resume *resume, struct peer peer) {
    pthread_mutex_lock(&resume->lock);
    outputs_peer_lost(&resume->outputs, peer);
    pthread_mutex_unlock(&resume->lock);
}
