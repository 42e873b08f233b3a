#include "storage/blocks/work_queue.h"

#include "runtime/base/alloc.h"

#define STACK_BYTES MIB

void work_queue_init(struct work_queue *queue, const char *name) {
    *queue = (struct work_queue){
        .name = name, .lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};
    STAILQ_INIT(&queue->items);
}

/* Waits for an item. Returns NULL once the queue is stopping and empty. */
static struct work_item *next_item(struct work_queue *queue) {
    pthread_mutex_lock(&queue->lock);
    while (STAILQ_EMPTY(&queue->items) && !queue->stopping)
        pthread_cond_wait(&queue->wake, &queue->lock);
    struct work_item *item = STAILQ_FIRST(&queue->items);
    if (item) STAILQ_REMOVE_HEAD(&queue->items, link);
    pthread_mutex_unlock(&queue->lock);
    return item;
}

static void *work(void *argument) {
    struct work_queue *queue = argument;
    pthread_setname_np(pthread_self(), queue->name);
    for (struct work_item *item; (item = next_item(queue));) item->run(item);
    return NULL;
}

static void start(struct work_queue *queue) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    if (pthread_create(&queue->thread, &attributes, work, queue)) out_of_memory(STACK_BYTES);
    pthread_attr_destroy(&attributes);
    queue->started = true;
}

void work_queue_submit(struct work_queue *queue, struct work_item *item) {
    pthread_mutex_lock(&queue->lock);
    STAILQ_INSERT_TAIL(&queue->items, item, link);
    if (!queue->started) start(queue);
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->wake);
}

void work_queue_fini(struct work_queue *queue) {
    pthread_mutex_lock(&queue->lock);
    queue->stopping = true;
    pthread_cond_signal(&queue->wake);
    pthread_mutex_unlock(&queue->lock);
    if (queue->started) pthread_join(queue->thread, NULL);
}
