/* Functions as users write them: with helpers, threads, OpenMP, C++ and random numbers. */
#include "support/job.h"

static struct job *compile(const char *compiler, const char *source, const char *option) {
    if (jobs_are_sanitized()) cr_skip_test("the library would need its sanitizer linked in");
    const char *libraries = build_path("lib");
    return JOB_START(.program = compiler,
                     .arguments = LIST(source, option, "-O1", "-Wall", "-Werror", "-I",
                                       source_path("runtime/include"), "-L", libraries, "-lrdd",
                                       test_format("-Wl,-rpath,%s", libraries), "-o", "built"),
                     .settings = LIST(own_path()));
}

Test(functions, helpers_and_callbacks_emit_through_an_output) {
    JOB_RUN(.program = "functions", .arguments = LIST("helpers"), .executors = 1);
}

Test(functions, a_matrix_of_uneven_or_short_arrays_fails_the_task) {
    JOB_RUN(.program = "functions", .arguments = LIST("matrices"), .executors = 1);
}

Test(functions, an_output_of_other_columns_does_not_compile) {
    const char *source = test_write("job.c", "#include <rdd.h>\nRDD_OUTPUT(reals, (f64));\n"
                                             "RDD_GENERATE(make, (i64)) { rdd_output(reals); }\n");
    job_fails(compile("cc", source, "-fsyntax-only"), "other columns than RDD_OUTPUT lists");
}

Test(functions, calls_from_other_threads_fail_the_task) {
    JOB_RUN(.program = "functions", .arguments = LIST("other_threads"), .executors = 1);
}

Test(functions, emitting_from_an_openmp_loop_is_an_error) {
    const char *source =
        test_write("job.c", "#include <rdd.h>\n"
                            "RDD_GENERATE(make, (i64)) {\n#pragma omp parallel for num_threads(2)\n"
                            "    for (int i = 0; i < 5000; i++) rdd_emit(i);\n}\n"
                            "int main(int argc, char **argv) {\n"
                            "    rdd_context *context = rdd_start(&argc, &argv);\n"
                            "    rdd_count(rdd_generate(context, make, 1));\n"
                            "    return rdd_stop(context);\n}\n");
    job_succeeds(compile("cc", source, "-fopenmp"));
    job_fails(JOB_START(.program = "./built", .executors = 1),
              "call rdd_emit from the function's own thread");
}

Test(functions, a_cxx_exception_fails_the_task_and_spares_the_executor) {
    job_succeeds(compile("c++", source_path("tests/outside/exceptions.cpp"), "-std=c++11"));
    struct job *job = JOB_RUN(.program = "./built", .executors = 1);
    for (const char *const *part =
             LIST("threw std::invalid_argument: stod", "threw \"plain text\"", "threw custom",
                  "from a partition\n", "from a comparator", "from a partitioner", "from a hook",
                  "from a reducer", "3\tit threw std::invalid_argument: stod\n", "from foreach",
                  "4 partitions were computed");
         *part; part++)
        assert_contains(job_output(job), *part);
    cr_assert_eq(job_event_count(job, "executor_up"), 1);
}

Test(functions, a_cxx_environment_that_holds_a_pointer_does_not_compile) {
    const char *source = test_write(
        "job.cpp", "#include <rdd.h>\n#include <string_view>\n#include <vector>\n"
                   "template <class T> rdd_fn with(T value) { return RDD_WITH(RDD_SUM, value); }\n"
                   "struct holder { std::vector<int> inside; };\n"
                   "rdd_fn refused[] = {with(std::vector<double>()), with(std::string_view()),\n"
                   "                    with(\"text\"), with(rdd_text(\"\")), with(holder())};\n"
                   "rdd_fn accepted[] = {with(1.5), with(std::make_pair(1, 2))};\n");
    struct job *compiler = job_fails(compile("c++", source, "-std=c++17"), "holds a pointer");
    cr_assert_eq(count_occurrences(job_errors(compiler), "error:"), 5, "%s", job_errors(compiler));
}

Test(functions, unrelated_rdds_and_actions_change_no_random_number) {
    struct job *alone = JOB_RUN(.program = "functions", .arguments = LIST("draws"), .executors = 1);
    struct job *busy = JOB_RUN(.program = "functions", .arguments = LIST("draws", "busy"));
    cr_assert_str_eq(job_output(alone), job_output(busy));
    struct job *reseeded = JOB_RUN(.program = "functions", .arguments = LIST("draws"),
                                   .executors = 1, .settings = LIST("RDD_SEED=5"));
    cr_assert_str_neq(job_output(alone), job_output(reseeded));
}

Test(functions, a_job_that_sorts_caches_and_saves_is_clean_under_valgrind) {
    if (jobs_are_sanitized()) cr_skip_test("Valgrind cannot run a program with a sanitizer");
    struct job *job = JOB_RUN(.program = "functions", .arguments = LIST("sort_cache_save", "saved"),
                              .wrapper = LIST("valgrind", "--quiet", "--trace-children=yes"),
                              .settings = LIST("RDD_HEARTBEAT_TIMEOUT=60s"));
    cr_assert_str_empty(job_errors(job), "%s", job_describe(job));
}
