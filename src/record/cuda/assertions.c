#include "record/cuda/assertions.h"

#include "record/cuda/driver.h"
#include "record/host/locks.h"
#include "record/host/notice.h"
#include "record/host/own_thread.h"
#include "support/clock.h"
#include "symbols/imports.h"
#include "trace/assertion_text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static struct mutex lock = MUTEX_INIT(RANK_LEAF);
static struct assertion_reader reader;
static _Atomic uint64_t printed_ns;
static void (*on_first)(void);

/* Gives whether the text leaves a line unfinished. */
static bool PRINTF_LIKE(1, 0) read_text(const char *format, va_list arguments)
{
    char *printed;
    int length = vasprintf(&printed, format, arguments);
    if (length < 0)
        return false;
    HOLD(&lock);
    assertion_read(&reader, printed);
    static bool is_unfinished;
    if (length)
        is_unfinished = printed[length - 1] != '\n';
    free(printed);
    return is_unfinished;
}

/* It reads first, since a full stderr may never take the text. */
static int PRINTF_LIKE(2, 0) read_and_print(FILE *file, const char *format, va_list arguments)
{
    if (file != stderr)
        return vfprintf(file, format, arguments);
    int saved_errno = errno;
    va_list copy;
    va_copy(copy, arguments);
    bool is_unfinished = read_text(format, copy);
    va_end(copy);
    notice_open_line();
    errno = saved_errno;
    int result = vfprintf(file, format, arguments);
    if (!is_unfinished)
        notice_close_line();
    if (!printed_ns && assertions_first().condition) {
        printed_ns = clock_now();
        KEEP_ERRNO();
        on_first();
    }
    return result;
}

static int PRINTF_LIKE(2, 3) read_and_print_each(FILE *file, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int result = read_and_print(file, format, arguments);
    va_end(arguments);
    return result;
}

void assertions_start(void (*given)(void))
{
    on_first = given;
    import_replace(driver.cuda_library, "fprintf", read_and_print_each);
    import_replace(driver.cuda_library, "vfprintf", read_and_print);
}

struct trace_assertion assertions_first(void)
{
    HOLD(&lock);
    return reader.first;
}

uint64_t assertions_time(void)
{
    return printed_ns;
}
