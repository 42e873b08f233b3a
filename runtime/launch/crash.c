#include "runtime/launch/crash.h"

#include "runtime/base/alloc.h"

#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#define SIGNAL_STACK_SIZE (128 * KIB)
/* A process that has crashed may hold any lock, so its exit reason get only this many seconds. */
enum { EXIT_REASON_LIMIT = 2 };

_Thread_local volatile struct crash_note crash_note;

static _Thread_local stack_t own_stack, former_stack;

static struct {
    struct crash_report *report;
    void (*exit_reason)(void);
    pid_t pid;
} watch;

void crash_thread_init(void) {
    own_stack = (stack_t){.ss_sp = xmalloc(SIGNAL_STACK_SIZE), .ss_size = SIGNAL_STACK_SIZE};
    sigaltstack(&own_stack, &former_stack);
}

void crash_thread_fini(void) {
    sigaltstack(&former_stack, NULL);
    free(own_stack.ss_sp);
}

/* Only the first thread to crash returns. */
static void record(int cause, int exit_status, bool own_fault) {
    int none = 0;
    alarm(EXIT_REASON_LIMIT);
    if (!atomic_compare_exchange_strong(&watch.report->signal, &none, cause))
        for (;;) pause();
    watch.report->exit_status = exit_status;
    if (own_fault) watch.report->note = crash_note;
    watch.exit_reason();
}

static void on_fatal_signal(int number, siginfo_t *info, void *context) {
    (void)context;
    bool sent_by_another = info->si_code <= 0 && info->si_pid != watch.pid;
    if (getpid() == watch.pid) record(number, 0, !sent_by_another);
    signal(number, SIG_DFL);
    raise(number);
}

/* The program's own exit handlers belong to the driver, and would race with the other threads. */
static void on_exit_call(int status, void *unused) {
    (void)unused;
    if (getpid() == watch.pid) record(CRASH_BY_EXIT, status, true);
    _exit(getpid() == watch.pid ? 1 : status);
}

void crash_watch(struct crash_report *report, void (*exit_reason)(void)) {
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS};
    watch.report = report;
    watch.exit_reason = exit_reason;
    watch.pid = getpid();
    struct sigaction action = {.sa_sigaction = on_fatal_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < COUNT_OF(fatal); i++) sigaction(fatal[i], &action, NULL);
    on_exit(on_exit_call, NULL);
}
