#include "worker.h"

#include "base/alloc.h"

#define STACK_BYTES MIB

void worker_init(struct worker *worker, const char *name) {
    *worker = (struct worker){
        .name = name, .lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};
    STAILQ_INIT(&worker->queue);
}

/* NULL once the worker is stopping and has nothing left. */
static struct errand *next_errand(struct worker *worker) {
    pthread_mutex_lock(&worker->lock);
    while (STAILQ_EMPTY(&worker->queue) && !worker->stopping)
        pthread_cond_wait(&worker->wake, &worker->lock);
    struct errand *errand = STAILQ_FIRST(&worker->queue);
    if (errand) STAILQ_REMOVE_HEAD(&worker->queue, link);
    pthread_mutex_unlock(&worker->lock);
    return errand;
}

static void *work(void *argument) {
    struct worker *worker = argument;
    pthread_setname_np(pthread_self(), worker->name);
    for (struct errand *errand; (errand = next_errand(worker));) errand->run(errand);
    return NULL;
}

static void start(struct worker *worker) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    if (pthread_create(&worker->thread, &attributes, work, worker)) out_of_memory(STACK_BYTES);
    pthread_attr_destroy(&attributes);
    worker->started = true;
}

void worker_submit(struct worker *worker, struct errand *errand) {
    pthread_mutex_lock(&worker->lock);
    STAILQ_INSERT_TAIL(&worker->queue, errand, link);
    if (!worker->started) start(worker);
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_signal(&worker->wake);
}

void worker_fini(struct worker *worker) {
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_cond_signal(&worker->wake);
    pthread_mutex_unlock(&worker->lock);
    if (worker->started) pthread_join(worker->thread, NULL);
}
