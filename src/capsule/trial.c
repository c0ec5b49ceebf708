#include "capsule/trial.h"

#include "capsule/session.h"
#include "kmd/instruction.h"
#include "kmd/kmd.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/isolate.h"
#include "trace/errors.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#define DUMP_START_NS NS_PER_SECOND
#define DUMP_PAUSE_NS (200 * NS_PER_MS)

enum {
    POLL_MS = 5,
    SMALL_GRID = 16,
    RESIDENT_THREADS = 1 << 18,
    BYTES_PER_THREAD = 256,
};

static size_t log_size(const struct trial *trial)
{
    return sizeof(struct trial_log) + trial->plan->steps.count * sizeof(struct step_result);
}

bool trial_init(struct trial *trial)
{
    trial->log = shared_memory(log_size(trial));
    return trial->log;
}

void trial_deinit(struct trial *trial)
{
    if (trial->log)
        munmap(trial->log, log_size(trial));
}

static struct trace_attempt *attempt_of(struct trial_log *log, const struct sequence *sequence,
                                        size_t step)
{
    return sequence->is_alone ? &log->results[step].alone : &log->results[step].in_order;
}

static bool lie_in_one_freed_buffer(const struct trace_incident *incident, uint64_t low,
                                    uint64_t high)
{
    array_for_each(allocation, &incident->allocations) {
        if (allocation->freed_by && allocation->address < low + TRACE_FAULT_PAGE &&
            high < allocation->address + allocation->size)
            return true;
    }
    return false;
}

/*
 * When many threads run off a buffer at once, the driver records whichever page was first, and that
 * differs from run to run. So pages count as one if they are as near as the launch's threads reach,
 * with nothing mapped between them.
 */
static bool is_same_place(const struct work *work, const struct trace_fault *own)
{
    const struct trace_incident *incident = work->index->incident;
    uint64_t low = MIN(own->address, incident->fault.address);
    uint64_t high = MAX(own->address, incident->fault.address);
    if (low == high || own->access != incident->fault.access)
        return low == high;
    array_for_each(range, &incident->ranges) {
        if (range->start < high && range->end > low)
            return false;
    }
    const uint32_t *grid = work->signature->grid, *block = work->signature->block;
    double threads = (double)grid[0] * grid[1] * grid[2] * block[0] * block[1] * block[2];
    return (double)(high - low) <= MIN(threads, RESIDENT_THREADS) * BYTES_PER_THREAD ||
           lie_in_one_freed_buffer(incident, low, high);
}

/* False too where the driver's record of either fault is missing. */
static bool failed_elsewhere(struct session *session, const struct work *work, CUresult error)
{
    const struct trace_incident *incident = work->index->incident;
    const struct trace_fault *jobs = &incident->fault;
    if (!jobs->kind || error != incident->error)
        return false;
    struct trace_fault own = kmd_fault(error);
    if (!own.kind || own.kind != jobs->kind)
        return own.kind;
    if (!jobs->pc)
        return !is_same_place(work, &own);
    const struct capsule_code *code = capsule_code(session->capsule, work->kernel->code);
    if (!jobs->kernel || !code)
        return false;
    struct cubin cubin = cubin_open(capsule_unpack(code, &session->images), code->size);
    uint64_t offset = jobs->offset;
    return work->kernel->match == GTRACE_MATCH_OTHER ||
           instruction_find(&cubin, work->kernel->name, own.pc, &offset) == GTRACE_MATCH_OTHER ||
           offset != jobs->offset;
}

/* False once CUDA is of no more use. */
static bool run_sequence(const struct trial *trial, struct session *session,
                         const struct sequence *sequence)
{
    struct trial_log *log = trial->log;
    const struct plan_step *steps = trial->plan->steps.items;
    session_reset(session);
    for (size_t i = sequence->first; i < sequence->first + sequence->count; i++) {
        if (!steps[i].can_run)
            continue;
        if (!address_space_load(&session->space, &steps[i].needs)) {
            log->results[i].unread = true;
            continue;
        }
        log->step = i;
        log->step_began_ns = clock_now();
        CUresult result = session_enqueue(session, &steps[i].work);
        if (result == CUDA_SUCCESS)
            result = GPU(&session->gpu, cuStreamSynchronize, NULL);
        log->step_began_ns = 0;
        if (error_info(result)->sticky) {
            *attempt_of(log, sequence, i) = (struct trace_attempt){
                GTRACE_OUTCOME_FAILED, result, failed_elsewhere(session, &steps[i].work, result)};
            return false;
        }
        if (result == CUDA_SUCCESS)
            attempt_of(log, sequence, i)->outcome = GTRACE_OUTCOME_PASSED;
        else
            log->results[i].refusal = result;
    }
    return true;
}

/* A dump holds every resident thread, which for a whole GPU takes 100 MB and many seconds. */
static bool should_narrow(const struct trial *trial, const struct sequence *sequence)
{
    const struct trace_signature *call = trial->plan->steps.items[sequence->first].work.signature;
    return trial->core_dump >= 0 && !(call->flags & GTRACE_FLAG_COOPERATIVE) &&
           (uint64_t)call->grid[0] * call->grid[1] * call->grid[2] > SMALL_GRID;
}

