/* Asks a Python interpreter what it is, and which libcupti its packages bring. */
#include "doctor/facts.h"

#include "support/parse.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum field {
    FIELD_IMPLEMENTATION,
    FIELD_MAJOR,
    FIELD_MINOR,
    FIELD_FREE_THREADED,
    FIELD_PATH,
    FIELD_CUPTI,
    FIELD_COUNT,
};

/* It first takes the current folder off its path, so that no file there is run as a module. */
static const char script[] =
    "import sys\n"
    "sys.path[:] = [folder for folder in sys.path if folder]\n"
    "import glob, os, sysconfig\n"
    "found = [path for folder in sys.path for path in sorted(glob.glob(\n"
    "    glob.escape(folder) + '/nvidia/*/lib/libcupti.so.*'), key=os.path.basename)[::-1]]\n"
    "fields = [sys.implementation.name, sys.version_info[0], sys.version_info[1],\n"
    "    int(bool(sysconfig.get_config_var('Py_GIL_DISABLED'))), sys.executable,\n"
    "    found[0] if found else '']\n"
    "os.write(3, b''.join(os.fsencode(str(field)) + b'\\0' for field in fields))\n";

enum {
    ANSWER_DESCRIPTOR = 3
};

static const char *interpreter;

static FILE *start_interpreter(void)
{
    int ends[2];
    if (pipe(ends) != 0)
        return NULL;
    if (fork() == 0) {
        dup2(ends[1], ANSWER_DESCRIPTOR);
        execlp(interpreter, interpreter, "-c", script, (char *)NULL);
        _exit(1);
    }
    close(ends[1]);
    return fdopen(ends[0], "r");
}

static int number_in(const char *text)
{
    uint64_t number = 0;
    return parse_number(text, &number) && number < INT_MAX ? (int)number : 0;
}

/* Its process ends straight after, and that frees all. */
static void ask(void *shared)
{
    static char *fields[FIELD_COUNT];
    FILE *answer = start_interpreter();
    for (size_t i = 0; i < FIELD_COUNT; i++)
        if (!answer || getdelim(&fields[i], &(size_t){0}, '\0', answer) < 0)
            return;

    struct python_facts *facts = shared;
    snprintf(facts->implementation, sizeof(facts->implementation), "%s",
             fields[FIELD_IMPLEMENTATION]);
    facts->major = number_in(fields[FIELD_MAJOR]);
    facts->minor = number_in(fields[FIELD_MINOR]);
    facts->free_threaded = number_in(fields[FIELD_FREE_THREADED]);
    snprintf(facts->path, sizeof(facts->path), "%s", fields[FIELD_PATH]);
    snprintf(facts->cupti_path, sizeof(facts->cupti_path), "%s", fields[FIELD_CUPTI]);
    facts->answered = true;
}

void probe_python(struct python_facts *facts, const char *program, uint64_t limit_ns)
{
    *facts = (struct python_facts){0};
    interpreter = program;
    char ending[80];
    run_isolated(ask, facts, sizeof(*facts), limit_ns, ending);
}
