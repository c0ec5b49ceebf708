#include "analyze/diagnosis/diagnosis.h"

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {
        [VERDICT_CLEAN] = "clean", [VERDICT_INCOMPLETE] = "incomplete", [VERDICT_FAULT] = "fault",
        [VERDICT_HANG] = "hang",   [VERDICT_CRASH] = "crash",
    };
    return names[verdict];
}

bool verdict_is_failure(enum verdict verdict)
{
    return verdict == VERDICT_FAULT || verdict == VERDICT_HANG || verdict == VERDICT_CRASH;
}
