#include "analyze/common/names.h"

#include "support/compiler.h"
#include "support/demangle.h"

#include <string.h>

static void append(struct name *name, const char *text, size_t length)
{
    size_t used = strlen(name->text);
    size_t room = sizeof(name->text) - 1 - used;
    length = length < room ? length : room;
    memcpy(name->text + used, text, length);
    name->text[used + length] = '\0';
}

static struct name from_plain(const char *cursor)
{
    static const char anonymous[] = "(anonymous namespace)::";
    struct name name = {""};
    size_t depth = 0;
    bool complete = false;
    for (; *cursor; cursor++) {
        if (name_starts_with(cursor, anonymous)) {
            cursor += sizeof(anonymous) - 2;
        } else if (!depth && name_starts_with(cursor, "_INTERNAL_") && strstr(cursor, "::")) {
            cursor = strstr(cursor, "::") + 1; /* nvcc's namespace for one file */
        } else if (*cursor == '<') {
            depth++;
            complete = true;
        } else if (depth) {
            depth -= *cursor == '>';
        } else if (*cursor == '(' || *cursor == '[') {
            break;
        } else if (*cursor == ' ') { /* what came before was the return type */
            name.text[0] = '\0';
            complete = false;
        } else if (!complete) {
            append(&name, cursor, 1);
        }
    }
    return name;
}

struct name name_qualified(const char *symbol)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    return from_plain(name_demangle_function(&text, symbol ? symbol : ""));
}

struct name name_bare(const char *symbol)
{
    struct name name = name_qualified(symbol);
    const char *colon = strrchr(name.text, ':');
    if (colon && colon[1])
        memmove(name.text, colon + 1, strlen(colon));
    return name;
}

bool name_is_collective(const char *kernel)
{
    return name_contains_any(kernel, "ncclKernel|ncclDevKernel|ncclSymDevKernel|ncclSymkDevKernel");
}

bool name_waits_for_peers(const char *kernel)
{
    return name_is_collective(kernel) ||
           name_contains_any(name_qualified(kernel).text,
                             "cross_device_|nvshmem|mscclpp|deep_ep|multimem|symmetric_memory|"
                             "shot_all_reduce|ShotAllReduce|allreduce_fusion");
}

bool name_may_wait_for_peers(const char *kernel)
{
    return name_waits_for_peers(kernel) ||
           name_contains_any(name_qualified(kernel).text, "barrier|all_reduce|allreduce|AllReduce|"
                                                          "all_gather|reduce_scatter|all_to_all");
}

enum step_sign name_step_sign(const char *file, const char *function, const char *source)
{
    function = function ? function : "";
    if (name_contains_any(function, "closure") || name_contains_any(source, "closure(") ||
        name_contains_any(file, "/torch/nn/modules/|/torch/autograd/|/grad_scaler.py"))
        return STEP_OTHER_WORK;
    /* PyTorch wraps the step of every subclass of its Optimizer. */
    bool is_step =
        strcmp(function, "wrapper") == 0
            ? name_contains_any(file, "/torch/optim/optimizer.py")
            : strcmp(function, "step") == 0 &&
                  name_contains_any(file, "/optim/|/optimizer/|/optimizers/|/optimizer.py");
    return is_step ? STEP_UPDATES : STEP_NO_SIGN;
}

const char *name_of_file(const char *path)
{
    if (!path)
        return "";
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool name_starts_with(const char *text, const char *prefix)
{
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool matches_any(const char *text, const char *list, bool anywhere)
{
    size_t size = text ? strlen(text) : 0;
    while (size && *list) {
        size_t length = strcspn(list, "|");
        if (anywhere ? memmem(text, size, list, length) != NULL : strncmp(text, list, length) == 0)
            return true;
        list += length + (list[length] == '|');
    }
    return false;
}

bool name_starts_with_any(const char *text, const char *list)
{
    return matches_any(text, list, false);
}

bool name_contains_any(const char *text, const char *list)
{
    return matches_any(text, list, true);
}
