#include "report/words/nans.h"

#include "analyze/common/operators.h"
#include "report/words/things.h"
#include "support/words.h"
#include "trace/lookup.h"

static const struct {
    const char *name;
    const char *words;
} harms[] = {
    [GTRACE_HARM_READ] = {"read", "the program read back"},
    [GTRACE_HARM_OPTIMIZER] = {"optimizer", "reached the weights or the optimizer's state"},
    [GTRACE_HARM_ASSERT] = {"assert", "reached the failed kernel"},
};

const char *harm_name(uint32_t harm)
{
    return harm < COUNT_OF(harms) ? harms[harm].name : NULL;
}

const char *nan_headline(const struct diagnosis *diagnosis, struct arena *arena)
{
    return words_format(arena, "NaN %s into the run; no sticky error was seen",
                        words_duration(arena, diagnosis->facts.status.nan_ns));
}

const char *nan_read_words(const struct trace_nan_read *line, struct arena *arena)
{
    uint64_t later = line->reads > line->first ? line->reads - line->first : 0;
    const char *again = "";
    if (later && line->nans > later)
        again =
            words_format(arena, ", and %s since",
                         later > 1 ? words_format(arena, "all %s times", words_count(arena, later))
                                   : "the one time");
    else if (line->nans > 1)
        again = words_format(arena, ", and in %s of %s since", words_count(arena, line->nans - 1),
                             words_counted(arena, later, "read", "reads"));
    else if (later)
        again = ", and never since";
    return words_format(arena, "A value from the GPU was NaN the %s time that it was read here%s",
                        words_ordinal(arena, line->first), again);
}

const char *nan_origin_words(const struct diagnosis *diagnosis, struct arena *arena)
{
    const struct trace_nan_origin *origin = &diagnosis_nans(diagnosis)->origin;
    if (!harm_name(origin->harm))
        return NULL;
    const struct trace_dictionary *dictionary = &diagnosis->facts.summary->dictionary;
    const struct trace_signature *call = trace_signature(dictionary, origin->signature);
    const char *when = origin->step
                           ? words_format(arena, "in step %s", words_count(arena, origin->step))
                           : words_format(arena, "the %s time that it ran here",
                                          words_ordinal(arena, origin->turn));
    const char *verb = site_forward(dictionary, call->site) ? "began in a gradient, in"
                                                            : "began as NaN or infinity in";
    if (origin->is_doubtful || call->kind == GTRACE_KIND_COPY)
        verb = origin->is_doubtful ? "was first seen after" : "came in";
    return words_format(
        arena, "The NaN that %s %s %s, %s%s", harms[origin->harm].words, verb,
        words_operator(arena, dictionary, call), when,
        origin->is_doubtful ? ". It may have been given it by work that cannot be checked" : "");
}

const char *nan_advice(const struct diagnosis *diagnosis, struct arena *arena)
{
    const struct trace_nans *nans = diagnosis_nans(diagnosis);
    if (!nans->origin.harm)
        return nans->was_watched ? NULL : WATCH_ADVICE;
    const struct trace_dictionary *dictionary = &diagnosis->facts.summary->dictionary;
    const struct trace_signature *call = trace_signature(dictionary, nans->origin.signature);
    return words_format(arena, "Check what %s is given%s.", words_operator(arena, dictionary, call),
                        words_at_source(arena, dictionary, call->site));
}
