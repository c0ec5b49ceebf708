#include "record/adapters/autograd_nodes.h"

#include "record/host/notice.h"
#include "record/stack/capture.h"
#include "support/buffer.h"
#include "support/map.h"
#include "symbols/elf_image.h"
#include "symbols/imports.h"
#include "symbols/source.h"

#include <stdlib.h>
#include <string.h>

#define NEXT_NUMBER "_ZN2at15sequence_number17get_and_incrementEv"
#define THREAD_NUMBER "_ZN2at14RecordFunction15currentThreadIdEv"
#define CURRENT_NODE "_ZN5torch8autograd16get_current_nodeEv"
#define SET_ACCUMULATOR "_ZN5torch8autograd4impl20set_grad_accumulatorERKN2at6TensorE"

enum {
    OLDEST_MINOR = 4, /* of PyTorch 2, whose nodes are laid out as below */
    NEWEST_MINOR = 16,
    NODES_KEPT = 16384,
    THREAD_SPACING = 5003, /* so that threads which count alike do not share entries */
};

/* Every node's constructor is inlined into one of these. */
enum library {
    LIBRARY_CPU,
    LIBRARY_CUDA,
    LIBRARY_PYTHON,
    LIBRARY_COUNT,
};

static const char *const library_names[LIBRARY_COUNT] = {"libtorch_cpu.so", "libtorch_cuda.so",
                                                         "libtorch_python.so"};

/* A std::shared_ptr, or a c10::intrusive_ptr, which is only the first word. */
struct node_pointer {
    char *node;
    char *control_block;
};

/* CURRENT_NODE's name hides its result's type, so a function that takes a node tells them apart. */
static const struct node_layout {
    const char *witness;
    bool has_control_block;
    size_t references; /* in the control block if there is one, and otherwise in the node */
    size_t number;
    size_t thread;
} layouts[] = {
    {SET_ACCUMULATOR "St8weak_ptrINS0_4NodeEE", true, 8, 24, 48},
    {SET_ACCUMULATOR "N3c1018weak_intrusive_ptrINS0_4NodeENS6_6detail34intrusive_target_default_"
                     "null_typeIS8_EEEE",
     false, 8, 16, 40},
};

/* The check is the key XOR the node's tag, so an entry that is torn or reused matches no node. */
static struct made_node {
    _Atomic uint64_t check;
    _Atomic uint64_t key;
    struct site *_Atomic site; /* held, so that the key goes on finding it */
} nodes[NODES_KEPT];

static atomic_bool is_settled;
static uint64_t (*next_number)(void);
static uint64_t (*thread_number)(void);
static void (*current_node)(struct node_pointer *result);
/* Set after the functions above. */
static const struct node_layout *_Atomic layout;

static struct made_node *entry_of(uint64_t thread, uint64_t number)
{
    return &nodes[(thread * THREAD_SPACING + number) % NODES_KEPT];
}

static uint64_t tag_of(uint64_t thread, uint64_t number)
{
    return hash_mix(hash_mix(0, thread), number);
}

HOT static uint64_t number_node(void)
{
    (void)atomic_load_explicit(&layout, memory_order_acquire); /* pairs with follow()'s store */
    uint64_t number = next_number();
    if (!tracing_is_active)
        return number;
    KEEP_ERRNO();
    struct thread_locals *self = thread_locals();
    uint64_t thread = thread_number(), key = stacks_identify_python(self, false);
    struct site *site = key ? stacks_python_site(self) : NULL;
    struct made_node *entry = entry_of(thread, number);
    site_release(atomic_exchange(&entry->site, site));
    atomic_store_explicit(&entry->key, key, memory_order_relaxed);
    atomic_store_explicit(&entry->check, key ^ tag_of(thread, number), memory_order_relaxed);
    return number;
}

static uint64_t word_at(const char *address)
{
    uint64_t word;
    memcpy(&word, address, sizeof(word));
    return word;
}

