#include "runtime/launch/crash.h"

#include "runtime/base/alloc.h"

#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#define SIGNAL_STACK_SIZE (128 * KIB)
/* A process that has crashed may hold any lock, so `on_crash` gets only this many seconds. */
enum { ON_CRASH_SECONDS = 2 };

_Thread_local volatile struct crash_context crash_context;

static _Thread_local stack_t own_stack, former_stack;

static struct {
    struct crash_report *report;
    void (*on_crash)(void);
    pid_t pid;
    bool is_over;
    pid_t fork_pid;
    volatile uintptr_t *fork_address;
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
static void record(int cause, int exit_status, bool own_fault, const void *address) {
    int none = 0;
    alarm(ON_CRASH_SECONDS);
    if (!atomic_compare_exchange_strong(&watch.report->signal, &none, cause))
        for (;;) pause();
    watch.report->exit_status = exit_status;
    if (own_fault) watch.report->context = crash_context;
    watch.report->address = (uintptr_t)address;
    watch.on_crash();
}

static void on_fatal_signal(int number, siginfo_t *info, void *context) {
    (void)context;
    bool sent_by_another = info->si_code <= 0 && info->si_pid != watch.pid;
    bool bad_access = info->si_code > 0 && (number == SIGSEGV || number == SIGBUS);
    if (getpid() == watch.pid)
        record(number, 0, !sent_by_another, bad_access ? info->si_addr : NULL);
    if (getpid() == watch.fork_pid && number == SIGSEGV && info->si_code == SEGV_MAPERR)
        *watch.fork_address = (uintptr_t)info->si_addr;
    signal(number, SIG_DFL);
    raise(number);
}

/* The program's own exit handlers belong to the driver, and would race with the other threads. */
static void on_exit_call(int status, void *unused) {
    (void)unused;
    if (watch.is_over) return;
    if (getpid() == watch.pid) record(CRASH_BY_EXIT, status, true, NULL);
    _exit(getpid() == watch.pid ? 1 : status);
}

void crash_watch(struct crash_report *report, void (*on_crash)(void)) {
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS};
    watch.report = report;
    watch.on_crash = on_crash;
    watch.pid = getpid();
    struct sigaction action = {.sa_sigaction = on_fatal_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < COUNT_OF(fatal); i++) sigaction(fatal[i], &action, NULL);
    on_exit(on_exit_call, NULL);
}

void crash_watch_fork(volatile uintptr_t *address) {
    watch.fork_address = address;
    watch.fork_pid = getpid();
}

void crash_unwatch(void) { watch.is_over = true; }
