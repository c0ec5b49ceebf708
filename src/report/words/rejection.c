#include "report/words/rejection.h"

#include "analyze/common/frames.h"
#include "analyze/common/names.h"
#include "report/words/things.h"
#include "support/demangle.h"
#include "support/units.h"
#include "support/words.h"
#include "trace/errors.h"
#include "trace/lookup.h"

#include <inttypes.h>

/* These are the same on every GPU that CUDA 12 supports. */
enum {
    MAX_GRID_X = INT32_MAX,
    MAX_GRID_YZ = 65535,
    MAX_BLOCK_THREADS = 1024,
};

/* What the describing functions share. */
struct subject {
    const struct rejection *rejection;
    struct rejection_words *words;
    const struct trace_dictionary *dictionary;
    const struct trace_signature *call;
    const char *at;
    const char *thread;
    struct arena *arena;
};

static const char *failed_call(const struct subject *subject)
{
    const struct rejection *rejection = subject->rejection;
    const struct trace_signature *call = subject->call;
    struct arena *arena = subject->arena;
    const char *what = call->call ? call->call : "A driver call";
    if (call->kernel)
        what = words_format(
            arena, "The launch of %s (grid %s, block %s)",
            name_short_kernel(arena, trace_kernel(subject->dictionary, call->kernel)->name),
            format_shape(call->grid).text, format_shape(call->block).text);
    return words_format(arena, "%s failed%s in %s: %s", what,
                        rejection->count > 1
                            ? words_format(arena, " %s times", words_count(arena, rejection->count))
                            : "",
                        subject->thread, error_info(rejection->error->code)->words);
}

static bool is_collecting_garbage(const struct subject *subject)
{
    array_for_each(id, &trace_site(subject->dictionary, subject->call->site)->native) {
        if (name_contains_any(trace_frame(subject->dictionary, *id)->function,
                              "gc_collect|_PyGC_Collect|_Py_RunGC"))
            return true;
    }
    return false;
}

static const char *advise_on_other_thread(const struct subject *subject, uint32_t capture_site)
{
    const struct trace_dictionary *dictionary = subject->dictionary;
    const char *at = site_at(subject->arena, dictionary, capture_site);
    if (site_passes_through(dictionary, capture_site, "libtorch"))
        return words_format(subject->arena,
                            "Pass capture_error_mode=\"thread_local\" to the capture%s, or capture "
                            "while that thread is not running.",
                            at);
    return words_format(subject->arena,
                        "Begin the capture%s in thread-local mode, or while that thread is not "
                        "running.",
                        at);
}

static const char *advise_on_own_thread(const struct subject *subject)
{
    const char *call = subject->call->call;
    bool frees = name_contains_any(call, "Destroy|Free|Unload");
    bool in_python = trace_site(subject->dictionary, subject->call->site)->python.count;
    if (frees && is_collecting_garbage(subject))
        return "Python's garbage collector made that call. Run gc.collect() before the capture, "
               "and keep the collector off during it.";
    if (frees && in_python)
        return words_format(subject->arena,
                            "Free that object before or after the capture. If the code%s frees "
                            "nothing, the garbage collector did: run gc.collect() first.",
                            subject->at);
    return words_format(subject->arena, "Move the %s%s out of the capture.",
                        name_contains_any(call, "Synchronize|Query") ? "wait for the GPU" : "call",
                        subject->at);
}

