#include "doctor/checks.h"

#include "analyze/incident/timing.h"
#include "record/stack/python/layout.h"
#include "support/units.h"
#include "support/words.h"

#include <string.h>

enum {
    OLDEST_CUDA = 12000,
    CUDA_ERROR_NO_DEVICE = 100,
};

struct checker {
    check_list *checks;
    struct arena *arena;
    const struct machine *machine;
    const struct cuda_facts *cuda;
    const char *name; /* of the check being made */
};

static const char see_administrator[] =
    "See whether nvidia-smi works, and show this report to an administrator.";

#define ADD(checker, status, remedy, ...)                                                          \
    add(checker, status, words_format((checker)->arena, __VA_ARGS__), remedy)

static void add(struct checker *checker, enum check_status status, const char *text,
                const char *remedy)
{
    array_append(checker->arena, checker->checks,
                 (struct check){checker->name, status, text, remedy});
}

/* Adds the check and gives true if the probe did not get through this step. */
static bool was_cut_short(struct checker *checker, enum probe_step step, enum check_status status,
                          const char *what)
{
    if (checker->cuda->step == step)
        ADD(checker, status, see_administrator, "%s %s", what, checker->cuda->ending);
    else if (checker->cuda->step < step)
        add(checker, CHECK_UNTESTED, "not reached", NULL);
    return checker->cuda->step <= step;
}

static void check_library(struct checker *checker)
{
    if (checker->machine->library)
        add(checker, CHECK_OK, checker->machine->library, NULL);
    else
        add(checker, CHECK_FAILED, "libgtrace.so is not installed with this gtrace",
            "Build gtrace again where cuda.h and cupti.h are: ./configure --with-cuda=DIR. "
            "Reading traces needs no library.");
}

static void check_driver(struct checker *checker)
{
    const struct cuda_facts *cuda = checker->cuda;
    if (was_cut_short(checker, STEP_DRIVER, CHECK_FAILED, "the driver"))
        return;
    if (!cuda->has_driver) {
        add(checker, CHECK_FAILED, "no NVIDIA driver: libcuda.so.1 was not found",
            "Run on a machine with an NVIDIA GPU; in a container, pass it in (docker run --gpus "
            "all). Reading traces needs no driver.");
    } else if (cuda->init_result && cuda->init_result != CUDA_ERROR_NO_DEVICE) {
        ADD(checker, CHECK_FAILED, see_administrator, "the driver does not start: %s (%d)",
            cuda->init_result_name, cuda->init_result);
    } else {
        bool too_old = cuda->cuda_version < OLDEST_CUDA;
        ADD(checker, too_old ? CHECK_FAILED : CHECK_OK,
            too_old ? "gtrace needs a driver for CUDA 12 or later." : NULL, "%s%sCUDA %d.%d",
            cuda->driver_version, cuda->driver_version[0] ? ", for " : "",
            cuda->cuda_version / 1000, cuda->cuda_version % 1000 / 10);
    }
}

static void check_gpus(struct checker *checker)
{
    const struct cuda_facts *cuda = checker->cuda;
    if (cuda->step == STEP_DRIVER)
        add(checker, CHECK_UNTESTED, "not reached", NULL);
    else if (!cuda->gpu_count)
        add(checker, CHECK_FAILED, "no GPU is visible",
            "Ask the scheduler for one (srun --gpus=1), and check CUDA_VISIBLE_DEVICES.");
    for (int i = 0; i < cuda->gpu_count; i++) {
        const struct gpu_facts *gpu = &cuda->gpus[i];
        ADD(checker, CHECK_OK, NULL, "cuda:%d, %s, compute capability %d.%d, %s", i, gpu->name,
            gpu->compute_major, gpu->compute_minor, format_bytes(gpu->bytes).text);
    }
}

