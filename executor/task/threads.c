#include "executor/task/threads.h"

#include "executor/task/fiber.h"
#include "runtime/base/clock.h"
#include "runtime/base/map.h"
#include "runtime/launch/crash.h"

#include <pthread.h>

struct queued {
    struct task task;
    struct queued *next;
};

struct task_threads {
    struct executor *executor;
    pthread_mutex_t lock;
    pthread_cond_t arrived;
    struct queued *first, *last;
    struct map tasks; /* queued or running, by id */
    bool closed;
    ARRAY(pthread_t) threads;
};

static void *run_tasks(void *argument) {
    struct task_threads *pool = argument;
    crash_thread_init();
    pthread_mutex_lock(&pool->lock);
    while (pool->first || !pool->closed) {
        struct queued *taken = pool->first;
        if (!taken) {
            pthread_cond_wait(&pool->arrived, &pool->lock);
            continue;
        }
        pool->first = taken->next;
        pthread_mutex_unlock(&pool->lock);
        task_run(&taken->task);
        pthread_mutex_lock(&pool->lock);
        map_remove(&pool->tasks, taken->task.head.id);
        free(taken);
    }
    pthread_mutex_unlock(&pool->lock);
    crash_thread_fini();
    return NULL;
}

struct task_threads *task_threads_new(struct executor *executor, uint32_t threads) {
    struct task_threads *pool = xmalloc(sizeof *pool);
    *pool = (struct task_threads){.executor = executor,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .arrived = PTHREAD_COND_INITIALIZER};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, TASK_STACK_BYTES);
    pthread_attr_setguardsize(&attributes, MIB);
    for (pthread_t thread; pool->threads.count < threads; array_push(&pool->threads, thread))
        if (pthread_create(&thread, &attributes, run_tasks, pool) != 0)
            out_of_memory(TASK_STACK_BYTES);
    pthread_attr_destroy(&attributes);
    return pool;
}

void task_threads_submit(struct task_threads *pool, struct task_head head) {
    pthread_mutex_lock(&pool->lock);
    if (!pool->closed) {
        struct queued *queued = xcalloc(1, sizeof *queued);
        queued->task.executor = pool->executor;
        queued->task.head = head;
        *(pool->first ? &pool->last->next : &pool->first) = queued;
        pool->last = queued;
        map_put(&pool->tasks, head.id, &queued->task);
    }
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_signal(&pool->arrived);
}

void task_threads_cancel(struct task_threads *pool, uint64_t task) {
    pthread_mutex_lock(&pool->lock);
    struct task *found = map_get(&pool->tasks, task);
    if (found) found->cancelled = true;
    pthread_mutex_unlock(&pool->lock);
}

void task_threads_close(struct task_threads *pool) {
    pthread_mutex_lock(&pool->lock);
    pool->closed = true;
    map_each (entry, &pool->tasks) ((struct task *)entry->value)->cancelled = true;
    pthread_cond_broadcast(&pool->arrived);
    pthread_mutex_unlock(&pool->lock);
}

bool task_threads_join(struct task_threads *pool, uint64_t nanoseconds) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    nanoseconds += (uint64_t)deadline.tv_nsec;
    deadline.tv_sec += (time_t)(nanoseconds / SECOND);
    deadline.tv_nsec = (long)(nanoseconds % SECOND);
    bool all = true;
    array_each (thread, &pool->threads) {
        if (pthread_timedjoin_np(*thread, NULL, &deadline) == 0) continue;
        pthread_detach(*thread);
        all = false;
    }
    return all;
}

void task_threads_free(struct task_threads *pool) {
    map_fini(&pool->tasks);
    array_fini(&pool->threads);
    free(pool);
}
