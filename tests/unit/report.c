/* The report's rules, each on a log written to show it. */
#include "driver/report/report.h"
#include "runtime/base/buffer.h"
#include "runtime/base/random.h"
#include "support/job.h"

static struct buffer log_text;

static void free_log(void) { buffer_fini(&log_text); }

/* Takes the fields of one event, with ` for each quotation mark. */
__attribute__((format(printf, 1, 2))) static void put(const char *format, ...) {
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    for (char *quote = line; (quote = strchr(quote, '`'));) *quote = '"';
    buffer_printf(&log_text, "{\"event\":%s}\n", line);
}

static void start_log(void) {
    put("`log_start`,`version`:1,`program`:`/bin/job`");
    for (int executor = 1; executor <= 2; executor++)
        put("`executor_up`,`executor`:%d,`host`:`h`,`threads`:2,`memory`:104857600", executor);
}

TestSuite(report_rules, .init = start_log, .fini = free_log);

static const char *render_first(size_t size, void (*write)(FILE *, const struct history *)) {
    FILE *log = fmemopen(log_text.data, size, "r");
    struct history history = {0};
    struct error error = {0};
    char *text;
    FILE *stream = open_memstream(&text, &size);
    if (history_read(&history, log, &error))
        write(stream, &history);
    else
        fputs(error.message, stream);
    fclose(stream);
    fclose(log);
    history_fini(&history);
    const char *kept = test_format("%s", text);
    free(text);
    return kept;
}

static const char *summary(void) { return render_first(log_text.size, report_write_summary); }
static const char *page(void) { return render_first(log_text.size, report_write_page); }

/* An RDD of four partitions, made on the line of its number. */
static void define(int rdd, int parent, const char *level) {
    put("`rdd`,`rdd`:%d,`label`:`map`,`returned`:true,`site`:`src/"
        "job.c:%d`,`parents`:[%d],`partitions`:4,"
        "`level`:`%s`,`copies`:%d",
        rdd, rdd, parent, level, strstr(level, "_2") ? 2 : 1);
}

static void store(int rdd, int partition, int executor, const char *change, int bytes) {
    put("`block`,`rdd`:%d,`partition`:%d,`executor`:%d,`change`:`%s`,`memory_bytes`:%d", rdd,
        partition, executor, change, bytes);
}

/* A task that gets its partition of RDDs `first` to `last`; each takes 1 s and holds 40 MiB. */
static void run_task(int partition, int first, int last, const char *access) {
    const char *metrics = "";
    for (int rdd = first; rdd <= last; rdd++)
        metrics = test_format("%s,{`rdd`:%d,`partition`:%d,`access`:`%s`,`complete`:true,"
                              "`seconds`:%d,`bytes`:41943040}",
                              metrics, rdd, partition, access, rdd - first + 1);
    put("`task_end`,`executor`:1,`partition`:%d,`outcome`:`ok`,`seconds`:%d,`metrics`:[%s]",
        partition, last - first + 1, metrics + 1);
}

static void run_pass(int first, int last, const char *access) {
    for (int partition = 0; partition < 4; partition++) run_task(partition, first, last, access);
}

Test(report_rules, only_the_end_of_a_recomputed_chain_is_worth_persisting) {
    define(1, 0, "NONE");
    define(2, 1, "NONE");
    put("`rdd`,`rdd`:3,`label`:`made by the "
        "library`,`site`:`job.c:2`,`parents`:[2],`partitions`:4");
    run_pass(1, 3, "computed");
    assert_contains(summary(), "Nothing to change");
    run_pass(1, 3, "computed");
    run_pass(1, 3, "computed");
    assert_contains(summary(), "Persist: map [RDD 2, job.c:2] was computed 3 times but not "
                               "persisted. Persisting it at MEMORY_AND_DISK would save up to 16.0 "
                               "s of task time, and needs 160 MiB");
    cr_assert_eq(count_occurrences(summary(), "Persist:"), 1);
}

Test(report_rules, recomputing_after_a_loss_is_not_waste) {
    define(1, 0, "NONE");
    define(2, 1, "MEMORY_ONLY");
    for (int executor = 1; executor <= 2; executor++) {
        for (int partition = 0; partition < 4; partition++)
            store(2, partition, executor, "computed", 1024);
        run_pass(1, 2, "computed");
        if (executor == 1) put("`executor_lost`,`executor`:1,`reason`:`gone`,`blocks`:4");
    }
    put("`log_end`,`time`:8");
    assert_contains(summary(), "Nothing to change");
    assert_contains(summary(), "Executor 1 was lost with 4 blocks: gone");
    assert_contains(summary(), "4/4 (100%)  4.00 KiB");
    cr_assert_eq(count_occurrences(page(), "<rect class=recomputed"), 4);
}