static void check_cupti(struct checker *checker)
{
    const struct cuda_facts *cuda = checker->cuda;
    const char *named = checker->machine->named_cupti;
    const char *packaged = checker->machine->python.cupti_path;
    if (was_cut_short(checker, STEP_CUPTI, CHECK_FAILED, "libcupti"))
        return;
    if (!cuda->cupti_path[0] && named)
        ADD(checker, CHECK_FAILED, "Correct GTRACE_CUPTI, or unset it.",
            "GTRACE_CUPTI=%s cannot be loaded", named);
    else if (!cuda->cupti_path[0])
        add(checker, CHECK_FAILED, "none was found",
            "Install it (pip install nvidia-cuda-cupti, or nvidia-cuda-cupti-cu12 for CUDA 12), "
            "or set GTRACE_CUPTI to its path.");
    else if (cuda->gpu_count && !cuda->can_trace)
        ADD(checker, CHECK_FAILED, cuda->refusal.remedy, "%s: %s", cuda->cupti_path,
            cuda->refusal.reason);
    else if (packaged[0] && strcmp(packaged, cuda->cupti_path) != 0)
        ADD(checker, CHECK_OK, NULL, "%s, unless the program has already loaded %s",
            cuda->cupti_path, packaged);
    else
        ADD(checker, CHECK_OK, NULL, "%s%s", cuda->cupti_path,
            packaged[0] ? ", from Python's packages" : "");
}

static void check_python(struct checker *checker)
{
    const struct python_facts *python = &checker->machine->python;
    if (!python->answered) {
        ADD(checker, CHECK_UNTESTED,
            "If your program is in Python, name its interpreter with --python.",
            "%s is missing, or did not answer as Python 3 does", checker->machine->interpreter);
        return;
    }
    bool is_cpython = strcmp(python->implementation, "cpython") == 0;
    bool supported = is_cpython && python->major == 3 &&
                     python_layout_of((unsigned)python->minor) && !python->free_threaded;
    const char *remedy = "For Python stacks use CPython 3.9 to 3.15, with the GIL.";
    ADD(checker, supported ? CHECK_OK : CHECK_LIMITED, supported ? NULL : remedy,
        "%s%s %d.%d at %s: %s", python->free_threaded ? "free-threaded " : "",
        is_cpython ? "CPython" : python->implementation, python->major, python->minor, python->path,
        supported ? "Python stacks are recorded" : "native stacks only");
}

static void check_timing(struct checker *checker)
{
    const struct cuda_facts *cuda = checker->cuda;
    if (was_cut_short(checker, STEP_TIMING, CHECK_LIMITED, "CUPTI's activity tracing"))
        return;
    if (!cuda->can_trace)
        add(checker, CHECK_UNTESTED, "needs a GPU and libcupti, but no permission", NULL);
    else if (!cuda->can_time)
        add(checker, CHECK_LIMITED, cuda->refusal.reason, cuda->refusal.remedy);
    else
        add(checker, CHECK_OK, "CUPTI gives exact times", NULL);
}

static void check_counters(struct checker *checker)
{
    const struct cuda_facts *cuda = checker->cuda;
    if (was_cut_short(checker, STEP_COUNTERS, CHECK_LIMITED, "CUPTI's profiler"))
        return;
    if (!cuda->can_time)
        add(checker, CHECK_UNTESTED, "the permission can be tried only where timing works", NULL);
    else if (!cuda->counters_tried)
        add(checker, CHECK_UNTESTED, "cuda:0 gave no context to try the permission in",
            "The GPU may be full, or in exclusive use. Try again when it is free.");
    else if (!cuda->can_count)
        add(checker, CHECK_LIMITED, cuda->refusal.reason, cuda->refusal.remedy);
    else
        add(checker, CHECK_OK, "this user has permission to read the counters of cuda:0", NULL);
}

static void check_nvml(struct checker *checker)
{
    if (was_cut_short(checker, STEP_NVML, CHECK_LIMITED, "NVML"))
        return;
    if (checker->cuda->has_nvml)
        add(checker, CHECK_OK, "NVML is there for Xid events, ECC errors and device-wide use",
            NULL);
    else if (!checker->cuda->has_driver)
        add(checker, CHECK_UNTESTED, "comes with the driver", NULL);
    else
        add(checker, CHECK_LIMITED,
            "NVML does not work: no Xid events, ECC errors or device-wide use",
            "Make the driver's libnvidia-ml.so.1 loadable. A container needs \"utility\" in "
            "NVIDIA_DRIVER_CAPABILITIES.");
}

