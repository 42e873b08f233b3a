#include "executor/task/fiber.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

#define GUARD_BYTES MIB

/* Sanitizers must be told of each change of stack. These exist only when one is linked in. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#define IF_LINKED __attribute__((weak, visibility("default")))
IF_LINKED void __sanitizer_start_switch_fiber(void **save, const void *bottom, size_t size);
IF_LINKED void __sanitizer_finish_switch_fiber(void *saved, const void **bottom, size_t *size);
IF_LINKED void __asan_unpoison_memory_region(const volatile void *start, size_t size);
IF_LINKED void *__tsan_get_current_fiber(void);
IF_LINKED void *__tsan_create_fiber(unsigned flags);
IF_LINKED void __tsan_destroy_fiber(void *fiber);
IF_LINKED void __tsan_switch_to_fiber(void *fiber, unsigned flags);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

struct stack_context {
    ucontext_t context;
    const void *stack;
    size_t stack_size;
    void *tsan;
};

struct fiber {
    struct stack_context inside, outside;
    char *mapping;
    void (*body)(void *owner);
    void *owner;
    bool finished;
};

static _Thread_local struct fiber *starting;
static atomic_uint live_fibers;

static void finish_switch(void *saved, struct stack_context *from) {
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(saved, &from->stack, &from->stack_size);
}

/* This does the work of swapcontext, which AddressSanitizer would intercept and warn about. */
static void switch_stacks(struct stack_context *from, struct stack_context *to, bool will_return) {
    void *saved = NULL;
    volatile bool resumed = false;
    getcontext(&from->context);
    if (!resumed) {
        resumed = true;
        if (__sanitizer_start_switch_fiber)
            __sanitizer_start_switch_fiber(will_return ? &saved : NULL, to->stack, to->stack_size);
        if (__tsan_switch_to_fiber) {
            from->tsan = __tsan_get_current_fiber();
            __tsan_switch_to_fiber(to->tsan, 0);
        }
        setcontext(&to->context);
    }
    finish_switch(saved, to);
}

static void enter(void) {
    struct fiber *fiber = starting;
    finish_switch(NULL, &fiber->outside);
    fiber->body(fiber->owner);
    fiber->finished = true;
    switch_stacks(&fiber->inside, &fiber->outside, false);
}

static void prepare(struct fiber *fiber) {
    getcontext(&fiber->inside.context);
    fiber->inside.context.uc_stack =
        (stack_t){.ss_sp = fiber->mapping + GUARD_BYTES, .ss_size = TASK_STACK_BYTES};
    makecontext(&fiber->inside.context, enter, 0);
}

struct fiber *fiber_new(void (*body)(void *owner), void *owner) {
    if (atomic_fetch_add(&live_fibers, 1) >= MAX_FIBERS) {
        live_fibers--;
        return NULL;
    }
    char *mapping = mmap(NULL, GUARD_BYTES + TASK_STACK_BYTES, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (mapping == MAP_FAILED || mprotect(mapping, GUARD_BYTES, PROT_NONE) != 0)
        out_of_memory(TASK_STACK_BYTES);
    struct fiber *fiber = xmalloc(sizeof *fiber);
    *fiber = (struct fiber){
        .inside = {.stack = mapping + GUARD_BYTES, .stack_size = TASK_STACK_BYTES},
        .mapping = mapping,
        .body = body,
        .owner = owner,
    };
    if (__tsan_create_fiber) fiber->inside.tsan = __tsan_create_fiber(0);
    prepare(fiber);
    return fiber;
}

bool fiber_resume(struct fiber *fiber) {
    starting = fiber;
    if (!fiber->finished) switch_stacks(&fiber->outside, &fiber->inside, true);
    return !fiber->finished;
}

void fiber_yield(struct fiber *fiber) { switch_stacks(&fiber->inside, &fiber->outside, true); }

void fiber_free(struct fiber *fiber) {
    if (__tsan_destroy_fiber) __tsan_destroy_fiber(fiber->inside.tsan);
    if (__asan_unpoison_memory_region)
        __asan_unpoison_memory_region(fiber->inside.stack, TASK_STACK_BYTES);
    munmap(fiber->mapping, GUARD_BYTES + TASK_STACK_BYTES);
    free(fiber);
    live_fibers--;
}
