/* `rdd sql`: what its command line and its prompt share. Main thread. */
#ifndef DRIVER_COMMAND_SQL_H
#define DRIVER_COMMAND_SQL_H

#include <rdd.h>

struct shell {
    rdd_context *context;
    rdd_session *session;
    bool csv;
    bool quiet;
    size_t max_rows; /* the most rows to print in the table format */
};

/* Runs one statement and prints its rows, or else its error after `place`. */
bool shell_execute(struct shell *shell, rdd_bytes statement, const char *place);
/* Runs statements from standard input to its end, going on after errors. False if one failed,
 * unless a person is typing them. */
bool shell_read_input(struct shell *shell, bool prompts);
/* Under an mpirun that a person started on this host, makes the standard streams a terminal until
 * the process ends. Otherwise does nothing. */
void shell_attach_terminal(void);

#endif
