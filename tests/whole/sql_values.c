/* SQL's types, functions and aggregates, as whole jobs. The queries are in tests/data/sql. */
#include "support/job.h"

#define ANSWERS(file, ...)           \
    JOB_RUN(.program = "sql_values", \
            .arguments = LIST("answers", source_path("tests/data/sql/" file)), __VA_ARGS__)

Test(sql_values, aggregates_give_their_known_answers) {
    ANSWERS("aggregates.sql", .mode = JOB_LOCAL);
}
