/* SQL's types, functions and aggregates, as whole jobs. The queries are in tests/data/sql. */
#include "support/job.h"

#define ANSWERS(file, ...)           \
    JOB_RUN(.program = "sql_values", \
            .arguments = LIST("answers", source_path("tests/data/sql/" file)), __VA_ARGS__)

Test(sql_values, aggregates_give_their_known_answers) {
    ANSWERS("aggregates.sql", .mode = JOB_LOCAL);
}

Test(sql_values, decimals_and_timestamps_work_as_columns_and_keys) {
    ANSWERS("types.sql", .mode = JOB_LOCAL);
}

#define SCENARIO(name, ...) JOB_RUN(.program = "sql_values", .arguments = LIST(name), __VA_ARGS__)

Test(sql_values, decimals_and_timestamps_pass_to_and_from_c) {
    SCENARIO("c_values", .mode = JOB_LOCAL);
}
Test(sql_values, a_registered_function_runs_wherever_an_expression_may_stand) {
    SCENARIO("user_functions", .mode = JOB_LOCAL, .executors = 2);
}
Test(sql_values, the_current_time_is_fixed_for_a_query_and_its_reruns) {
    SCENARIO("clock_readings", .mode = JOB_LOCAL);
}
