/* A thread with a queue, for work that the network thread must not wait on. The thread starts with
 * the first errand, so a job that needs none pays nothing. Any thread may submit. */
#ifndef WORKER_H
#define WORKER_H

#include <pthread.h>
#include <stdbool.h>
#include <sys/queue.h>

/* Embed it in the errand's own state. */
struct errand {
    void (*run)(struct errand *errand);
    STAILQ_ENTRY(errand) link;
};

struct worker {
    const char *name;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    STAILQ_HEAD(, errand) queue;
    pthread_t thread;
    bool started;
    bool stopping;
};

void worker_init(struct worker *worker, const char *name);
/* Errands run in the order given. */
void worker_submit(struct worker *worker, struct errand *errand);
/* Runs what is queued, then ends the thread. */
void worker_fini(struct worker *worker);

#endif