Test(report_rules, an_unread_cache_is_named_once_it_can_no_longer_be_read) {
    for (int rdd = 1; rdd <= 2; rdd++) {
        define(rdd, 0, "MEMORY_ONLY");
        store(rdd, 0, 1, "computed", 2048);
        run_task(0, rdd, rdd, "computed");
    }
    run_task(0, 2, 2, "peer");
    assert_lacks(summary(), "Do not persist");
    put("`rdd_dropped`,`rdd`:1");
    define(1, 0, "NONE");
    put("`rdd_released`,`rdd`:2");
    assert_contains(summary(), "map [RDD 1, job.c:1] was persisted at MEMORY_ONLY but never read "
                               "again. Leaving it unpersisted frees 2.00 KiB");
    cr_assert_eq(count_occurrences(summary(), "Do not persist"), 1);
}

Test(report_rules, an_eviction_matters_only_if_the_block_is_wanted_again) {
    define(1, 0, "MEMORY_ONLY");
    for (int partition = 0; partition < 4; partition++) store(1, partition, 1, "computed", 1024);
    run_pass(1, 1, "computed");
    store(1, 3, 1, "evicted", 0);
    assert_lacks(summary(), "Make room");
    store(1, 3, 2, "computed", 1024);
    run_task(3, 1, 1, "computed");
    assert_contains(summary(), "recomputing 1 partition took 1.00 s of task time. It needs 160 MiB "
                               "and the executors have 200 MiB. It would fit at MEMORY_AND_DISK, "
                               "or as it is with RDD_MEMORY=115M.");
}

Test(report_rules, a_missing_copy_is_named_until_it_is_restored) {
    define(1, 0, "MEMORY_ONLY_2");
    store(1, 0, 1, "computed", 1024);
    store(1, 0, 2, "copied", 1024);
    put("`executor_lost`,`executor`:2");
    assert_contains(summary(), "fewer than the 2 copies that MEMORY_ONLY_2 asks for in 1 of 4");
    store(1, 0, 2, "copied", 1024);
    assert_lacks(summary(), "Too few copies");
}

static void run_stage(int stage, double last_seconds) {
    put("`stage_start`,`stage`:%d,`rdd`:2,`tasks`:4", stage);
    for (int partition = 0; partition < 4; partition++) {
        double seconds = partition == 3 ? last_seconds : 1;
        put("`task_end`,`stage`:%d,`executor`:1,`partition`:%d,`outcome`:`ok`,`seconds`:%f,"
            "`metrics`:[{`rdd`:2,`access`:`computed`,`seconds`:%f},"
            "{`rdd`:1,`access`:`computed`,`seconds`:%f,`records`:%.0f}]",
            stage, partition, seconds, seconds, seconds - 0.1, seconds * 1000);
    }
}

Test(report_rules, a_slow_partition_is_traced_to_the_step_that_took_the_time) {
    define(1, 0, "NONE");
    define(2, 1, "NONE");
    run_stage(1, 3);
    assert_lacks(summary(), "Rebalance");
    run_stage(2, 6);
    run_stage(3, 9);
    assert_contains(summary(), "Partition 3 of map [RDD 1, job.c:1] took 9.00 s in stage 3, where "
                               "the median took 1.00 s. It has 9,000 records against 1,000");
    assert_contains(summary(), "That line has 1 more case like this.");
}

Test(report_rules, a_query_on_a_cached_table_is_told_from_the_table) {
    put("`rdd`,`rdd`:1,`name`:`sales`,`level`:`MEMORY_AND_DISK`");
    put("`rdd`,`rdd`:2,`label`:`group_by`,`parents`:[1]");
    put("`stage_start`,`stage`:1,`rdd`:2");
    assert_contains(summary(), "group_by on sales [RDD 2]");
}

Test(report_rules, a_task_is_shown_as_running_until_it_ends) {
    define(1, 0, "NONE");
    put("`running`,`time`:70,`tasks`:[{`task`:5,`stage`:3,`rdd`:1,`partition`:2,`executor`:1,"
        "`seconds`:61},{`task`:6,`stage`:3,`rdd`:1,`partition`:0,`executor`:2,`seconds`:9}]");
    put("`task_end`,`time`:71,`task`:6,`executor`:2,`outcome`:`ok`");
    assert_contains(summary(), "3          2  map [RDD 1, job.c:1]         1  62.0 s\n\n");
    cr_assert_eq(count_occurrences(page(), "<rect class=running"), 1);
    put("`task_end`,`time`:72,`task`:5,`executor`:1,`outcome`:`lost`");
    assert_lacks(summary(), "Running tasks");
}

