/*
 * The frame around every entry point: CUPTI's callbacks, the driver's one lock, and the checks that
 * many calls share. Everything in this folder runs under that lock unless it says otherwise.
 */
#ifndef GTRACE_FAKE_DRIVER_CALL_H
#define GTRACE_FAKE_DRIVER_CALL_H

#include "../host/clock.h"
#include "list.h"
#include "support/compiler.h"

enum call_rule {
    ANY_TIME = 0,
    BEFORE_INIT = 1 << 0,
    IN_CONTEXT = 1 << 1, /* needs a current context, and returns its sticky error */
    UNSAFE = 1 << 2,     /* forbidden during a capture that is not relaxed */
};

struct call {
    CUpti_CallbackId id;
    CUpti_CallbackData data;
    uint64_t correlation_data;
    unsigned rules;
    bool per_thread; /* a null stream is the thread's own */
    bool observed;
    bool locked;
    struct call *outer;
};

/* From FAKE_CUDA_ variables: see README. */
struct fake_settings {
    uint64_t devices;
    uint64_t memory_mb;
    uint64_t queue;
    uint64_t freeze_us;
    uint64_t real_clock;
    uint64_t recovery_ms;
    uint64_t record_ms;
    uint64_t switch_times_out;
    uint64_t mps;
    uint64_t holds_data;
    uint64_t launch_blocking;
};

extern struct fake_settings fake_settings;
extern struct fake_counts fake_counts;
extern __thread struct call *this_call;

#define TRY(expression)                                                                            \
    do {                                                                                           \
        CUresult failure = (expression);                                                           \
        if (failure != CUDA_SUCCESS)                                                               \
            return failure;                                                                        \
    } while (0)

#define REQUIRE(condition, error) TRY((condition) ? CUDA_SUCCESS : (error))

/* Logs the message as cuLogs does, and gives the error back. */
CUresult explained(CUresult error, const char *message);

/* The kernel's name for the callbacks of a launch, or NULL. Needs no lock. */
const char *launch_symbol(CUpti_CallbackId id, const void *params);

CUresult call_enter(struct call *call);
CUresult call_leave(struct call *call, CUresult result);

#define TRACED_CALL(name, number, params, call_rules, is_per_thread, work)                         \
    struct call call = {.id = (number),                                                            \
                        .data = {.functionName = (name), .functionParams = (params)},              \
                        .rules = (call_rules),                                                     \
                        .per_thread = (is_per_thread)};                                            \
    CUresult refusal = call_enter(&call);                                                          \
    return call_leave(&call, refusal ? refusal : (work))

#define ENTRY_POINT(name, body, rules, per_thread, signature, ...)                                 \
    FAKE_EXPORT CUresult name signature;                                                           \
    CUresult name signature                                                                        \
    {                                                                                              \
        name##_params call_params = {__VA_ARGS__};                                                 \
        TRACED_CALL(#name, CUPTI_DRIVER_TRACE_CBID_##name, &call_params, rules, per_thread,        \
                    body(__VA_ARGS__));                                                            \
    }

/* Defines an entry point, whose body follows. The signature's names are repeated after it. */
#define DRIVER_CALL(name, rules, signature, ...)                                                   \
    static CUresult name##_body signature;                                                         \
    ENTRY_POINT(name, name##_body, rules, false, signature, __VA_ARGS__)                           \
    static CUresult name##_body signature

/* The same, with a twin for the per-thread default stream: the suffix is _ptsz or _ptds. */
#define STREAM_CALL(name, suffix, rules, signature, ...)                                           \
    static CUresult name##_body signature;                                                         \
    ENTRY_POINT(name##suffix, name##_body, rules, true, signature, __VA_ARGS__)                    \
    DRIVER_CALL(name, rules, signature, __VA_ARGS__)

#define DRIVER_CALL_WITHOUT_PARAMETERS(name, rules, work)                                          \
    FAKE_EXPORT CUresult name(void);                                                               \
    CUresult name(void)                                                                            \
    {                                                                                              \
        TRACED_CALL(#name, CUPTI_DRIVER_TRACE_CBID_##name, NULL, rules, false, work);              \
    }

/* Locking also brings the GPU up to the present. */
void driver_lock(void);
void driver_unlock(void);

/* Sleeps without the lock. */
void driver_pause(uint64_t duration_ns);

/* The call that meets an error first spins through this, and others sleep behind it. */
void driver_recover(void);

/* Starts a detached thread with every signal blocked. */
void driver_start_thread(void *(*body)(void *), void *argument);

/* Fires a resource callback. As in the real driver, the lock stays held. */
void announce_resource(CUpti_CallbackId id, CUcontext context, CUstream stream, void *descriptor);

/* Ends the test: the real driver would have crashed, hung or corrupted memory here. */
_Noreturn void misuse(const char *what);

#endif
