/* A thread with a queue, for work that the network thread must not wait on. The thread starts with
 * the first item, so a job that needs none pays nothing. Any thread may submit. */
#ifndef STORAGE_BLOCKS_WORK_QUEUE_H
#define STORAGE_BLOCKS_WORK_QUEUE_H

#include <pthread.h>
#include <stdbool.h>
#include <sys/queue.h>

/* Embed this in the struct that holds the work's arguments. */
struct work_item {
    void (*run)(struct work_item *item);
    STAILQ_ENTRY(work_item) link;
};

struct work_queue {
    const char *name;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    STAILQ_HEAD(, work_item) items;
    pthread_t thread;
    bool started;
    bool stopping;
};

void work_queue_init(struct work_queue *queue, const char *name);
/* Items run in the order given. */
void work_queue_submit(struct work_queue *queue, struct work_item *item);
/* Runs what is queued, then ends the thread. */
void work_queue_fini(struct work_queue *queue);

#endif
