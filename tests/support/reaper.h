/* A reaper is the process between a test and the command it launches. Every descendant of the
 * command stays a descendant of the reaper, detached or not, so the reaper ends exactly when the
 * last of them has. If the test ends first, however it does, the reaper kills them. */
#ifndef SUPPORT_REAPER_H
#define SUPPORT_REAPER_H

#include <stdbool.h>
#include <sys/types.h>

struct command {
    const char *const *words;    /* ends with NULL, like the next */
    const char *const *settings; /* applied in order */
    const char *folder;
    int input, output, errors;
    int terminal; /* a pseudo-terminal's master, copied to `output`, that replaces all three; or -1
                   */
};

struct reaper {
    pid_t pid;
    pid_t command_pid;
    int socket;
    bool command_ended;
    int status; /* the command's, as a shell gives it */
    bool all_ended;
};

void reaper_start(struct reaper *reaper, const struct command *command);
/* Waits up to `milliseconds` for the command's end or the reaper's. */
void reaper_poll(struct reaper *reaper, int milliseconds);
/* Kills whatever is left, and waits for that. */
void reaper_stop(struct reaper *reaper);

struct process {
    pid_t pid;
    pid_t parent;
    char state;
    char name[32];
};

/* False unless `pid` is alive and descends from `ancestor`. */
bool process_read_descendant(pid_t ancestor, pid_t pid, struct process *process);
/* Fills up to `capacity` entries, and returns how many. */
size_t process_list_descendants(pid_t ancestor, struct process *processes, size_t capacity);

enum { MOST_PROCESSES = 256 };

#endif
