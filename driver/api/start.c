/* Starting and stopping the job. The program's main thread. */
#include "driver/api/start.h"

#include "driver/api/errors.h"
#include "executor/executor.h"
#include "runtime/base/pages.h"

#include <stdio.h>

rdd_context *context_new(struct launch *launch) {
    struct error error;
    struct resume *resume = NULL;
    if (!resume_open(&launch->settings, &resume, &error)) launch_abort(launch, error.message);
    struct engine *engine = engine_new(launch, resume, &error);
    if (!engine) launch_abort(launch, error.message);
    rdd_context *context = xmalloc(sizeof *context);
    *context = (rdd_context){.launch = launch,
                             .engine = engine,
                             .resume = resume,
                             .capacity = engine_capacity(engine),
                             .lock = PTHREAD_MUTEX_INITIALIZER};
    return context;
}

rdd_context *rdd_start(int *argc, char ***argv) {
    struct error error;
    struct launch *launch = launch_start(argc, argv, executor_serve, &error);
    if (!launch) {
        fprintf(stderr, "rdd: %s\n", error.message);
        exit(EXIT_FAILURE);
    }
    return context_new(launch);
}

int rdd_stop(rdd_context *context) {
    context_release_attachments(context);
    engine_free(context->engine);
    bool failed = context_print_unhandled(context);
    context_free_handles(context);
    /* What the program printed must be on its way before the means to print it again are removed.
     */
    if (context->resume) {
        fflush(stdout);
        launch_watch(context->launch);
    }
    launch_finish(context->launch);
    resume_close(context->resume, !failed);
    free(context);
    pages_trim();
    return failed;
}