Test(report_rules, says_what_auto_chose_and_saved) {
    define(1, 0, "NONE");
    define(2, 1, "AUTO");
    for (int partition = 0; partition < 4; partition++)
        put("`auto_choice`,`rdd`:2,`partition`:%d,`reason`:`fits`", partition);
    put("`auto_choice`,`rdd`:2,`partition`:3,`reason`:`disk_full`");
    run_pass(1, 2, "computed");
    for (int partition = 0; partition < 3; partition++) run_task(partition, 2, 2, "memory");
    assert_contains(summary(), "3.00 s  3 in memory, where there was room; 1 not kept, as the disk "
                               "was full\n");
}

Test(report_rules, text_from_users_stays_text) {
    const char *text = "<i>'\\u001b[31m\\u009b";
    put("`rdd`,`rdd`:1,`name`:`%s`,`site`:`%s`,`level`:`%s`", text, text, text);
    put("`rdd`,`rdd`:2,`label`:`%s`,`function`:`%s`,`returned`:true", text, text);
    put("`executor_up`,`executor`:3,`host`:`%s`", text);
    put("`executor_lost`,`executor`:3,`reason`:`%s`", text);
    put("`job_start`,`job`:1,`rdd`:1,`action`:`%s`", text);
    put("`job_end`,`job`:1,`error`:`%s`", text);
    store(1, 0, 1, "computed", 1);
    put("`log_end`");
    assert_contains(page(), "&#60;i&#62;&#39;");
    assert_lacks(page(), "<i>");
    assert_contains(summary(), "<i>' [31m");
    assert_lacks(summary(), "\033");
    assert_lacks(summary(), "\xc2\x9b");
}

static void write_small_run(void) {
    define(1, 0, "NONE");
    define(2, 1, "MEMORY_ONLY_2");
    put("`job_start`,`job`:1,`rdd`:2,`time`:1");
    run_stage(1, 9);
    store(2, 1, 1, "computed", 1024);
    run_task(1, 1, 2, "computed");
    put("`executor_lost`,`executor`:1,`time`:2");
}

Test(report_rules, a_log_may_be_cut_anywhere) {
    write_small_run();
    for (size_t size = strcspn(log_text.data, "\n"); size < log_text.size; size += 7) {
        const char *text = render_first(size, report_write_page);
        assert_contains(text, "still running, or cut off");
        assert_lacks(text, "damaged");
    }
    buffer_printf(&log_text, "{\"eve\n");
    assert_contains(summary(), "skipped 1 damaged line");
}

Test(report_rules, wrong_numbers_still_give_a_page) {
    static const char *const numbers[] = {
        "0", "1", "2", "-1", "4294967295", "9223372036854775807", "1e300", "null"};
    write_small_run();
    const char *run = test_format("%s", strchr(log_text.data, '\n'));
    for (uint64_t seed = 1; seed <= 200; seed++) {
        uint64_t state = seed;
        log_text.size = strcspn(log_text.data, "\n");
        for (const char *at = run; *at; at++) {
            buffer_append(&log_text, at, 1);
            size_t digits = strspn(at + 1, "0123456789.");
            if (*at != ':' || at[-1] != '"' || !digits || random_below(&state, 5) != 0) continue;
            buffer_printf(&log_text, "%s", numbers[random_below(&state, COUNT_OF(numbers))]);
            at += digits;
        }
        cr_assert(strstr(page(), "</html>"), "seed %d", (int)seed);
    }
}

Test(report_rules, a_later_version_is_refused) {
    log_text.size = 0;
    put("`log_start`,`version`:2");
    assert_contains(summary(), "it has version 2");
}

Test(report_rules, a_hundred_thousand_tasks_make_a_small_page) {
    for (int task = 0; task < 100000; task++) {
        int job = task / 20 + 1;
        if (task % 20 == 0) {
            define(job, job - 1, "MEMORY_ONLY");
            put("`job_start`,`job`:%d,`rdd`:%d,`time`:%d", job, job, job);
            put("`stage_start`,`stage`:%d,`job`:%d,`rdd`:%d", job, job, job);
        }
        put("`task_end`,`stage`:%d,`executor`:%d,`outcome`:`ok`,`start`:%f,`seconds`:0.1", job,
            task % 2 + 1, task / 20.0);
    }
    const char *text = page();
    assert_contains(text, "5,000 jobs, 5,000 stages and 100,000 tasks");
    assert_contains(text, "The first 150 of 5,000 RDDs are drawn.");
    cr_assert_lt(strlen(text), 500000);
}
