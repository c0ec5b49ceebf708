#include "record/cuda/driver_log.h"

#include "record/cuda/driver.h"
#include "record/host/own_thread.h"
#include "support/clock.h"

#include <string.h>

/* Follows every failing call, and only repeats its result. */
#define RESULT_PREFIX "Returning "

/* Older headers lack cuLogsRegisterCallback. */
typedef void log_callback(void *data, int level, const char *message, size_t length);
typedef CUresult log_register(log_callback *callback, void *data, void **handle);

static __thread struct {
    uint64_t time_ns;
    char text[240];
} latest;

/* The driver calls this on the failing thread, inside the failing call. */
static void keep(void *data, int level, const char *message, size_t length)
{
    (void)data;
    (void)level;
    /* Some of gtrace's own calls fail, within the program's call. */
    if (this_thread.inside_gtrace || (length >= strlen(RESULT_PREFIX) &&
                                      memcmp(message, RESULT_PREFIX, strlen(RESULT_PREFIX)) == 0))
        return;
    length = length < sizeof(latest.text) ? length : sizeof(latest.text) - 1;
    memcpy(latest.text, message, length);
    latest.text[length] = '\0';
    latest.time_ns = clock_now();
}

void driver_log_start(void)
{
    log_register *add_callback = driver_cuda_symbol("cuLogsRegisterCallback");
    void *handle;
    if (add_callback)
        (void)add_callback(keep, NULL, &handle);
}

const char *driver_log_since(uint64_t time_ns)
{
    return *latest.text && latest.time_ns >= time_ns ? latest.text : NULL;
}