HOT uint64_t autograd_forward_key(void)
{
    const struct node_layout *known = layout;
    struct node_pointer pointer = {0};
    if (known)
        current_node(&pointer);
    if (!pointer.node)
        return 0;
    uint64_t thread = word_at(pointer.node + known->thread);
    uint64_t number = word_at(pointer.node + known->number);
    /* The engine holds the node while it runs, so this is never the last reference. */
    char *counter = known->has_control_block ? pointer.control_block : pointer.node;
    __atomic_fetch_sub((uint32_t *)(counter + known->references), 1, __ATOMIC_ACQ_REL);

    const struct made_node *entry = entry_of(thread, number);
    uint64_t key = atomic_load_explicit(&entry->key, memory_order_relaxed);
    uint64_t check = atomic_load_explicit(&entry->check, memory_order_relaxed);
    return (check ^ key) == tag_of(thread, number) ? key : 0;
}

static int find_libraries(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)size;
    struct dl_phdr_info *libraries = argument;
    for (size_t i = 0; i < LIBRARY_COUNT; i++) {
        if (!libraries[i].dlpi_name && strcmp(basename(module->dlpi_name), library_names[i]) == 0)
            libraries[i] = *module;
    }
    return 0;
}

/*
 * The libraries do not export their version. It is in torch/version.py, and their path leads
 * through that folder: down to torch/lib in a wheel, and up to the environment's lib under conda.
 */
static bool version_is_known(const char *library)
{
    static const char assignment[] = "__version__ = '2.";
    const char *folder = NULL;
    for (const char *next = library; (next = strstr(next, "/torch/")); next++)
        folder = next;
    if (!folder)
        return false;
    CLEANUP(buffer_deinit) struct buffer path = {0};
    buffer_printf(&path, "%.*s/torch/version.py", (int)(folder - library), library);
    char *text = source_text(buffer_text(&path), UINT64_MAX);
    const char *found = text ? strstr(text, assignment) : NULL;
    long minor = found ? strtol(found + strlen(assignment), NULL, 10) : 0;
    free(text);
    return minor >= OLDEST_MINOR && minor <= NEWEST_MINOR;
}

static bool follow(const struct dl_phdr_info libraries[LIBRARY_COUNT])
{
    const struct dl_phdr_info *cpu = &libraries[LIBRARY_CPU];
    if (!cpu->dlpi_name || !version_is_known(cpu->dlpi_name))
        return false;
    next_number = (uint64_t(*)(void))elf_image_symbol(cpu, NEXT_NUMBER).start;
    thread_number = (uint64_t(*)(void))elf_image_symbol(cpu, THREAD_NUMBER).start;
    current_node = (void (*)(struct node_pointer *))elf_image_symbol(cpu, CURRENT_NODE).start;
    for (size_t i = 0; i < COUNT_OF(layouts) && next_number && thread_number && current_node; i++) {
        if (elf_image_symbol(cpu, layouts[i].witness).start)
            layout = &layouts[i];
    }
    bool followed = false;
    for (size_t i = 0; layout && i < LIBRARY_COUNT; i++) {
        if (libraries[i].dlpi_name)
            followed |= import_replace_in(&libraries[i], NEXT_NUMBER, number_node);
    }
    return followed;
}

/* Once the Python module's code runs, the loader has written its slots and the others'. */
void autograd_nodes_find(const struct site *site)
{
    if (is_settled || !site_has_module(site, library_names[LIBRARY_PYTHON]) ||
        atomic_exchange(&is_settled, true))
        return;
    NO_CANCELLATION();
    struct dl_phdr_info libraries[LIBRARY_COUNT] = {0};
    dl_iterate_phdr(find_libraries, libraries);
    if (!follow(libraries))
        notice(GTRACE_NOTE_GENERAL,
               "backward work will not name its forward line: that needs a standard build of "
               "PyTorch 2.%d to 2.%d",
               OLDEST_MINOR, NEWEST_MINOR);
}
