#include "support/job.h"

/* The names of the RDDs that were released, in that order. */
static const char *released_names(struct job *job) {
    const char *names = "";
    size_t index, position;
    json_t *released, *defined;
    json_array_foreach (job_events(job, "rdd_released"), index, released) {
        json_array_foreach (job_events(job, "rdd"), position, defined)
            if (event_integer(defined, "rdd") == event_integer(released, "rdd") &&
                *event_text(defined, "name"))
                names = test_format("%s%s; ", names, event_text(defined, "name"));
    }
    return names;
}

Test(scopes, release_what_their_thread_made_and_did_not_retain) {
    cr_assert_str_eq(released_names(JOB_RUN(.program = "scopes", .arguments = LIST("rules"))),
                     "released by hand; in an inner scope left open; split; retained and released; "
                     "plain; held by an iterator; a table's source; ");
}

Test(scopes, do_not_hide_an_error) {
    job_fails(JOB_START(.program = "scopes", .arguments = LIST("mistaken")),
              "the step must not be 0");
}
