/* Scopes. The test reads in the event log which of the named RDDs were released, and when. */
#include "support/check.h"

#include <pthread.h>

static rdd *counted(rdd *source, const char *name) {
    CHECK_EQUAL(rdd_count(rdd_set_name(source, name)), 10);
    return source;
}

static rdd *named(rdd_context *context, const char *name) {
    return counted(rdd_range(context, 0, 10, 1, 2), name);
}

static void *make_elsewhere(void *context) { return named(context, "on another thread"); }

static void rules(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *before = named(context, "made before");
    rdd_scope *scope = rdd_scope_begin(context);
    named(context, "plain");
    rdd *kept = rdd_retain(named(context, "retained"));
    rdd_release(named(context, "released by hand"));
    rdd_release(rdd_retain(named(context, "retained and released")));
    CHECK(rdd_coalesce(before, 5) == before);
    rdd *iterated = named(context, "held by an iterator");
    rdd_iterator *iterator = rdd_iterator_new(iterated);
    rdd_release(iterated);
    rdd *part, *source = named(context, "a table's source");
    rdd_table *table = rdd_table_from_rdd(rdd_session_new(context), source, "id");
    rdd_release(source);
    rdd_random_split(before, (double[]){1}, 1, 7, &part);
    counted(part, "split");
    rdd_broadcast_release(rdd_broadcast_new(context, "x", 1));
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, make_elsewhere, context) == 0);
    pthread_join(thread, NULL);
    rdd_scope_begin(context);
    named(context, "in an inner scope left open");
    rdd_scope_end(scope);

    named(context, "made after");
    CHECK_EQUAL(rdd_count(kept) + rdd_count(before) + rdd_table_count(table), 30);
    CHECK_EQUAL(rdd_iterator_next(iterator)->count, 5);
    rdd_iterator_free(iterator);
    rdd_scope_begin(context);
    named(context, "in a scope open at the end");
}

static void mistaken(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd_scope *scope = rdd_scope_begin(context);
    rdd_range(context, 0, 10, 0, 2);
    rdd_scope_end(scope);
}

int main(int argc, char **argv) {
    return RUN_SCENARIO(argc, argv, SCENARIO(rules), SCENARIO(mistaken));
}
