#include "record/cuda/assertions.h"

#include "record/cuda/driver.h"
#include "record/host/imports.h"
#include "record/host/locks.h"
#include "trace/assertion_text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static struct mutex lock = MUTEX_INIT(RANK_LEAF);
static struct assertion_reader reader;

/* It reads first, since a full stderr may never take the text. */
static int PRINTF_LIKE(2, 0) read_and_print(FILE *file, const char *format, va_list arguments)
{
    if (file == stderr) {
        int saved_errno = errno;
        char *printed;
        va_list copy;
        va_copy(copy, arguments);
        if (vasprintf(&printed, format, copy) >= 0) {
            HOLD(&lock);
            assertion_read(&reader, printed);
            free(printed);
        }
        va_end(copy);
        errno = saved_errno;
    }
    return vfprintf(file, format, arguments);
}

static int PRINTF_LIKE(2, 3) read_and_print_each(FILE *file, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int result = read_and_print(file, format, arguments);
    va_end(arguments);
    return result;
}

void assertions_start(void)
{
    import_replace(driver.cuda_library, "fprintf", read_and_print_each);
    import_replace(driver.cuda_library, "vfprintf", read_and_print);
}

struct trace_assertion assertions_first(void)
{
    HOLD(&lock);
    return reader.first;
}
