#include "support/job.h"

#include <math.h>
#include <stdlib.h>

#define EXAMPLE(name, ...) JOB_START(.program = (name), .arguments = LIST(__VA_ARGS__))

static const char *output_of(struct job *job) { return job_output(job_succeeds(job)); }

static const char *sorted_parts(const char *folder) {
    const char *input = test_read(test_format("%s/part-*", folder));
    return job_output(
        JOB_RUN(.program = "/usr/bin/sort", .input = input, .settings = LIST("LC_ALL=C")));
}

Test(examples, the_first_program_prints_the_even_numbers) {
    const char *output = job_output(JOB_RUN(.program = "first"));
    cr_assert(strlen(output) == 6 && strstr(output, "2\n") && strstr(output, "4\n") &&
              strstr(output, "6\n"));
}

TestOnBothTransports(examples, wordcount_counts_words_of_any_length) {
    test_write("in", "\xef\xbb\xbfto be\t or\r\n\r\n  not to be "
                     "\ra-word-that-is-longer-than-any-vector-register");
    JOB_RUN(.program = "wordcount", .arguments = LIST("in", "out", "--partitions", "3"),
            .mode = mode);
    cr_assert_str_eq(
        sorted_parts("out"),
        "a-word-that-is-longer-than-any-vector-register\t1\nbe\t2\nnot\t1\nor\t1\nto\t2\n");
}

Test(examples, sort_keeps_blank_and_repeated_lines) {
    test_write("in", "b\n\n\xc3\xa9\nab\na\nB\n\nb");
    job_succeeds(EXAMPLE("sort", "in", "out", "--partitions=3"));
    cr_assert_str_eq(test_read("out/part-*"), "\n\nB\na\nab\nb\nb\n\xc3\xa9\n");
}

static void assert_rank(const char *folder, const char *id, double wanted) {
    const char *ranks = test_format("\n%s", test_read(test_format("%s/part-*", folder)));
    const char *line = strstr(ranks, test_format("\n%s\t", id));
    cr_assert_not_null(line, "%s is not in %s", id, ranks);
    cr_assert_float_eq(strtod(strchr(line, '\t'), NULL), wanted, 1e-12, "%s", ranks);
}

Test(examples, pagerank_ranks_sources_and_sinks_with_any_ids) {
    for (const char *const *id = LIST("-9223372036854775808", "18446744073709551615"); *id; id++) {
        test_write("in", test_format("# from to\n%s 1\n%s,1\n\n %s\t2\n1 2\n", *id, *id, *id));
        const char *out = test_format("out%s", *id);
        job_succeeds(EXAMPLE("pagerank", "in", out, "2", "--partitions", "2"));
        cr_assert_eq(count_occurrences(sorted_parts(out), "\n"), 3);
        assert_rank(out, *id, 0.15);
        assert_rank(out, "1", 0.15 + 0.85 * 0.1);
        assert_rank(out, "2", 0.15 + 0.85 * (0.05 + 0.15 + 0.85 * 2 / 3));
    }
}

Test(examples, kmeans_leaves_an_empty_cluster_where_it_is) {
    test_write("in", "# x y z\n0,0,1\n0 0 1\n10 10 1\n\n,,\n12 1e1 1\n1 -3 1\n");
    cr_assert_str_eq(
        output_of(EXAMPLE("kmeans", "in", "3", "1", "--level", "disk_only")),
        "0.333333 -1.000000 1.000000\n0.000000 0.000000 1.000000\n11.000000 10.000000 1.000000\n");
}

Test(examples, logreg_subtracts_the_mean_gradient) {
    test_write("in", "1 2 0\n-1 0 4\n");
    cr_assert_str_eq(output_of(EXAMPLE("logreg", "in", "2", "--partitions", "2")),
                     test_format("%.6f %.6f\n", 0.5 + 1 / (1 + exp(1)), -1 - 2 / (1 + exp(4))));
}

