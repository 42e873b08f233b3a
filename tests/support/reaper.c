#include "support/reaper.h"

#include "runtime/launch/process.h"

#include <criterion/criterion.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static bool process_read(pid_t pid, struct process *process) {
    char text[512];
    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    ssize_t size = read(file, text, sizeof text - 1);
    close(file);
    if (size <= 0) return false;
    text[size] = 0;
    const char *name = strchr(text, '(') + 1;
    const char *name_end = strrchr(text, ')');
    *process = (struct process){
        .pid = pid, .state = name_end[2], .parent = (pid_t)strtol(name_end + 3, NULL, 10)};
    snprintf(process->name, sizeof process->name, "%.*s", (int)(name_end - name), name);
    return true;
}

bool process_read_descendant(pid_t ancestor, pid_t pid, struct process *process) {
    if (pid <= 0 || !process_read(pid, process) || process->state == 'Z') return false;
    for (struct process step = *process; step.parent != ancestor;) {
        if (process_read(step.parent, &step)) continue;
        /* A parent that has just ended has left its children to another, so the walk starts again.
         */
        bool has_ended = step.parent > 0 && kill(step.parent, 0) != 0 && errno == ESRCH;
        if (!has_ended || !process_read(pid, &step)) return false;
    }
    return true;
}

size_t process_list_descendants(pid_t ancestor, struct process *processes, size_t capacity) {
    DIR *folder = opendir("/proc");
    if (!folder) abort();
    size_t count = 0;
    for (struct dirent *entry; count < capacity && (entry = readdir(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        count += process_read_descendant(ancestor, pid, &processes[count]);
    }
    closedir(folder);
    return count;
}

static void apply_setting(const char *setting) {
    const char *equals = strchr(setting, '=');
    if (!equals) {
        unsetenv(setting);
        return;
    }
    char name[256];
    snprintf(name, sizeof name, "%.*s", (int)(equals - setting), setting);
    setenv(name, equals + 1, 1);
}

static _Noreturn void become_command(const struct command *command, int terminal) {
    for (int number = 1; number < NSIG; number++) signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setsid();
    /* Opened again, it becomes the new session's controlling terminal. */
    if (terminal >= 0) terminal = open(ptsname(command->terminal), O_RDWR);
    dup2(terminal >= 0 ? terminal : command->input, STDIN_FILENO);
    dup2(terminal >= 0 ? terminal : command->output, STDOUT_FILENO);
    dup2(terminal >= 0 ? terminal : command->errors, STDERR_FILENO);
    close_others(-1);
    for (const char *const *setting = command->settings; *setting; setting++)
        apply_setting(*setting);
    if (chdir(command->folder) == 0) execvp(command->words[0], (char *const *)command->words);
    fprintf(stderr, "cannot run %s: %s\n", command->words[0], strerror(errno));
    _exit(127);
}

static void copy_terminal(const struct command *command) {
    struct pollfd master = {.fd = command->terminal, .events = POLLIN};
    char chunk[4096];
    while (poll(&master, 1, 0) > 0) {
        ssize_t size = read(master.fd, chunk, sizeof chunk);
        if (size <= 0 || write(command->output, chunk, (size_t)size) != size) return;
    }
}

/* Reports the command's end. False once no descendant is left. */
static bool reap_ended(pid_t command_pid, int socket) {
    int status;
    pid_t ended;
    while ((ended = waitpid(-1, &status, WNOHANG)) > 0) {
        int code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        if (ended == command_pid) send(socket, &code, sizeof code, MSG_NOSIGNAL);
    }
    return ended == 0;
}

static void kill_descendants(void) {
    struct process processes[MOST_PROCESSES];
    do {
        size_t count = process_list_descendants(getpid(), processes, MOST_PROCESSES);
        for (size_t i = 0; i < count; i++) kill(processes[i].pid, SIGKILL);
    } while (wait(NULL) > 0);
}

/* Holding the test's descriptors would hide its end from other reapers, and hold input open. */
static void close_unrelated(const struct command *command, int socket) {
    for (int file = 0; file < 256; file++)
        if (file > STDERR_FILENO && file != socket && file != command->input &&
            file != command->output && file != command->errors && file != command->terminal)
            close(file);
}

static _Noreturn void run_reaper(const struct command *command, int socket) {
    close_unrelated(command, socket);
    setsid();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    signal(SIGCHLD, SIG_DFL);
    sigset_t child_ended;
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_ended, NULL);
    /* While this stays open the master never reports a hang-up. */
    int terminal = command->terminal < 0 ? -1 : open(ptsname(command->terminal), O_RDWR | O_NOCTTY);
    pid_t command_pid = fork();
    if (command_pid == 0) become_command(command, terminal);
    send(socket, &command_pid, sizeof command_pid, MSG_NOSIGNAL);

    struct pollfd watched[] = {{.fd = socket, .events = POLLIN},
                               {.fd = signalfd(-1, &child_ended, SFD_NONBLOCK), .events = POLLIN},
                               {.fd = command->terminal, .events = POLLIN}};
    while (reap_ended(command_pid, socket) && !watched[0].revents) {
        poll(watched, 3, -1);
        struct signalfd_siginfo drained;
        while (read(watched[1].fd, &drained, sizeof drained) > 0) continue;
        copy_terminal(command);
    }
    kill_descendants();
    copy_terminal(command);
    _exit(0);
}

void reaper_start(struct reaper *reaper, const struct command *command) {
    int sockets[2];
    cr_assert(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) == 0);
    *reaper = (struct reaper){.pid = fork(), .socket = sockets[0]};
    if (reaper->pid == 0) run_reaper(command, sockets[1]);
    close(sockets[1]);
    cr_assert(recv(reaper->socket, &reaper->command_pid, sizeof(pid_t), 0) == sizeof(pid_t) &&
                  reaper->command_pid > 0,
              "cannot start a process for %s", command->words[0]);
}

void reaper_poll(struct reaper *reaper, int milliseconds) {
    if (reaper->all_ended) return;
    if (poll(&(struct pollfd){.fd = reaper->socket, .events = POLLIN}, 1, milliseconds) <= 0)
        return;
    if (recv(reaper->socket, &reaper->status, sizeof reaper->status, 0) > 0)
        reaper->command_ended = true;
    else
        reaper_stop(reaper);
}

void reaper_stop(struct reaper *reaper) {
    if (reaper->all_ended) return;
    close(reaper->socket);
    waitpid(reaper->pid, NULL, 0);
    reaper->all_ended = true;
}