static void check_postmortem(struct checker *checker)
{
    const struct cuda_facts *cuda = checker->cuda;
    if (checker->machine->postmortem_is_off)
        add(checker, CHECK_LIMITED,
            "GTRACE_POSTMORTEM is off: no values are read, and nothing is run again", "Unset it.");
    else if (was_cut_short(checker, STEP_MEMORY, CHECK_LIMITED, "reading GPU memory"))
        return;
    else if (!cuda->has_buffer)
        add(checker, CHECK_UNTESTED, "needs a GPU with room for a context", NULL);
    else if (cuda->read_back)
        add(checker, CHECK_OK,
            "a buffer was read back through the driver, as a fault's values will be", NULL);
    else
        ADD(checker, CHECK_LIMITED, NULL, "%s, so only pinned memory can be read after a fault",
            cuda->reach == KMD_REFUSES
                ? "the driver refuses to read GPU memory here, as it does under gVisor"
                : "GPU memory cannot be read with this driver, as under WSL2");
}

static void check_freeze(struct checker *checker)
{
    const struct freeze_facts *freeze = &checker->machine->freeze;
    if (!checker->machine->measures_freeze)
        return;
    bool long_enough = freeze->shortest_ns >= FREEZE_WINDOW_NS;
    if (!checker->cuda->gpu_count)
        add(checker, CHECK_UNTESTED, "needs a GPU", NULL);
    else if (freeze->ending[0])
        ADD(checker, CHECK_UNTESTED, "Try again when the GPU is free.", "the test %s",
            freeze->ending);
    else
        ADD(checker, long_enough ? CHECK_OK : CHECK_LIMITED,
            long_enough ? NULL
                        : "A busy machine reads short, so try again when it is idle. If this "
                          "stands, the culprit may be a launch just after the one called exact.",
            "the shortest of %u faults froze cuda:0 for %s before it showed; exact needs %s",
            freeze->trials, format_duration(freeze->shortest_ns).text,
            format_duration(FREEZE_WINDOW_NS).text);
}

static void check_conflicts(struct checker *checker)
{
    array_for_each(conflict, &checker->machine->conflicts)
        add(checker, conflict->takes_cupti ? CHECK_FAILED : CHECK_LIMITED, conflict->text,
            conflict->remedy);
    if (!checker->machine->conflicts.count)
        add(checker, CHECK_OK,
            "no other CUPTI client is set up (one inside a program cannot be seen from here)",
            NULL);
}

const char *best_tier(const struct machine *machine)
{
    if (!machine->library || !machine->cuda.can_trace)
        return NULL;
    if (machine->cuda.can_count)
        return "counters";
    return machine->cuda.can_time ? "timing" : "sampled";
}

static void check_tier(struct checker *checker)
{
    const char *tier = best_tier(checker->machine);
    if (!tier)
        add(checker, CHECK_FAILED, "none: nothing can be traced here, but traces can be read",
            "Mend the checks that failed above.");
    else if (checker->cuda->can_count)
        add(checker, CHECK_OK, "counters: every tier is open to this user", NULL);
    else
        ADD(checker, CHECK_LIMITED, "Errors are traced in every tier. For a higher one, see above.",
            "%s: a run that asks for more gets this", tier);
}

void run_checks(check_list *checks, const struct machine *machine, struct arena *arena)
{
    static const struct {
        const char *name;
        void (*run)(struct checker *checker);
    } all[] = {
        {"library", check_library},    {"driver", check_driver},    {"gpu", check_gpus},
        {"libcupti", check_cupti},     {"python", check_python},    {"timing", check_timing},
        {"counters", check_counters},  {"health", check_nvml},      {"freeze", check_freeze},
        {"capsule", check_postmortem}, {"rivals", check_conflicts}, {"tier", check_tier},
    };
    for (size_t i = 0; i < COUNT_OF(all); i++)
        all[i].run(&(struct checker){checks, arena, machine, &machine->cuda, all[i].name});
}
