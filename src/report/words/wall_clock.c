#include "report/words/wall_clock.h"

#include "report/words/step.h"
#include "support/words.h"

#define TELLING_AGE_NS (500 * NS_PER_MS)

enum {
    AGAIN_AND_AGAIN = 5,
    MOSTLY_IDLE_PERCENT = 50,
};

static const char *const against_compiling[COMPILER_COUNT] = {
    [COMPILER_TRITON] = "Pass sizes that vary as plain arguments and not as tl.constexpr, or round "
                        "them up.",
    [COMPILER_TORCH] =
        "TORCH_LOGS=recompiles says why. For sizes that vary, pad or use dynamic=True.",
    [COMPILER_XLA] =
        "Each new shape or function compiles: pad to a few shapes, and call jax.jit once.",
};

static const char *const against_tuning[COMPILER_COUNT] = {
    [COMPILER_TRITON] = "Each new value of the autotuner's key is tuned: round the sizes in it.",
    [COMPILER_CUDNN] = "Each new shape is tuned: pad to a few, or turn cudnn.benchmark off.",
    [COMPILER_XLA] = "Each new shape is tuned: pad to a few.",
};

const char *wall_headline(const struct wall_clock *wall, struct arena *arena)
{
    const char *total = words_duration(arena, wall->total_ns);
    if (wall->from_ns)
        return words_format(arena, "The last %s of the run went to", total);
    if (wall->before_cuda_ns < TELLING_AGE_NS)
        return words_format(arena, "The run's %s went to", total);
    return words_format(arena, "After %s before CUDA started, the run's %s went to",
                        words_duration(arena, wall->before_cuda_ns), total);
}

const char *wall_kind_words(enum wall_kind kind)
{
    static const char *const words[] = {
        [WALL_START_UP] = "start-up",  [WALL_COMPILING] = "compiling and loading kernels",
        [WALL_TUNING] = "autotuning",  [WALL_PAUSES] = "pauses of the host, with the GPU idle",
        [WALL_STEPS] = "steady steps", [WALL_EXIT] = "the end, after the last launch",
        [WALL_REST] = "other work",
    };
    return words[kind];
}

static const char *place_words(const struct wall_line *line, bool with_next, struct arena *arena)
{
    if (!line->line)
        return words_format(arena, "before %s", profile_row_place(line->before));
    const char *place = words_format(arena, "at %s", profile_row_place(line->line));
    if (!with_next || !line->before || line->before == line->line || !line->before->key.location)
        return place;
    return words_format(arena, "%s, before %s", place, line->before->key.location);
}

const char *wall_line_words(enum wall_kind kind, const struct wall_line *line, struct arena *arena)
{
    const char *text = words_format(arena, "%s %s", words_duration(arena, line->ns),
                                    place_words(line, kind == WALL_PAUSES, arena));
    if (!line->count || (kind == WALL_PAUSES && line->count == 1))
        return text;
    const char *times = line->count == 1 ? "once" : words_counted(arena, line->count, "", "times");
    if (kind == WALL_PAUSES)
        return words_format(arena, "%s: %s, the longest for %s", text, times,
                            words_duration(arena, line->longest_ns));
    return words_format(arena, "%s, which %s %s%s%s", text,
                        kind == WALL_TUNING ? "tuned" : "compiled",
                        line->kernel ? line->kernel : "", line->kernel ? " " : "", times);
}

const char *wall_advice(const struct wall_part *part)
{
    const struct wall_line *line = part->lines.count ? *part->lines.items : NULL;
    if (!line || line->count < AGAIN_AND_AGAIN)
        return NULL;
    if (part->kind == WALL_COMPILING)
        return against_compiling[line->compiler];
    return part->kind == WALL_TUNING ? against_tuning[line->compiler] : NULL;
}

const char *wall_idle_words(const struct wall_clock *wall, struct arena *arena)
{
    double percent = 100 * wall_idle_share(wall);
    if (wall->is_shared && percent < MOSTLY_IDLE_PERCENT)
        return "Another process was on the GPU, which hides how busy this one kept it";
    return words_format(arena, "The GPU is idle for %s %.0f%% of the time after start-up",
                        wall->is_shared ? "at least" : "about", percent < 99 ? percent : 99);
}
