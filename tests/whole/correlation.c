#include "support/job.h"

static struct job *start_nested(int levels) {
    const char *query = "0";
    for (int i = levels; i > 0; i--)
        query = test_format("(SELECT max(id) FROM range(3) t%d WHERE id <= t%d.id AND id >= %s)", i,
                            i - 1, query);
    return JOB_START(.program = "rdd",
                     .arguments =
                         LIST("sql", "--format", "csv", "-e",
                              test_format("SELECT sum(%s) AS total FROM range(3) t0", query)));
}

Test(correlation, nests_ten_deep_and_is_refused_past_that) {
    cr_assert_str_eq(job_output(job_succeeds(start_nested(10))), "total\n3\n");
    job_fails(start_nested(11), "correlated subqueries nest more than 10 deep");
}
