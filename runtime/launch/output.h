/* What an executor prints, forwarded to the driver as whole lines in MSG_OUTPUT. */
#ifndef RUNTIME_LAUNCH_OUTPUT_H
#define RUNTIME_LAUNCH_OUTPUT_H

#include "runtime/net/transport.h"

#include <stdatomic.h>

/* After the transport started and MSG_HELLO was sent. */
void output_start(struct transport *transport);
/* Sends every whole line printed so far. Task threads call it before MSG_TASK_END; it is cheap. */
void output_flush(void);
/* Sends the rest, before the transport stops. */
void output_stop(void);

/* The rest is for start-up. */

/* Longer lines are forwarded in pieces. */
enum { LONGEST_LINE = 1 << 20 };

/* One of an executor's two output streams, in memory that it shares with its supervisor. */
struct output_stream {
    int pipe[2];
    /* What has been read from the pipe and not yet sent. Both stay valid whenever SIGKILL comes. */
    atomic_size_t start, end;
    char text[LONGEST_LINE];
};

typedef void output_sink(const void *destination, const struct message *message);

void output_open(struct output_stream streams[2]);
/* In the executor: points standard output and error at the pipes. */
void output_capture(struct output_stream streams[2]);
/* In a thread that is crashing: leaves every byte either sent or in `streams`. */
void output_freeze(void);
/* Once the executor has ended or frozen its output: passes on the rest, and closes the pipes. */
void output_salvage(struct output_stream streams[2], output_sink *sink, const void *destination);

#endif
