#include "record/incident/requests.h"

#include "support/clock.h"

#define POLL_NS (200 * NS_PER_US)

enum place_state {
    EMPTY,
    CLAIMED,
    SUBMITTED,
    SPENT,
};

static struct {
    _Atomic enum place_state state;
    union request request;
} places[REQUEST_KINDS];

static sem_t wake;
static atomic_bool is_closed;

bool requests_open(void)
{
    return sem_init(&wake, 0, 0) == 0;
}

union request *request_claim(enum request_kind kind)
{
    bool is_ours = !is_closed && atomic_compare_exchange_strong(
                                     &places[kind].state, &(enum place_state){EMPTY}, CLAIMED);
    return is_ours ? &places[kind].request : NULL;
}

void request_submit(enum request_kind kind)
{
    places[kind].state = SUBMITTED;
    requests_wake();
}

static bool is_waiting(enum request_kind kind)
{
    enum place_state state = places[kind].state;
    return (state == CLAIMED || state == SUBMITTED) && !is_closed;
}

void request_await(enum request_kind kind, uint64_t deadline_ns)
{
    for (uint64_t now_ns; is_waiting(kind) && (now_ns = clock_now()) < deadline_ns;)
        clock_sleep_until(now_ns + POLL_NS);
}

bool request_was_made(enum request_kind kind)
{
    return places[kind].state != EMPTY;
}

void requests_wake(void)
{
    sem_post(&wake);
}

void requests_wait(uint64_t deadline_ns)
{
    clock_wait_on(&wake, deadline_ns);
}

const union request *request_find(enum request_kind kind)
{
    return places[kind].state == SUBMITTED ? &places[kind].request : NULL;
}

void request_finish(enum request_kind kind)
{
    places[kind].state = kind <= REQUEST_REPORT ? SPENT : EMPTY;
}

void requests_close(void)
{
    is_closed = true;
}
