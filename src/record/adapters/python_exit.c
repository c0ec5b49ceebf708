/*
 * By the time that the process exits, Python has freed the exception. So this has Python call a C
 * function as it begins to exit: through atexit, and through the finalizers of multiprocessing,
 * whose children catch every exception and skip atexit. Python's main thread does the registering
 * too, at its next bytecode. No thread of gtrace's takes the GIL, no module is imported, and no
 * hook that a program can see or replace is set.
 */
#include "record/adapters/python_exit.h"

#include "record/incident/incident.h"
#include "record/stack/lock.h"
#include "record/stack/python/interpreter.h"
#include "record/stack/python/object.h"
#include "support/clock.h"
#include "support/secrets.h"
#include "support/words.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

enum {
    TAKES_NO_ARGUMENTS = 4,   /* METH_NOARGS */
    FINALIZER_PRIORITY = 999, /* before those that wait for other processes */
    MAX_ARGUMENTS = 8,
};

struct method {
    const char *name;
    void *(*function)(void *self, void *unused);
    int flags;
    const char *help;
};

/* All are in Python's stable ABI. */
#define PYTHON_FUNCTIONS(X)                                                                        \
    X(int, Py_IsInitialized, void)                                                                 \
    X(int, Py_AddPendingCall, int (*function)(void *), void *argument)                             \
    X(void, Py_DecRef, void *object)                                                               \
    X(void *, Py_BuildValue, const char *format, ...)                                              \
    X(void, PyErr_Clear, void)                                                                     \
    X(void, PyErr_GetExcInfo, void **type, void **value, void **traceback)                         \
    X(void *, PyImport_GetModuleDict, void)                                                        \
    X(void *, PyDict_GetItemString, void *dictionary, const char *key)                             \
    X(void *, PySys_GetObject, const char *name)                                                   \
    X(void *, PyCFunction_NewEx, struct method *method, void *self, void *module)                  \
    X(void *, PyObject_CallMethod, void *object, const char *name, const char *format, ...)        \
    X(void *, PyObject_GetAttrString, void *object, const char *name)                              \
    X(void *, PyTuple_GetItem, void *tuple, ssize_t index)                                         \
    X(long, PyLong_AsLong, void *number)

static struct {
#define DECLARE(result, name, ...) result (*name)(__VA_ARGS__);
    PYTHON_FUNCTIONS(DECLARE)
} python;

/* The references that are held while an exception is read. */
struct references {
    struct arena arena;
    ARRAY(void *) held;
};

static void references_deinit(struct references *references)
{
    array_for_each(object, &references->held)
        python.Py_DecRef(*object);
    arena_deinit(&references->arena);
}

static void *hold(struct references *references, void *object)
{
    python.PyErr_Clear();
    (void)array_append(&references->arena, &references->held, object);
    return object;
}

static bool is_a(void *object, const char *type)
{
    return object && python_has_type((uintptr_t)object, type, NULL);
}

/* NULL for None too. */
static void *attribute(struct references *references, void *object, const char *name)
{
    void *value = object ? hold(references, python.PyObject_GetAttrString(object, name)) : NULL;
    return is_a(value, "NoneType") ? NULL : value;
}

static const char *text_of(struct references *references, void *string)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    if (is_a(string, "str"))
        python_append_string(&text, &interpreter_get()->layout, (uintptr_t)string, PATH_MAX, NULL);
    return words_format(&references->arena, "%s", buffer_text(&text));
}

/* str() could run the program's code, and print a tensor. */
static const char *message_of(struct references *references, void *exception)
{
    void *arguments = attribute(references, exception, "args");
    for (ssize_t i = 0; is_a(arguments, "tuple") && i < MAX_ARGUMENTS; i++) {
        void *argument = python.PyTuple_GetItem(arguments, i);
        python.PyErr_Clear();
        if (is_a(argument, "str"))
            return text_of(references, argument);
    }
    return "";
}

