/* Checks for job programs, which have no Criterion. A failed one prints its place and exits with
 * status 1. CHECK also works in a user function, where it ends the executor. */
#ifndef SUPPORT_CHECK_H
#define SUPPORT_CHECK_H

#include <rdd.h>

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>

__attribute__((format(printf, 3, 4), noreturn)) static inline void
check_failed(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fflush(stdout);
    fprintf(stderr, "%s:%d: check failed: ", file, line);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _Exit(1);
}

/* A macro, so that the static analyzer sees that nothing follows a failure. */
#define check_that(holds, ...) ((holds) ? (void)0 : check_failed(__VA_ARGS__))

static inline void check_equal(int64_t got, int64_t wanted, const char *text, const char *file,
                               int line) {
    check_that(got == wanted, file, line, "%s is %lld, not %lld", text, (long long)got,
               (long long)wanted);
}

static inline void check_near(double got, double wanted, const char *text, const char *file,
                              int line) {
    check_that(fabs(got - wanted) <= 1e-9 * fmax(1, fabs(wanted)), file, line,
               "%s is %.17g, not %.17g", text, got, wanted);
}

static inline void check_contains(const char *got, const char *part, const char *file, int line) {
    check_that(got && part && strstr(got, part), file, line, "\"%s\" is not in \"%s\"", part,
               got ? got : "(null)");
}

static inline void check_ok(bool holds, rdd_context *context, const char *text, const char *file,
                            int line) {
    const char *error = rdd_error(context);
    check_that(holds && !error, file, line, "%s: %s", text, error ? error : "false");
}

#define CHECK(condition) check_that(condition, __FILE__, __LINE__, "%s", #condition)
#define CHECK_THAT(condition, ...) check_that(condition, __FILE__, __LINE__, __VA_ARGS__)
#define CHECK_EQUAL(got, wanted) \
    check_equal((int64_t)(got), (int64_t)(wanted), #got, __FILE__, __LINE__)
/* To one part in 10^9. */
#define CHECK_NEAR(got, wanted) check_near(got, wanted, #got, __FILE__, __LINE__)
#define CHECK_CONTAINS(text, part) check_contains(text, part, __FILE__, __LINE__)
/* The condition holds and the context has no error; prints the error if it has. */
#define CHECK_OK(context, condition) check_ok(condition, context, #condition, __FILE__, __LINE__)
/* The context's latest error mentions `part`. It then counts as handled. */
#define CHECK_ERROR(context, part) CHECK_CONTAINS(rdd_error(context), part)

static inline int64_t sum_of(rdd_context *context, rdd *numbers) {
    int64_t sum = 0;
    CHECK_OK(context, rdd_fold(numbers, RDD_ONE(i64, &sum), RDD_SUM));
    return sum;
}

struct scenario {
    const char *name;
    void (*run)(rdd_context *context, char **arguments);
};

#define SCENARIO(function) {#function, function}

/* A whole `main`: starts the job, runs the scenario that argv[1] names with the arguments after
 * it, and stops. For `return RUN_SCENARIO(argc, argv, SCENARIO(first), SCENARIO(second))`. */
#define RUN_SCENARIO(argc, argv, ...) \
    run_scenario(argc, argv, (const struct scenario[]){__VA_ARGS__, {NULL, NULL}})

static inline int run_scenario(int argc, char **argv, const struct scenario *scenario) {
    setvbuf(stdout, NULL, _IOLBF, 0); /* tests wait for lines */
    rdd_context *context = rdd_start(&argc, &argv);
    CHECK_THAT(argc > 1, "name a scenario");
    while (scenario->name && strcmp(scenario->name, argv[1]) != 0) scenario++;
    CHECK_THAT(scenario->name != NULL, "there is no scenario \"%s\"", argv[1]);
    scenario->run(context, argv + 2);
    return rdd_stop(context);
}

#endif
