/* The subcommands of `rdd`. Each gets the command line from its own name on, answers
 * --help itself, and returns the exit status. Main thread. */
#ifndef DRIVER_COMMAND_COMMAND_H
#define DRIVER_COMMAND_COMMAND_H

enum { EXIT_USAGE = 2 };

int command_run(int argc, char **argv);
int command_join(int argc, char **argv);
int command_drain(int argc, char **argv);
/* `rdd sql` is itself a job, so its executors are this program again, started with the original
 * command line: the one in /proc/self/cmdline, and in argv from index -1. */
int command_sql(int argc, char **argv);
int command_report(int argc, char **argv);

/* Replaces this process with a program. If it cannot, it says why and returns the exit status. */
int command_execute(const char *subcommand, const char *path, char *const *words);

#endif
