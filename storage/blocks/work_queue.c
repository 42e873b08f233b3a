#include "storage/blocks/work_queue.h"

#include "runtime/base/alloc.h"

#define STACK_BYTES MIB

void work_queue_init(struct work_queue *worker, const char *name) {
    *worker = (struct work_queue){
        .name = name, .lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};
    STAILQ_INIT(&worker->queue);
}

/* NULL once the worker is stopping and has nothing left. */
static struct work_item *next_errand(struct work_queue *worker) {
    pthread_mutex_lock(&worker->lock);
    while (STAILQ_EMPTY(&worker->queue) && !worker->stopping)
        pthread_cond_wait(&worker->wake, &worker->lock);
    struct work_item *item = STAILQ_FIRST(&worker->queue);
    if (item) STAILQ_REMOVE_HEAD(&worker->queue, link);
    pthread_mutex_unlock(&worker->lock);
    return item;
}

static void *work(void *argument) {
    struct work_queue *worker = argument;
    pthread_setname_np(pthread_self(), worker->name);
    for (struct work_item *item; (item = next_errand(worker));) item->run(item);
    return NULL;
}

static void start(struct work_queue *worker) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    if (pthread_create(&worker->thread, &attributes, work, worker)) out_of_memory(STACK_BYTES);
    pthread_attr_destroy(&attributes);
    worker->started = true;
}

void work_queue_submit(struct work_queue *worker, struct work_item *item) {
    pthread_mutex_lock(&worker->lock);
    STAILQ_INSERT_TAIL(&worker->queue, item, link);
    if (!worker->started) start(worker);
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_signal(&worker->wake);
}

void work_queue_fini(struct work_queue *worker) {
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_cond_signal(&worker->wake);
    pthread_mutex_unlock(&worker->lock);
    if (worker->started) pthread_join(worker->thread, NULL);
}