Test(examples, als_recovers_a_matrix_of_low_rank) {
    const char *ratings = "";
    for (int user = 0; user < 12; user++)
        for (int item = user % 2; item < 10; item += 1 + (user % 3 == 0))
            ratings = test_format("%s%d %d %d\n", ratings, user, -item,
                                  user % 3 * (item % 2) + user % 2 * (item % 3));
    test_write("in", ratings);
    cr_assert_lt(
        strtod(output_of(EXAMPLE("als", "in", "out", "3", "10", "--partitions", "2")), NULL), 0.1);
    cr_assert_eq(count_occurrences(test_read("out/users/part-*"), "\n"), 12);
    cr_assert_eq(count_occurrences(test_read("out/items/part-*"), " "), 20);
}

static void assert_bad_line(const char *text, const char *program, const char *const *arguments,
                            const char *message) {
    test_write("in", text);
    assert_contains(
        job_errors(job_fails(JOB_START(.program = program, .arguments = arguments), message)),
        "/in:3");
}

Test(examples, a_bad_line_is_named) {
    assert_bad_line("1 2\n\n1 x2\n", "kmeans", LIST("in", "1", "1"),
                    "expected a number, not \"x2\"");
    assert_bad_line("1 2\n#\n1 2 3\n", "kmeans", LIST("in", "1", "1"), "expected 2 numbers");
    assert_bad_line("1 2\n1 2\n1 nan\n", "cachebench", LIST("in"), "expected finite numbers");
    assert_bad_line("1,2,\n1, 2\n1.5,,2\n", "kmeans", LIST("in", "1", "1"), "before each comma");
    assert_bad_line("1 2\n1 2 ,\n,1,2\n", "kmeans", LIST("in", "1", "1"), "before each comma");
    assert_bad_line("#\n\n1,5 2,25\n", "kmeans", LIST("in", "1", "1"), "expected decimal points");
    assert_bad_line("1 2\n1 2\n1,,2\n", "pagerank", LIST("in", "out", "1"), "before each comma");
    assert_bad_line("1 2\n-1 2\n0 2\n", "logreg", LIST("in", "1"), "label of 1 or -1");
    assert_bad_line("1 2\n1 2\n1 2 3\n", "pagerank", LIST("in", "out", "1"), "two 64-bit ids");
    assert_bad_line("1 2\n1 2\n1 2.5\n", "pagerank", LIST("in", "out", "1"), "two 64-bit ids");
}

Test(examples, a_bad_command_says_what_to_change) {
    test_write("in", "1 2\n");
    job_fails(EXAMPLE("wordcount", "missing", "out"), "missing: No such file");
    job_fails(EXAMPLE("wordcount", "in", "in"), "already exists");
    job_fails(EXAMPLE("sort", "in"), "usage: sort IN OUT");
    job_fails(EXAMPLE("sort", "in", "out", "--partitions"), "needs a value");
    job_fails(EXAMPLE("kmeans", "in", "1", "1", "--level", "MEMORY"),
              "use one of AUTO AUTO_2 NONE MEMORY_ONLY");
    job_fails(EXAMPLE("kmeans", "in", "2", "1"), "K is 2");
    job_fails(EXAMPLE("logreg", "in", "many"), "ITERATIONS must be a whole number");
    job_fails(JOB_START(.program = "failover", .executors = 1), "mpirun");
    assert_contains(output_of(EXAMPLE("pagerank", "--help")), "--level");
}

static void write_points(void) {
    const char *points = "";
    for (int i = 1; i <= 60; i++) points = test_format("%s%d 0.5\n", points, i);
    test_write("in", points);
}