static void describe_capture(const struct subject *subject)
{
    const struct rejection *rejection = subject->rejection;
    const struct trace_dictionary *dictionary = subject->dictionary;
    const struct trace_signature *capture = trace_signature(dictionary, rejection->detail.capture);
    bool by_other_thread =
        rejection->detail.capture && trace_thread(dictionary, capture->thread)->tid !=
                                         trace_thread(dictionary, subject->call->thread)->tid;
    subject->words->headline = "Broken graph capture";
    switch (rejection->error->code) {
    case ERROR_CAPTURE_INVALIDATED:
        subject->words->cause = "The call that broke it was not seen.";
        break;
    case ERROR_CAPTURE_UNSUPPORTED:
        /* No mode of capture lets another thread wait for the whole device. */
        if (by_other_thread && name_starts_with(subject->call->call, "cuCtx"))
            subject->words->advice = "Capture while that thread is not running.";
        else if (by_other_thread)
            subject->words->advice = advise_on_other_thread(subject, capture->site);
        else if (rejection->detail.capture)
            subject->words->advice = advise_on_own_thread(subject);
        break;
    case ERROR_CAPTURE_UNJOINED:
        subject->words->advice = "Make the capturing stream wait for each stream that joined the "
                                 "capture, before it ends.";
        break;
    case ERROR_CAPTURE_ISOLATION:
        subject->words->advice = words_format(
            subject->arena, "Record the event that is awaited%s inside the capture.", subject->at);
        break;
    case ERROR_CAPTURE_IMPLICIT:
        subject->words->advice = words_format(
            subject->arena, "Put the work%s on the capturing stream, not the default one.",
            subject->at);
        break;
    default:
        break;
    }
}

/* nvcc's <<<...>>> has no result, and only a library's own launches are sure to be checked. */
static bool may_go_unchecked(const struct subject *subject)
{
    return site_stub_depth(subject->dictionary, subject->call->site) &&
           !launch_is_library_code(subject->dictionary, subject->call);
}

/* Gives the limit in words, for a driver that has not, and sets the advice. */
static const char *judge_launch(const struct subject *subject)
{
    const struct rejection *rejection = subject->rejection;
    const struct trace_error_detail *detail = &rejection->detail;
    const uint32_t *grid = subject->call->grid, *block = subject->call->block;
    struct arena *arena = subject->arena;
    bool is_own = !launch_is_vendors(subject->dictionary, subject->call);
    const char *limit = NULL, *own = NULL, *other = NULL;
    if (!grid[0] || !grid[1] || !grid[2]) {
        limit = "A grid must not be empty.";
        own = "Skip the launch when there is nothing to do.";
        other = "Look for an empty input";
    } else if (grid[0] > MAX_GRID_X || grid[1] > MAX_GRID_YZ || grid[2] > MAX_GRID_YZ) {
        limit = "A grid can be at most 2,147,483,647 x 65,535 x 65,535.";
        own = "Split the launch, or loop inside the kernel.";
        other = "Split the input into smaller parts";
    } else if ((uint64_t)block[0] * block[1] * block[2] > MAX_BLOCK_THREADS) {
        limit = "A block can have at most 1,024 threads.";
        own = "Use smaller blocks.";
    } else if (detail->code == ERROR_RESOURCES) {
        if (detail->max_threads)
            limit = words_format(arena,
                                 "With %" PRIu32 " registers a thread, a block of this kernel can "
                                 "have at most %s threads.",
                                 detail->registers, words_count(arena, detail->max_threads));
        own = "Use smaller blocks, or fewer registers.";
    } else if (detail->code == ERROR_COOPERATIVE) {
        own = "Launch no more blocks than the GPU can run at once.";
    } else if (name_contains_any(detail->explanation, "dynamic shared memory")) {
        own = "Use less shared memory, or raise the kernel's limit with cudaFuncSetAttribute.";
    }
    if (is_own)
        subject->words->advice = own;
    else if (other)
        subject->words->advice = words_format(arena, "%s%s.", other, subject->at);
    return limit;
}

static void describe_launch(const struct subject *subject)
{
    const char *limit = judge_launch(subject);
    subject->words->headline = "Refused launch";
    subject->words->cause = words_format(
        subject->arena, "%s%sThe kernel did not run.%s",
        limit && !subject->words->explanation ? limit : "",
        limit && !subject->words->explanation ? " " : "",
        may_go_unchecked(subject)
            ? " Unless the launch is checked with cudaGetLastError(), a later, innocent call "
              "reports this error."
            : "");
}

static void describe_work(const struct subject *subject)
{
    const char *call = subject->call->call;
    subject->words->headline = name_starts_with(call, "cuMemcpy")   ? "Refused copy"
                               : name_starts_with(call, "cuMemset") ? "Refused memset"
                                                                    : "Refused graph replay";
}

