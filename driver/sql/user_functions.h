/* Functions that a program registers for SQL. They belong to its context, and any thread may
 * register or bind them.
 *
 * A call of one is an expression like any other while the query is planned. It has no kernel: when
 * the plan becomes RDDs, each call becomes a step of its own, which runs the function just as
 * rdd_map would, with its hooks, broadcasts and globals. */
#ifndef DRIVER_SQL_USER_FUNCTIONS_H
#define DRIVER_SQL_USER_FUNCTIONS_H

#include "driver/sql/expression.h"
#include "driver/sql/workspace.h"

#include <pthread.h>

struct user_function {
    const char *name;
    uint64_t id; /* a name that is registered again gets a new one */
    rdd_fn fn;
    uint32_t arity;
    const rdd_sql_type *types;   /* of each argument, and then of the result */
    struct workspace *workspace; /* which holds all this */
};

struct function_registry {
    pthread_mutex_t lock;
    ARRAY(const struct user_function *) functions;
    uint64_t last_id;
};

void function_registry_init(struct function_registry *registry);
void function_registry_fini(struct function_registry *registry);
/* NULL if there is none. Otherwise `borrower` keeps it alive. */
const struct user_function *function_registry_find(struct function_registry *registry,
                                                   const char *name, struct workspace *borrower);

/* Casts the arguments to the function's types. NULL if they do not suit. */
expression expression_user_call(struct arena *arena, const struct user_function *function,
                                const expression *arguments, uint32_t count);
/* The function that `value` itself is a call of, or NULL. */
const struct user_function *user_function_of(expression value);
/* Adds the arguments of such a call, in order. */
void user_call_arguments(expression call, expression_list *arguments);
/* The first function that `value` or any part of it calls, or NULL. */
const struct user_function *user_function_within(expression value);

#endif