/* A number in the JSON line for `level`. */
static double field(const char *output, const char *level, const char *name) {
    const char *line = strstr(output, test_format("{\"level\": \"%s\"", level));
    cr_assert_not_null(line, "%s", output);
    json_t *object = json_loads(line, JSON_DISABLE_EOF_CHECK, NULL);
    cr_assert(json_is_number(json_object_get(object, name)), "%s", line);
    double value = json_number_value(json_object_get(object, name));
    json_decref(object);
    return value;
}

Test(examples, cachebench_reports_every_level) {
    write_points();
    const char *output =
        job_output(JOB_RUN(.program = "cachebench", .executors = 3,
                           .arguments = LIST("in", "--json", "--partitions", "4")));
    cr_assert_eq(count_occurrences(output, "\"sum\": 1860,"), 15, "%s", output);
    cr_assert_eq(count_occurrences(output, "\"computed_again\": 0,"), 14);
    cr_assert_eq(field(output, "DISK_ONLY_3", "copies"), 3);
    cr_assert_eq(field(output, "NONE", "computed_again"), 4);
    cr_assert_eq(field(output, "MEMORY_ONLY_2", "memory_bytes"),
                 2 * field(output, "MEMORY_ONLY", "memory_bytes"));
    cr_assert(field(output, "DISK_ONLY", "memory_bytes") == 0 &&
              field(output, "DISK_ONLY", "disk_bytes") > 0);
    assert_contains(output_of(EXAMPLE("cachebench", "in", "--level", "OFF_HEAP")), "\nOFF_HEAP ");
    assert_contains(output_of(EXAMPLE("cachebench", "--latency")), "8 cached tasks");
    output = job_output(JOB_RUN(.program = "cachebench", .executors = 1,
                                .settings = LIST("RDD_THREADS=1", "RDD_MEMORY=12M"),
                                .arguments = LIST("--contend", "--json", "--level", "MEMORY_ONLY",
                                                  "--level", "AUTO")));
    cr_assert_gt(field(output, "MEMORY_ONLY", "costly_computed"), 10, "%s", output);
    /* What AUTO keeps follows measured times, so tests/unit/auto_level.c checks its choices. */
    cr_assert_geq(field(output, "AUTO", "costly_computed"), 1, "%s", output);
}

TestInSupervisedModes(examples, failover_recomputes_only_what_had_no_replica) {
    write_points();
    struct job *job =
        JOB_RUN(.program = "failover", .arguments = LIST("in", "--json", "--partitions", "12"),
                .mode = mode, .executors = 3);
    const char *output = job_output(job);
    cr_assert_eq(job_event_count(job, "executor_lost"), 2);
    cr_assert_eq(count_occurrences(output, "\"sum_after\": 1860,"), 2, "%s", output);
    cr_assert(field(output, "MEMORY_ONLY_2", "recomputed") == 0 &&
                  field(output, "MEMORY_ONLY_2", "from_replica") >= 8,
              "%s", output);
    cr_assert(field(output, "MEMORY_ONLY", "recomputed") >= 4 &&
                  field(output, "MEMORY_ONLY", "from_replica") == 0,
              "%s", output);
    cr_assert_geq(job_event_count(job, "repair"), 8);
}

Test(examples, failover_resumes_a_job_whose_driver_it_killed) {
    struct job *job =
        JOB_RUN(.program = "failover", .arguments = LIST("--driver"), .mode = JOB_MPIRUN_TCP,
                .settings = LIST(test_format("TMPDIR=%s", test_folder())));
    assert_contains(job_output(job), "The answers are equal");
    assert_contains(job_errors(job), "rdd: resuming from ");
    assert_lacks(job_errors(job), "reused 0 finished jobs");
}

Test(examples, failover_tells_the_story_of_each_partition) {
    const char *output = job_output(JOB_RUN(.program = "failover", .executors = 3));
    for (const char *const *part = LIST("served from the replica on executor",
                                        "recomputed from lineage", "Copies restored");
         *part; part++)
        assert_contains(output, *part);
    cr_assert_eq(count_occurrences(output, "The answers are equal"), 2);
}
