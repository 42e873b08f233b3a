/* Wrappers that give system calls their retries and usual set-up. Any thread. */
#ifndef RUNTIME_BASE_SYSTEM_H
#define RUNTIME_BASE_SYSTEM_H

#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NO_DEADLINE UINT64_MAX

/* For failures that no caller could recover from. Unless `succeeded`, it prints "cannot ACTION"
 * with errno, and ends the process. */
void must(bool succeeded, const char *action);

/* Starts one of the library's own threads. It blocks all signals but faults, so that those sent
 * to the process reach the user's threads. */
void service_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* A condition variable whose timed waits go by clock_now. The wait is false if the deadline passed.
 */
void condition_init(pthread_cond_t *condition);
bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline);

/* An eventfd that never blocks. */
int wakeup_new(void);

/* poll, until a deadline on clock_now. False if nothing was ready by then. */
bool poll_until(struct pollfd *descriptors, size_t count, uint64_t deadline);
bool await_readable(int descriptor, uint64_t deadline);

/* Whole transfers on a blocking socket, with no SIGPIPE. False on an error or an early end. */
bool send_exactly(int socket, const void *data, size_t size);
bool receive_exactly(int socket, void *data, size_t size);

/* Writes all of `data` at that offset of a file. False, with errno set, if it cannot. */
bool write_all_at(int descriptor, const void *data, size_t size, uint64_t offset);

/* Makes `path` and the folders above it, where they are missing. It changes `path` meanwhile. */
bool make_folders(char *path);
/* A random number, for a name that no other process or job will choose. */
uint64_t unique_token(void);

#endif