static void describe_image(const struct subject *subject)
{
    const struct rejection *rejection = subject->rejection;
    const struct trace_error_detail *detail = &rejection->detail;
    struct arena *arena = subject->arena;
    const char *kernel = detail->kernel
                             ? detail->kernel
                             : trace_kernel(subject->dictionary, subject->call->kernel)->name;
    const char *library = detail->library ? name_of_file(detail->library) : "the code";
    const char *needed = words_format(arena, "sm_%" PRIu32, detail->needed_architecture);
    if (!detail->needed_architecture)
        needed = "this GPU";
    subject->words->headline = words_capital(arena, error_info(detail->code)->words);
    subject->words->call =
        words_format(arena, "%s could not be loaded in %s",
                     kernel ? name_short_kernel(arena, kernel) : "GPU code", subject->thread);
    /* The driver speaks of a compilation error here. */
    subject->words->explanation = NULL;
    subject->words->cause = "";
    if (detail->architectures)
        subject->words->cause =
            words_format(arena, "%s was built for %s.",
                         detail->library ? detail->library : "The code", detail->architectures);
    if (detail->needed_architecture)
        subject->words->cause = words_join(arena, subject->words->cause, " ",
                                           words_format(arena, "This GPU needs %s.", needed));
    if (!*subject->words->cause)
        subject->words->cause = NULL;
    subject->words->advice = words_format(
        arena, "%s %s for %s, or install a build that has it.",
        detail->code == ERROR_NEWER_PTX ? "Update the driver, or build" : "Build", library, needed);
}

static void describe_fork(const struct subject *subject)
{
    const struct rejection *rejection = subject->rejection;
    const struct trace_dictionary *dictionary = subject->dictionary;
    uint32_t site = subject->call->site;
    subject->words->headline = "CUDA was used in a forked child";
    subject->words->call =
        words_format(subject->arena, "%s forked by %s, after CUDA had started",
                     rejection->count > 1 ? words_counted(subject->arena, rejection->count,
                                                          "child was", "children were")
                                          : "The child was",
                     subject->thread);
    subject->words->cause = "CUDA does not work in such a child.";
    if (!trace_site(dictionary, site)->python.count) {
        subject->words->advice =
            "Fork before the first CUDA call, or have the child exec a program.";
        return;
    }
    subject->words->cause =
        "CUDA does not work in such a child. Freeing an inherited GPU tensor can "
        "use it too, as the garbage collector may do.";
    subject->words->advice = words_format(
        subject->arena, "%s%s, or run gc.collect() before it and keep the child off the GPU.",
        site_has_file(dictionary, site, "/torch/utils/data/dataloader.py")
            ? "Give multiprocessing_context=\"spawn\" to the DataLoader that starts"
            : "Use the \"spawn\" start method",
        subject->at);
}

static void (*const describers[])(const struct subject *subject) = {
    [REJECTION_BROKEN_CAPTURE] = describe_capture, [REJECTION_REFUSED_LAUNCH] = describe_launch,
    [REJECTION_REFUSED_WORK] = describe_work,      [REJECTION_NO_IMAGE] = describe_image,
    [REJECTION_FORKED_CHILD] = describe_fork,
};

struct rejection_words rejection_words_of(const struct diagnosis *diagnosis, struct arena *arena)
{
    const struct rejection *rejection = &diagnosis->rejection;
    struct rejection_words words = {.explanation = rejection->detail.explanation};
    if (!rejection->kind)
        return words;
    const struct trace_dictionary *dictionary = &diagnosis->facts.summary->dictionary;
    const struct trace_signature *call = trace_signature(dictionary, rejection->detail.signature);
    struct subject subject = {
        .rejection = rejection,
        .words = &words,
        .dictionary = dictionary,
        .call = call,
        .at = site_at(arena, dictionary, call->site),
        .thread = words_thread(arena, dictionary, call->thread),
        .arena = arena,
    };
    words.call = failed_call(&subject);
    describers[rejection->kind](&subject);
    words.headline =
        words_format(arena, "%s (CUDA error %" PRIu32 ") %s into the run", words.headline,
                     rejection->error->code, words_duration(arena, rejection->error->first_ns));
    if (rejection->kind == REJECTION_NO_IMAGE && rejection->count)
        words.headline = words_format(arena, "%s: %s never ran", words.headline,
                                      words_counted(arena, rejection->count, "launch", "launches"));
    return words;
}
