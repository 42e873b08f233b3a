#include "runtime/launch/executor_setup.h"

#include "runtime/base/alloc.h"
#include "runtime/base/system.h"
#include "runtime/launch/process.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

void setup_init(struct executor_setup *setup, executor_entry *serve) {
    *setup = (struct executor_setup){.serve = serve, .parent_socket = -1};
    host_describe(&setup->host);
    scratch_init(&setup->scratch);
}

bool setup_prepare(struct executor_setup *setup, struct error *error) {
    struct bootstrap *bootstrap = &setup->assignment.bootstrap;
    struct settings *settings = &bootstrap->settings;
    struct allowance allowance = host_allowance(&setup->host);
    if (setup->slots) allowance.quota = MIN(allowance.quota, setup->slots);
    return host_check_build(&bootstrap->contact.driver_host, &setup->host, error) &&
           host_check_open_files(settings->executors, 2, error) &&
           host_share(allowance, setup->assignment.neighbours, settings, error) &&
           scratch_make(&setup->scratch, settings, error);
}

void setup_exit(struct executor_setup *setup, int status) {
    scratch_fini(&setup->scratch);
    exit_without_program_handlers(status);
}

struct exit_record *exit_record_new(void) {
    struct exit_record *record =
        mmap(NULL, sizeof *record, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    must(record != MAP_FAILED, "map shared memory");
    output_open(record->streams);
    return record;
}

void exit_record_free(struct exit_record *record) { munmap(record, sizeof *record); }

void exit_record_describe(const struct exit_record *record, int wait_status,
                          struct error *description) {
    int cause = record->crash.signal;
    if (cause == CRASH_BY_EXIT)
        error_set(description, "called exit(%d)", record->crash.exit_status);
    else if (record->returned)
        error_set(description, "lost its link to the driver");
    else
        describe_end(cause ? W_EXITCODE(0, cause) : wait_status, description);
    const struct crash_context *context = &record->crash.context;
    if (context->task && context->record_node && context->record_node == context->node)
        error_set(description, "%s on the record (%.*s)", description->message,
                  (int)sizeof context->record, context->record);
}

char *setup_folder(const struct executor_setup *setup, uint32_t incarnation) {
    return xformat("%s/executor-%u.%u", setup->scratch.path, setup->assignment.executor,
                   incarnation);
}

/* Handlers that main, MPI or the supervisor installed have no place in an executor. A write that
 * fails returns an error instead of raising a signal, and SIGUSR1 and SIGUSR2 are for the driver.
 */
static void reset_signals(void) {
    static const int ordinary[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGCHLD, SIGALRM};
    for (size_t i = 0; i < COUNT_OF(ordinary); i++) signal(ordinary[i], SIG_DFL);
    static const int ignored[] = {SIGPIPE, SIGXFSZ, SIGUSR1, SIGUSR2};
    ignore_signals(ignored, COUNT_OF(ignored));
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
}

/* NOLINTNEXTLINE: LeakSanitizer's own name. It checks in an exit handler, which executors skip. */
extern void __lsan_do_leak_check(void) __attribute__((weak));

int setup_serve(const struct executor_setup *setup, const struct incarnation *incarnation) {
    process_name("exec", setup->assignment.executor);
    reset_signals();
    /* A time limit signals every process, and the driver then has executors write their blocks. */
    if (setup->assignment.bootstrap.settings.resume[0]) ignore_signals((const int[]){SIGTERM}, 1);
    host_limit_malloc_arenas();
    redirect_to_null(STDIN_FILENO);
    output_capture(incarnation->record->streams);
    crash_watch(&incarnation->record->crash, incarnation->on_crash);
    /* If this fails, so does each write there, and that is reported with its path. */
    char *folder = setup_folder(setup, incarnation->number);
    mkdir(folder, S_IRWXU);
    int status = setup->serve(&(struct executor_start){
        .settings = &setup->assignment.bootstrap.settings,
        .self = {setup->assignment.executor, incarnation->number},
        .host = setup->host.name,
        .scratch = folder,
        .transport = incarnation->transport,
    });
    incarnation->record->returned = true;
    if (status != 0) return status;
    free(folder);
    fflush(NULL);
    if (__lsan_do_leak_check) __lsan_do_leak_check();
    return 0;
}
