/* `rdd join` and `rdd drain`, which add a host to a running job and take one out. */
#include "driver/command/command.h"

#include "runtime/launch/join_file.h"
#include "runtime/launch/joiner.h"
#include "runtime/launch/registrar.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

static const char join_usage[] =
    "Usage: rdd join FILE\n"
    "\n"
    "Adds an executor on this host to the job that was started with RDD_JOIN_FILE=FILE, and stays\n"
    "until the job ends. It runs the job's program, which must be at the same path here.\n"
    "RDD_THREADS, RDD_MEMORY, RDD_OFF_HEAP_MEMORY and RDD_LOCAL_DIR may be set for this host.\n"
    "SIGTERM moves the executor's data to the others first; Ctrl-C leaves at once.\n";

static const char drain_usage[] =
    "Usage: rdd drain FILE HOST\n"
    "\n"
    "Moves the cached blocks and map outputs of HOST to other hosts, and then ends its executors.\n"
    "FILE is the job's RDD_JOIN_FILE, and HOST is a name as `hostname` gives it there.\n";

/* Returns -1 if the command should go on, and otherwise its exit status. */
static int check_usage(int argc, char **argv, int operands, const char *usage) {
    bool asked = argc > 1 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0);
    if (!asked && argc == operands + 1 && *argv[operands]) return -1;
    fputs(usage, asked ? stdout : stderr);
    return asked ? 0 : EXIT_USAGE;
}

static int report_failure(const char *subcommand, const struct error *error) {
    fprintf(stderr, "rdd %s: %s\n", subcommand, error->message);
    return 1;
}

int command_join(int argc, char **argv) {
    int status = check_usage(argc, argv, 1, join_usage);
    if (status >= 0) return status;
    struct join_file file;
    struct error error;
    if (!join_file_read(argv[1], &file, &error)) return report_failure("join", &error);
    if (chdir(file.directory) == 0) {
        putenv(join_options_variable(&(struct join_options){.contact = file.contact}));
        status = command_execute("join", file.program, file.arguments);
    } else {
        error_set(&error, "cannot enter the job's directory %s: %s", file.directory,
                  strerror(errno));
        status = report_failure("join", &error);
    }
    free(file.words);
    return status;
}

/* Returns a socket to the driver's transport, or -1. */
static int dial_as_client(const struct contact *contact, struct error *error) {
    struct registration registration = {.is_client = true};
    host_describe(&registration.host);
    struct assignment assignment;
    int socket = registrar_apply(contact, &registration, &assignment, error);
    if (socket < 0) return -1;
    close(socket);
    struct dial request = {.address = assignment.bootstrap.driver, .waits_for_process = true};
    return contact_dial(contact, request, (struct peer){assignment.executor, 0}, error);
}

static bool drain(const struct contact *contact, const char *host, struct error *error) {
    int socket = dial_as_client(contact, error);
    if (socket < 0) return false;
    struct message answer;
    struct error refusal;
    bool answered = socket_send_message(
                        socket, &(struct message){.kind = MSG_DRAIN, .payload = rdd_text(host)}) &&
                    socket_receive_message(socket, &answer, &refusal);
    close(socket);
    if (answered && answer.kind == MSG_RETIRE)
        return fail(error, "%s was not drained: %s", host, refusal.message);
    if (!answered || answer.kind != MSG_DRAINED)
        return fail(error, "the job ended before %s was drained", host);
    uint32_t count = answer.drained.executors;
    if (!count) return fail(error, "the job has no executor on a host named %s", host);
    printf("Drained %u executor%s on %s.\n", count, count > 1 ? "s" : "", host);
    if (answer.drained.lost)
        printf("No other executor could take %u of its blocks and map outputs, so they will be "
               "computed again if needed.\n",
               answer.drained.lost);
    return true;
}

int command_drain(int argc, char **argv) {
    int status = check_usage(argc, argv, 2, drain_usage);
    if (status >= 0) return status;
    struct join_file file;
    struct error error;
    if (!join_file_read(argv[1], &file, &error)) return report_failure("drain", &error);
    free(file.words);
    return drain(&file.contact, argv[2], &error) ? 0 : report_failure("drain", &error);
}