static struct site *site_of(struct references *references, void *traceback)
{
    ARRAY(struct trace_frame) lines = {0};
    for (; is_a(traceback, "traceback"); traceback = attribute(references, traceback, "tb_next")) {
        void *code = attribute(references, attribute(references, traceback, "tb_frame"), "f_code");
        void *number = attribute(references, traceback, "tb_lineno");
        struct trace_frame line = {
            .file = text_of(references, attribute(references, code, "co_filename")),
            .function = text_of(references, attribute(references, code, "co_name")),
            .line = number ? (uint32_t)python.PyLong_AsLong(number) : 0,
        };
        (void)array_append(&references->arena, &lines, line);
    }
    struct frame_list *list = arena_alloc(&references->arena, 1, sizeof(*list));
    if (!list)
        return NULL;
    HOLD(&stack_lock);
    for (size_t i = lines.count; i-- > 0 && list->count < MAX_PYTHON_DEPTH;)
        frame_list_add_line(list, lines.items[i].file, lines.items[i].line,
                            lines.items[i].function);
    struct site *site = site_table_intern(list, (struct site_links){0});
    frames_release(list->frames, list->count);
    return site;
}

static void *find_exception(struct references *references)
{
    void *type, *handled, *traceback;
    python.PyErr_GetExcInfo(&type, &handled, &traceback);
    hold(references, type);
    hold(references, traceback);
    /* torch.multiprocessing passes an exception on to the parent, and then exits. */
    if (is_a(hold(references, handled), "SystemExit"))
        return attribute(references, handled, "__context__");
    if (attribute(references, handled, "__traceback__"))
        return handled;
    /* pytest and shells set this too, but catch what they put there below the outermost frame. */
    void *last = python.PySys_GetObject("last_value");
    void *frame = attribute(references, attribute(references, last, "__traceback__"), "tb_frame");
    return frame && !attribute(references, frame, "f_back") ? last : NULL;
}

static void report_exception(void)
{
    CLEANUP(references_deinit) struct references references = {0};
    void *exception = find_exception(&references);
    if (!exception)
        return;
    struct exception_report report = {
        .site = site_of(&references, attribute(&references, exception, "__traceback__")),
        .time_ns = clock_now(),
    };
    void *type = attribute(&references, exception, "__class__");
    snprintf(report.type, sizeof(report.type), "%s",
             text_of(&references, attribute(&references, type, "__name__")));
    /* Before it is cut short, which could hide what marks a secret. */
    const char *message = redact_word(message_of(&references, exception), &references.arena);
    snprintf(report.message, sizeof(report.message), "%.*s", (int)strcspn(message, "\n"), message);
    incident_report_exception(&report);
}

static void *at_python_exit(void *self, void *unused)
{
    (void)self, (void)unused;
    KEEP_ERRNO();
    if (tracing_is_active)
        report_exception();
    python.PyErr_Clear();
    return python.Py_BuildValue("");
}

static int register_exit(void *unused)
{
    (void)unused;
    static struct method method = {"gtrace_at_exit", at_python_exit, TAKES_NO_ARGUMENTS, NULL};
    CLEANUP(references_deinit) struct references references = {0};
    void *function = hold(&references, python.PyCFunction_NewEx(&method, NULL, NULL));
    void *modules = python.PyImport_GetModuleDict();
    void *atexit = python.PyDict_GetItemString(modules, "atexit");
    void *util = python.PyDict_GetItemString(modules, "multiprocessing.util");
    if (function && atexit)
        hold(&references, python.PyObject_CallMethod(atexit, "register", "O", function));
    if (function && util)
        hold(&references, python.PyObject_CallMethod(util, "Finalize", "zO()zi", NULL, function,
                                                     NULL, FINALIZER_PRIORITY));
    return 0;
}

static void start(void)
{
    const struct interpreter *interpreter = interpreter_get();
    if (!interpreter)
        return;
#define LOAD(result, name, ...) python.name = dlsym(interpreter->library, #name);
    PYTHON_FUNCTIONS(LOAD)
    if (python.Py_IsInitialized())
        python.Py_AddPendingCall(register_exit, NULL);
}

const struct adapter python_exit_adapter = {.start = start};
