#include "record/stack/python/interpreter.h"

#include "record/host/notice.h"
#include "record/stack/lock.h"
#include "record/stack/native/module.h"
#include "record/stack/python/code_hash.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static struct interpreter found;
static const struct interpreter *_Atomic usable;
static atomic_bool was_seen;

HOT const struct interpreter *interpreter_get(void)
{
    return usable;
}

/* Builds whose objects are laid out differently, by a symbol that only they export. */
static const char *unusual_build(void *library)
{
    static const struct {
        const char *symbol;
        const char *build;
    } builds[] = {
        {"_Py_DecRefShared", "free-threaded"},
        {"_Py_NegativeRefcount", "debug"},
        {"PyModule_Create2TraceRefs", "debug"},
    };
    for (size_t i = 0; i < COUNT_OF(builds); i++) {
        if (dlsym(library, builds[i].symbol))
            return builds[i].build;
    }
    return NULL;
}

/* Layouts still move in alpha and beta releases. */
static const struct python_layout *layout_for(const char *version)
{
    if (strncmp(version, "3.", 2) != 0)
        return NULL;
    char *rest;
    unsigned long minor = strtoul(version + 2, &rest, 10);
    rest += strspn(rest, ".0123456789");
    return *rest == 'a' || *rest == 'b' ? NULL : python_layout_of((unsigned)minor);
}

static bool bind_functions(void *library)
{
    found.this_thread = dlsym(library, "PyGILState_GetThisThreadState");
    found.main_state = dlsym(library, "PyInterpreterState_Main");
    found.first_thread = dlsym(library, "PyInterpreterState_ThreadHead");
    found.is_finalizing =
        dlsym(library, found.layout.minor >= 13 ? "Py_IsFinalizing" : "_Py_IsFinalizing");
    return found.this_thread && found.main_state && found.first_thread && found.is_finalizing;
}

static void attach(void *library)
{
    const char *(*get_version)(void) = library ? dlsym(library, "Py_GetVersion") : NULL;
    const char *version = get_version ? get_version() : "?";
    const struct python_layout *layout = layout_for(version);
    const char *build = layout ? unusual_build(library) : NULL;
    if (layout && !build) {
        found.layout = *layout;
        found.library = library;
        if (bind_functions(library)) {
            if (!layout->code_version)
                code_hashes_start(library);
            usable = &found;
            return;
        }
    }
    notice(GTRACE_NOTE_GENERAL,
           "no Python stacks: this is %s%sPython %.*s, and gtrace reads standard builds of CPython "
           "3.9 to 3.15",
           build ? build : "", build ? " " : "", (int)strcspn(version, " "), version);
}

/* The loader's name for the interpreter's module, for the first caller only. */
static char *claim_module(void)
{
    HOLD(&stack_lock);
    const struct module *module = module_of_python();
    return module && !atomic_exchange(&was_seen, true) ? strdup(module->loaded_as) : NULL;
}

void interpreter_search(void)
{
    char *name = was_seen ? NULL : claim_module();
    if (!name)
        return;
    /* The handle is never closed, which keeps the functions loaded. */
    attach(dlopen(name[0] ? name : NULL, RTLD_LAZY | RTLD_NOLOAD));
    free(name);
    dlerror(); /* the symbols that were missing are not the application's errors */
}
