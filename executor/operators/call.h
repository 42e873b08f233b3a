/* A map of the shape MAP_CALL, which runs a user's RDD_MAP as a function of SQL. Its input has a
 * BOOLEAN that tells which rows to call it for, then its arguments, and then any other columns. Its
 * output has the result, which is NULL in the rows with no call, and then those other columns. */
#ifndef EXECUTOR_OPERATORS_CALL_H
#define EXECUTOR_OPERATORS_CALL_H

#include "executor/task/task.h"

bool run_call(const struct step *step, struct sink *sink);

#endif
