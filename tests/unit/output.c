#include "runtime/launch/executor_setup.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static int driver[2];

static void send_lines(const void *unused, const struct message *message) {
    (void)unused;
    dprintf(driver[1], "%.*s", (int)message->payload.size, message->payload.data);
}

static void send_lines_and_die(const void *unused, const struct message *message) {
    send_lines(unused, message);
    raise(SIGKILL);
}

Test(output, lines_sent_just_before_a_kill_are_not_sent_again) {
    cr_assert_eq(pipe(driver), 0);
    struct exit_record *record = exit_record_new();
    dprintf(record->streams[0].pipe[1], "one\ntwo\n");
    pid_t executor = fork();
    if (executor == 0) output_salvage(record->streams, send_lines_and_die, NULL);
    cr_assert_eq(waitpid(executor, NULL, 0), executor);
    dprintf(record->streams[0].pipe[1], "three");
    output_salvage(record->streams, send_lines, NULL);
    exit_record_free(record);
    char received[64] = "";
    cr_assert_gt(read(driver[0], received, sizeof received - 1), 0);
    cr_assert_str_eq(received, "one\ntwo\nthree\n");
}