/* A kernel whose last act is the bad access seems to succeed, and its dump comes a little later. */
static void await_core_dump(const struct gpu *gpu, int file)
{
    uint64_t quiet_until_ns = clock_now() + DUMP_START_NS;
    struct stat status;
    for (off_t size = 0; clock_now() < quiet_until_ns && fstat(file, &status) == 0 &&
                         GPU(gpu, cuStreamSynchronize, NULL) == CUDA_SUCCESS;
         size = status.st_size) {
        if (status.st_size != size)
            quiet_until_ns = clock_now() + DUMP_PAUSE_NS;
        poll(NULL, 0, POLL_MS);
    }
}

void trial_run_here(const struct trial *trial, const struct sequence *sequences, size_t count)
{
    struct trial_log *log = trial->log;
    CLEANUP(session_deinit)
    struct session session = {
        .capsule = trial->capsule, .gpu.trouble = log->trouble, .space.memory = trial->memory};
    const span_set *copied = &trial->memory->readable;
    log->sequence = 0;
    bool is_ready = count && session_open(&session, trial->plan, trial->driver, copied) &&
                    address_space_map(&session.space, copied);
    log->free_bytes = session.free_bytes;
    if (!is_ready) {
        log->lacked_room = session.gpu.lacked_room;
        return;
    }
    if (should_narrow(trial, sequences))
        gpu_narrow_context(&session.gpu);
    while (log->sequence < count && run_sequence(trial, &session, &sequences[log->sequence]))
        log->sequence++;
    if (trial->core_dump >= 0)
        await_core_dump(&session.gpu, trial->core_dump);
}

static void set_up_core_dump(int file)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
    setenv("CUDA_ENABLE_COREDUMP_ON_EXCEPTION", file >= 0 ? "1" : "0", true);
    setenv("CUDA_COREDUMP_FILE", path, true);
    setenv("CUDA_COREDUMP_GENERATION_FLAGS",
           "skip_abort,skip_nonrelocated_elf_images,skip_global_memory,skip_shared_memory,"
           "skip_local_memory,skip_constbank_memory",
           true);
}

static void read_errors(int pipe, struct assertion_reader *printed)
{
    char text[16384];
    for (ssize_t size; (size = read(pipe, text, sizeof(text) - 1)) > 0;) {
        text[size] = '\0';
        assertion_read(printed, text);
    }
}

/* One of several suspects gets at most half of the time that was left. */
static bool is_overdue(const struct trial *trial)
{
    uint64_t began_ns = trial->log->step_began_ns, limit_ns = trial->deadline_ns;
    if (began_ns && began_ns < limit_ns && trial->plan->suspects.count > 1 && trial->core_dump < 0)
        limit_ns = began_ns + (limit_ns - began_ns) / 2;
    if (began_ns && trial->step_limit_ns && began_ns + trial->step_limit_ns < limit_ns)
        limit_ns = began_ns + trial->step_limit_ns;
    return limit_ns && clock_now() >= limit_ns;
}

static void watch(const struct trial *trial, const struct sequence *sequences, size_t count,
                  pid_t child, int errors, struct assertion_reader *printed)
{
    struct trial_log *log = trial->log;
    char ending[ENDING_SIZE] = "";
    bool overdue = false;
    while (!isolate_has_ended(child, ending) && !(overdue = is_overdue(trial))) {
        struct pollfd readable = {errors, POLLIN, 0};
        if (poll(&readable, 1, POLL_MS) > 0 && !(readable.revents & POLLIN))
            poll(NULL, 0, 1);
        read_errors(errors, printed);
    }
    if (overdue)
        isolate_kill(child);
    read_errors(errors, printed);
    bool was_cut_short = overdue && log->sequence < count;
    if (was_cut_short && log->step_began_ns)
        attempt_of(log, &sequences[log->sequence], log->step)->outcome = GTRACE_OUTCOME_TIMED_OUT;
    if (was_cut_short && trial->deadline_ns && clock_now() >= trial->deadline_ns)
        snprintf(log->trouble, TROUBLE_SIZE, "its time ran out");
    else if (*ending)
        snprintf(log->trouble, TROUBLE_SIZE, "the process that runs the suspects %s", ending);
}

size_t trial_run(const struct trial *trial, const struct sequence *sequences, size_t count,
                 struct assertion_reader *printed)
{
    struct trial_log *log = trial->log;
    log->sequence = log->step_began_ns = 0;
    int errors[2] = {-1, -1};
    pid_t child = pipe2(errors, O_CLOEXEC) == 0 ? isolate_fork() : -1;
    if (child == 0) {
        dup2(errors[1], STDERR_FILENO);
        set_up_core_dump(trial->core_dump);
        trial_run_here(trial, sequences, count);
        _exit(EXIT_SUCCESS);
    }
    if (child < 0)
        snprintf(log->trouble, TROUBLE_SIZE, "no process could be started: %s", strerror(errno));
    descriptor_close(&errors[1]);
    if (child > 0 && fcntl(errors[0], F_SETFL, O_NONBLOCK) == 0)
        watch(trial, sequences, count, child, errors[0], printed);
    descriptor_close(&errors[0]);
    return log->sequence < count ? log->sequence + 1 : count;
}
