#include "support/suite.h"

#include "record/cuda/cubin.h"
#include "support/map.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* The parts that matter of what nvcc 13.0 makes for sm_75 to sm_100. */
struct image {
    Elf64_Ehdr file;
    Elf64_Shdr sections[4];
    Elf64_Sym symbols[5];
    uint32_t calls[4][2];
    char names[80];
};

enum {
    CHECKED = 1,
    PLAIN,
    CALLER,
    ASSERT_FAIL,
};

static uint32_t add_name(struct image *image, size_t *used, const char *name)
{
    size_t at = *used;
    *used += strlen(name) + 1;
    memcpy(image->names + at, name, *used - at);
    return (uint32_t)at;
}

#define SECTION(field)                                                                             \
    .sh_offset = offsetof(struct image, field), .sh_size = sizeof(((struct image *)0)->field)

static struct image make_image(const char *external)
{
    struct image image = {
        .file = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64},
                 .e_shoff = offsetof(struct image, sections),
                 .e_shnum = 4,
                 .e_shstrndx = 1},
        .sections = {{0},
                     {SECTION(names)},
                     {SECTION(symbols), .sh_type = SHT_SYMTAB, .sh_link = 1},
                     {SECTION(calls)}},
        .calls = {{0, UINT32_MAX}, {CHECKED, ASSERT_FAIL}, {CALLER, PLAIN}, {0, UINT32_MAX - 1}},
    };
    size_t used = 1;
    image.sections[3].sh_name = add_name(&image, &used, ".nv.callgraph");
    const char *names[] = {NULL, "checked", "plain", "caller", external};
    for (size_t i = CHECKED; i <= ASSERT_FAIL; i++) {
        image.symbols[i] = (Elf64_Sym){
            .st_name = add_name(&image, &used, names[i]),
            .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
            .st_other = i == ASSERT_FAIL ? 0 : 0x10,
        };
    }
    return image;
}

static enum gtrace_assertion assertion(const char *name)
{
    return cubin_assertion(hash_bytes(0, name, strlen(name)));
}

START_TEST(the_call_graph_tells_which_kernels_assert)
{
    struct image image = make_image("__assertfail");
    cubin_loaded(1, &image, sizeof(image));
    ck_assert_int_eq(assertion("checked"), GTRACE_ASSERTION_PRESENT);
    ck_assert_int_eq(assertion("plain"), GTRACE_ASSERTION_ABSENT);
    ck_assert_int_eq(assertion("caller"), GTRACE_ASSERTION_UNKNOWN);
    ck_assert_int_eq(assertion("never loaded"), GTRACE_ASSERTION_UNKNOWN);
}
END_TEST

START_TEST(of_two_kernels_with_one_name_the_one_that_asserts_counts)
{
    struct image prints = make_image("vprintf"), asserts = make_image("__assertfail");
    cubin_loaded(1, &prints, sizeof(prints));
    ck_assert_int_eq(assertion("checked"), GTRACE_ASSERTION_ABSENT);
    cubin_loaded(1, &asserts, sizeof(asserts));
    cubin_loaded(1, &prints, sizeof(prints));
    ck_assert_int_eq(assertion("checked"), GTRACE_ASSERTION_PRESENT);
}
END_TEST

START_TEST(the_call_graph_tells_which_kernels_launch_others)
{
    struct image image = make_image("__cudaCDP2LaunchDeviceV2");
    image.calls[2][1] = CHECKED;
    cubin_loaded(1, &image, sizeof(image));
    ck_assert(cubin_launches_kernels(hash_bytes(0, "checked", 7)));
    ck_assert(cubin_launches_kernels(hash_bytes(0, "caller", 6)));
    ck_assert(!cubin_launches_kernels(hash_bytes(0, "plain", 5)));
}
END_TEST

START_TEST(a_cut_off_image_clears_no_kernel)
{
    struct image image = make_image("__assertfail");
    for (size_t size = 1; size < sizeof(image); size++) {
        void *exact = malloc(size);
        ck_assert_ptr_nonnull(exact);
        cubin_loaded(1, memcpy(exact, &image, size), size);
        free(exact);
    }
    ck_assert_int_ne(assertion("checked"), GTRACE_ASSERTION_ABSENT);
}
END_TEST

START_TEST(a_name_has_a_cubin_until_another_that_differs_is_loaded)
{
    struct image image = make_image("vprintf"), copy = image, other = make_image("malloc");
    uint64_t name = hash_bytes(0, "plain", strlen("plain"));
    cubin_loaded(11, &image, sizeof(image));
    cubin_loaded(12, &copy, sizeof(copy));
    ck_assert_uint_eq(cubin_of_name(name), 12);
    cubin_unloaded(11);
    cubin_unloaded(12);
    ck_assert_int_eq(cubin_to_file(12), -1);
    cubin_loaded(13, &other, sizeof(other));
    ck_assert_uint_eq(cubin_of_name(name), 13);
    cubin_loaded(14, &image, sizeof(image));
    ck_assert_uint_eq(cubin_of_name(name), 0);
}
END_TEST

START_TEST(an_image_that_is_gone_is_not_read_again)
{
    struct image image = make_image("vprintf");
    struct image *first =
        mmap(NULL, sizeof(image), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *first = image;
    cubin_loaded(21, first, sizeof(image));
    ck_assert_int_ge(cubin_to_file(21), 0);
    first->names[1]++;
    ck_assert_int_eq(cubin_to_file(21), -1);
    munmap(first, sizeof(image));
    ck_assert_int_eq(cubin_to_file(21), -1);
    cubin_loaded(22, &image, sizeof(image));
    ck_assert_uint_eq(cubin_of_name(hash_text(0, "plain")), 22);
}
END_TEST

/* The attributes take the place of the call graph. */
static struct image with_parameters(uint32_t bytes)
{
    struct image image = make_image("f");
    size_t used = sizeof(image.names) - sizeof(".nv.info.plain");
    image.sections[3].sh_name = add_name(&image, &used, ".nv.info.plain");
    uint32_t attributes[4][2] = {{0x00043704, 0x00ff1903}, {bytes ? bytes << 16 | 0x1903 : 0}};
    memcpy(image.calls, attributes, sizeof(attributes));
    return image;
}

START_TEST(a_kernels_attributes_tell_the_size_of_its_parameters)
{
    struct image none = with_parameters(0), some = with_parameters(9);
    uint64_t name = hash_text(0, "plain");
    uint32_t bytes = 1;
    cubin_loaded(31, &none, sizeof(none));
    cubin_loaded(32, &some, sizeof(some));
    ck_assert(cubin_parameter_bytes(31, name, &bytes) && bytes == 0);
    ck_assert(cubin_parameter_bytes(0, name, &bytes) && bytes == 9);
    ck_assert(!cubin_parameter_bytes(0, hash_text(0, "caller"), &bytes));
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("cubin", the_call_graph_tells_which_kernels_assert,
                    of_two_kernels_with_one_name_the_one_that_asserts_counts,
                    the_call_graph_tells_which_kernels_launch_others,
                    a_cut_off_image_clears_no_kernel,
                    a_name_has_a_cubin_until_another_that_differs_is_loaded,
                    an_image_that_is_gone_is_not_read_again,
                    a_kernels_attributes_tell_the_size_of_its_parameters);
}
