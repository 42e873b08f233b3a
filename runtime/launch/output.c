#include "runtime/launch/output.h"

#include "runtime/base/alloc.h"
#include "runtime/base/clock.h"
#include "runtime/base/system.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Past this backlog the pipes are left to fill, which holds up whoever prints. */
#define BACKLOG_LIMIT MIB

static struct {
    pthread_mutex_t lock;
    struct output_stream *streams;
    struct transport *transport; /* NULL unless forwarding */
    pthread_t thread;
    int stop;
} output = {.lock = PTHREAD_MUTEX_INITIALIZER};

void output_open(struct output_stream streams[2]) {
    for (int i = 0; i < 2; i++) {
        must(pipe2(streams[i].pipe, O_CLOEXEC) == 0, "make a pipe");
        fcntl(streams[i].pipe[0], F_SETFL, O_NONBLOCK);
        streams[i].start = streams[i].end = 0;
    }
}

void output_capture(struct output_stream streams[2]) {
    static char buffer[BUFSIZ];
    output.streams = streams;
    dup2(streams[0].pipe[1], STDOUT_FILENO);
    dup2(streams[1].pipe[1], STDERR_FILENO);
    setvbuf(stdout, buffer, _IOLBF, sizeof buffer);
}

static void move_to_front(struct output_stream *stream) {
    size_t start = stream->start;
    size_t end = atomic_exchange(&stream->end, 0);
    /* A crashing executor may have overwritten these, so they are checked. */
    size_t size = start <= end && end <= LONGEST_LINE ? end - start : 0;
    if (size && start) memmove(stream->text, stream->text + start, size);
    stream->start = 0;
    stream->end = size;
}

/* Empties one pipe, and passes on whole lines. If `last`, an unfinished line is given an end. */
static void forward(struct output_stream streams[2], uint32_t index, bool last, output_sink *sink,
                    const void *destination) {
    struct output_stream *stream = &streams[index];
    for (bool full = true; full;) {
        move_to_front(stream);
        ssize_t got = read(stream->pipe[0], stream->text + stream->end, LONGEST_LINE - stream->end);
        stream->end += (size_t)MAX(got, 0);
        full = stream->end == LONGEST_LINE;
        if (last && !full && stream->end && stream->text[stream->end - 1] != '\n')
            stream->text[stream->end++] = '\n';
        const char *newline = memrchr(stream->text, '\n', stream->end);
        if (!newline && !full) return;
        /* They count as sent beforehand, because a kill mostly lands as a system call returns, and
         * the supervisor would then send them again. */
        stream->start = newline ? (size_t)(newline + 1 - stream->text) : LONGEST_LINE;
        sink(destination, &(struct message){.kind = MSG_OUTPUT,
                                            .output.stream = index + 1,
                                            .payload = {stream->text, stream->start}});
    }
}

static void send_to_driver(const void *unused, const struct message *message) {
    (void)unused;
    transport_send(output.transport, DRIVER, message);
}

static void watch_pipes(struct pollfd polls[2]) {
    for (int i = 0; i < 2; i++)
        polls[i] = (struct pollfd){.fd = output.streams[i].pipe[0], .events = POLLIN};
}

void output_flush(void) {
    if (!output.streams) return;
    struct pollfd polls[2];
    watch_pipes(polls);
    /* Polling first spares idle threads from queueing for the lock behind a system call. Taking the
     * lock even so waits for lines that another thread has read and not yet sent. */
    poll_until(polls, 2, 0);
    pthread_mutex_lock(&output.lock);
    for (uint32_t i = 0; i < 2; i++)
        if (polls[i].revents && output.transport)
            forward(output.streams, i, false, send_to_driver, NULL);
    pthread_mutex_unlock(&output.lock);
}

static void *forward_until_stopped(void *argument) {
    struct transport *transport = argument;
    struct pollfd polls[3] = {[2] = {.fd = output.stop, .events = POLLIN}};
    watch_pipes(polls);
    while (poll_until(polls, 3, NO_DEADLINE) && !polls[2].revents) {
        if (transport_backlog(transport, DRIVER) < BACKLOG_LIMIT) output_flush();
        /* Lines gather meanwhile, so that a flood costs few messages and wake-ups. */
        await_readable(output.stop, clock_now() + MILLISECOND / 4);
    }
    return NULL;
}

void output_start(struct transport *transport) {
    if (!output.streams) return;
    pthread_mutex_lock(&output.lock);
    output.transport = transport;
    pthread_mutex_unlock(&output.lock);
    output.stop = wakeup_new();
    service_thread_start(&output.thread, forward_until_stopped, transport);
}

static void flush_stdout(void) {
    if (ftrylockfile(stdout) != 0) return;
    fflush(stdout);
    funlockfile(stdout);
}

void output_stop(void) {
    if (!output.transport) return;
    flush_stdout();
    eventfd_write(output.stop, 1);
    pthread_join(output.thread, NULL);
    close(output.stop);
    pthread_mutex_lock(&output.lock);
    for (uint32_t i = 0; i < 2; i++) {
        /* A task that is still printing must not block with the stream locked. */
        fcntl(output.streams[i].pipe[1], F_SETFL, O_NONBLOCK);
        forward(output.streams, i, true, send_to_driver, NULL);
    }
    output.transport = NULL;
    pthread_mutex_unlock(&output.lock);
}

void output_freeze(void) {
    flush_stdout();
    pthread_mutex_lock(&output.lock);
    while (output.transport && transport_backlog(output.transport, DRIVER))
        poll_until(NULL, 0, clock_now() + MILLISECOND);
}

void output_salvage(struct output_stream streams[2], output_sink *sink, const void *destination) {
    for (uint32_t i = 0; i < 2; i++) {
        forward(streams, i, true, sink, destination);
        close(streams[i].pipe[0]);
        close(streams[i].pipe[1]);
    }
}
