#include "trace/redact.h"

#include "support/secrets.h"

void trace_redact_process(struct trace_process *process, struct arena *arena)
{
    redact_command(process->command.items, process->command.count, arena);
    array_for_each(variable, &process->environment)
        *variable = redact_word(*variable, arena);
}

void trace_redact_sources(struct trace_dictionary *dictionary, struct arena *arena)
{
    array_for_each(frame, &dictionary->frames)
        frame->source = redact_source(frame->source, arena);
}
