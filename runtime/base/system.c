#include "runtime/base/system.h"

#include "runtime/base/alloc.h"
#include "runtime/base/clock.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

void must(bool succeeded, const char *action) {
    if (succeeded) return;
    fprintf(stderr, "rdd: cannot %s: %s; check the limits in ulimit -a\n", action, strerror(errno));
    _exit(1);
}

void service_thread_start(pthread_t *thread, void *(*run)(void *), void *argument) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGPROF};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++) sigdelset(&blocked, faults[i]);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 * MIB);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    errno = pthread_create(thread, &attributes, run, argument);
    must(errno == 0, "start a thread");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
}

void condition_init(pthread_cond_t *condition) {
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &monotonic);
    pthread_condattr_destroy(&monotonic);
}

bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline) {
    if (deadline == NO_DEADLINE) return pthread_cond_wait(condition, lock) == 0;
    struct timespec until = {(time_t)(deadline / SECOND), (long)(deadline % SECOND)};
    return pthread_cond_timedwait(condition, lock, &until) == 0;
}

int wakeup_new(void) {
    int event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    must(event >= 0, "make an event descriptor");
    return event;
}

bool poll_until(struct pollfd *descriptors, size_t count, uint64_t deadline) {
    for (;;) {
        uint64_t now = clock_now();
        uint64_t left = deadline - MIN(deadline, now);
        struct timespec wait = {(time_t)(left / SECOND), (long)(left % SECOND)};
        int ready = ppoll(descriptors, count, deadline == NO_DEADLINE ? NULL : &wait, NULL);
        if (ready >= 0 || errno != EINTR) return ready > 0;
    }
}

bool await_readable(int descriptor, uint64_t deadline) {
    return poll_until(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, deadline);
}

bool send_exactly(int socket, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t sent = send(socket, (const char *)data + done, size - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR) return false;
        done += (size_t)MAX(sent, 0);
    }
    return true;
}

bool receive_exactly(int socket, void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t got = recv(socket, (char *)data + done, size - done, 0);
        if (got == 0 || (got < 0 && errno != EINTR)) return false;
        done += (size_t)MAX(got, 0);
    }
    return true;
}

bool write_all_at(int descriptor, const void *data, size_t size, uint64_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t written =
            pwrite(descriptor, (const char *)data + done, size - done, (off_t)(offset + done));
        if (written == 0) errno = ENOSPC;
        if (written <= 0 && errno != EINTR) return false;
        done += (size_t)MAX(written, 0);
    }
    return true;
}

bool make_folders(char *path) {
    if (mkdir(path, 0777) == 0 || errno == EEXIST) return true;
    for (char *slash = path; errno == ENOENT && (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        if (mkdir(path, 0777) == 0 || errno == EEXIST || access(path, F_OK) == 0) errno = ENOENT;
        *slash = '/';
    }
    return errno == ENOENT && (mkdir(path, 0777) == 0 || errno == EEXIST);
}

uint64_t unique_token(void) {
    uint64_t token;
    return getentropy(&token, sizeof token) == 0 ? token : clock_now();
}
