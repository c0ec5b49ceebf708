#include "gpu.h"

#include "context.h"
#include "module.h"
#include "stream.h"

#include <pthread.h>

#define POLL_NS (100 * NS_PER_US)
#define TICK_NS (500 * NS_PER_US)

static struct list running;  /* latest due first */
static struct list runnable; /* about to start */
static struct list spare_tasks;
static uint64_t now_ns;
static void (*execution_hook)(const struct fake_execution *execution);

uint64_t gpu_time(void)
{
    return now_ns;
}

struct task *task_create(CUstream stream, const struct action *action)
{
    struct task *task = list_reuse(&spare_tasks, sizeof(*task));
    *task = (struct task){
        .references = 2, /* the caller's, and the GPU's until it finishes */
        .obstacles = 1,
        .followers = task->followers,
        .companions = task->companions,
        .context = stream->context,
        .stream = stream,
        .context_id = stream->context->id,
        .stream_id = stream->id,
        .correlation_id = this_call ? this_call->data.correlationId : 0,
    };
    if (action)
        task->action = *action;
    return task;
}

void task_drop(struct task **slot)
{
    if (*slot && --(*slot)->references == 0)
        list_add(&spare_tasks, *slot);
    *slot = NULL;
}

void task_assign(struct task **slot, struct task *task)
{
    if (task)
        task->references++;
    task_drop(slot);
    *slot = task;
}

bool task_is_finished(const struct task *task)
{
    return !task || task->state == TASK_FINISHED;
}

void task_follow(struct task *task, struct task *earlier)
{
    if (task_is_finished(earlier))
        return;
    task->obstacles++;
    list_add(&earlier->followers, task);
}

void task_accompany(struct task *task, struct task *earlier)
{
    if (!earlier || earlier->state != TASK_WAITING)
        return;
    task->obstacles++;
    list_add(&earlier->companions, task);
}

static bool is_frozen(const struct task *task)
{
    return task->context->id != task->context_id || task->context->error;
}

static void clear_obstacle(struct task *task)
{
    if (--task->obstacles == 0)
        list_add(&runnable, task);
}

static void release_all(struct list *waiting)
{
    list_for_each(struct task, task, waiting)
        clear_obstacle(task);
    waiting->count = 0;
}

static void schedule(struct task *task, uint64_t due_ns)
{
    size_t index = running.count;
    while (index && ((struct task *)running.items[index - 1])->due_ns <= due_ns)
        index--;
    task->due_ns = due_ns;
    list_insert(&running, index, task);
}

static void *run_host_function(void *argument)
{
    struct task *task = argument;
    task->action.host_function(task->action.host_data);
    driver_lock();
    schedule(task, now_ns);
    driver_unlock();
    return NULL;
}

static void start_runnable(uint64_t time_ns)
{
    while (runnable.count) {
        struct task *task = runnable.items[--runnable.count];
        if (is_frozen(task))
            continue;
        task->state = TASK_RUNNING;
        task->start_ns = time_ns;
        task->outcome = action_start(&task->action, task->context);
        if (task->action.kind == ACTION_HOST_FUNCTION)
            driver_start_thread(run_host_function, task);
        else
            schedule(task, time_ns + task->outcome.duration_ns);
        release_all(&task->companions);
    }
}

void task_submit(struct task *task)
{
    clear_obstacle(task);
    start_runnable(now_ns);
}

static void report_execution(const struct task *task)
{
    const struct action *action = &task->action;
    if (!execution_hook || action->kind < ACTION_KERNEL || action->kind > ACTION_MEMSET)
        return;
    static const enum fake_work work_of[] = {
        [ACTION_KERNEL] = FAKE_WORK_KERNEL,
        [ACTION_COPY] = FAKE_WORK_COPY,
        [ACTION_MEMSET] = FAKE_WORK_MEMSET,
    };
    execution_hook(&(struct fake_execution){
        .work = work_of[action->kind],
        .start_ns = task->start_ns,
        .end_ns = task->due_ns,
        .device = task->context->device,
        .context_id = task->context_id,
        .stream_id = task->stream_id,
        .correlation_id = task->correlation_id,
        .node_id = task->node_id,
        .name = action->function ? action->function->name : NULL,
        .grid = {action->grid[0], action->grid[1], action->grid[2]},
        .block = {action->block[0], action->block[1], action->block[2]},
        .shared_bytes = action->shared_bytes,
        .bytes = action->bytes,
    });
}

static void finish(struct task *task)
{
    task->state = TASK_FINISHED;
    if (task->takes_queue_slot && task->stream->id == task->stream_id)
        task->stream->queued--;
    report_execution(task);
    release_all(&task->followers);
    start_runnable(task->due_ns);
    task_drop(&task);
}

static void fail(struct task *task)
{
    CUcontext context = task->context;
    bool is_in_sm =
        task->outcome.error == CUDA_ERROR_MISALIGNED_ADDRESS || task->outcome.is_in_shared;
    context->fault = task->outcome;
    if (is_in_sm && task->action.function)
        context->pc = function_find_store(task->action.function, task->outcome.is_in_shared);
    context_freeze(context, task->outcome.error, task->due_ns);
    if (!task->outcome.seems_to_finish || !running.count)
        return;
    task->state = TASK_FINISHED;
    list_for_each(struct task, follower, &task->followers) {
        if (follower->action.kind == ACTION_NOTHING && follower->obstacles == 1)
            follower->state = TASK_FINISHED;
    }
}

static void handle_due(struct task *task)
{
    bool was_waiting = task->was_waiting;
    task->was_waiting = action_is_waiting(&task->action, &task->outcome);
    if (task->was_waiting)
        schedule(task, now_ns + POLL_NS);
    else if (was_waiting) /* When the wait ended is unknown, and it must not end too early. */
        schedule(task, now_ns);
    else if (task->outcome.error)
        fail(task);
    else
        finish(task);
}

void gpu_advance(void)
{
    now_ns = fake_now();
    while (running.count && ((struct task *)running.items[running.count - 1])->due_ns <= now_ns) {
        struct task *task = running.items[--running.count];
        if (!is_frozen(task))
            handle_due(task);
    }
}

CUresult task_wait(struct task *task)
{
    CLEANUP(task_drop) struct task *held = NULL;
    task_assign(&held, task);
    gpu_advance();
    while (!task_is_finished(task)) {
        REQUIRE(task->context->id == task->context_id, CUDA_ERROR_CONTEXT_IS_DESTROYED);
        TRY(context_status(task->context));
        driver_pause(POLL_NS);
    }
    return CUDA_SUCCESS;
}

/* Memory must change, and host functions run, even while nobody calls the driver. */
static void *keep_time(void *unused)
{
    pthread_setname_np(pthread_self(), "fake-gpu");
    for (driver_lock();;) {
        driver_pause(running.count ? TICK_NS : 4 * TICK_NS);
        context_print_due_message();
    }
    return unused;
}

void gpu_start(void)
{
    driver_start_thread(keep_time, NULL);
}

void fake_catch_up(void)
{
    driver_lock();
    driver_unlock();
}

void fake_set_execution_hook(void (*hook)(const struct fake_execution *execution))
{
    driver_lock();
    execution_hook = hook;
    driver_unlock();
}
