/* What the Python module of the same release calls. It is for nobody else. */
#include "record/incident/requests.h"
#include "record/main.h"
#include "record/writer/output.h"
#include "support/clock.h"

__attribute__((visibility("default"))) uint64_t gtrace_clock(void);
__attribute__((visibility("default"))) int gtrace_has_fault(void);
__attribute__((visibility("default"))) const char *gtrace_flush(void);

/* 0 in a process that is not traced. */
uint64_t gtrace_clock(void)
{
    return library_has_started() ? clock_now() : 0;
}

int gtrace_has_fault(void)
{
    return library_has_started() && request_was_made(REQUEST_FAULT);
}

/* Gives the trace's path, or NULL. */
const char *gtrace_flush(void)
{
    if (!library_has_started())
        return NULL;
    library_flush();
    return output_path();
}
