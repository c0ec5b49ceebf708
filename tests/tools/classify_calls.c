/* Prints how the recorder treats each driver function that is named, or else its tables' rows. */
#include "record/calls/catalogue.h"
#include "trace/lookup.h"

#include <stdio.h>

static const char *treatment_of(const char *name)
{
    static const char *const words[] = {
        [CALL_IGNORED] = "ignored",
        [CALL_GETTER] = "getter",
        [CALL_PLAIN] = "plain",
        [CALL_UNRECOGNISED] = "unrecognised",
    };
    struct catalogue_entry entry = catalogue_classify(name);
    return entry.call ? trace_kind(entry.call->kind)->name : words[entry.treatment];
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        printf("%s %s\n", argv[i], treatment_of(argv[i]));
    for (const struct call *const *table = call_tables; argc == 1 && *table; table++) {
        for (const struct call *call = *table; call->name; call++)
            puts(call->name);
    }
    return 0;
}
