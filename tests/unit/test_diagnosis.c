#include "analyze/diagnosis/diagnosis.h"
#include "analyze/scene.h"
#include "analyze/usage/summarize.h"
#include "report/words/advice.h"
#include "report/words/commands.h"
#include "report/words/hardware.h"
#include "report/words/memory.h"
#include "report/words/verdict.h"
#include "support/build.h"
#include "support/suite.h"

static struct summary summary;
static uint64_t now_ns;

static void start_summary(const struct trace_checkpoint *checkpoint)
{
    summary_start_segment(&summary, &scene.incident.dictionary, checkpoint);
}

static void start(uint32_t error)
{
    scene_start(error);
    summary_deinit(&summary);
    start_summary(&(struct trace_checkpoint){0});
    now_ns = 0;
}

static uint32_t signature(enum gtrace_kind kind, uint32_t line)
{
    struct trace_signature call = {.kind = kind,
                                   .site = line,
                                   .thread = 1,
                                   .memory = GTRACE_MEMORY_DEVICE,
                                   .call = "cuMemAlloc"};
    return build_signature(&scene.arena, &scene.incident.dictionary, call);
}

static void event(enum gtrace_kind kind, uint32_t line, uint64_t first, uint64_t second)
{
    summary_add_event(&summary, &(struct trace_event){now_ns += NS_PER_MS, signature(kind, line),
                                                      .values = {first, second}});
}

static struct diagnosis diagnose_run(struct trace_facts facts)
{
    summary_finish(&summary);
    facts.summary = &summary;
    struct diagnosis diagnosis;
    diagnose(&diagnosis, &facts, &scene.arena);
    return diagnosis;
}

START_TEST(memory_is_summed_by_line_now_and_at_the_peak)
{
    start(0);
    event(GTRACE_KIND_ALLOC, 1, 0x1000, 100);
    event(GTRACE_KIND_ALLOC, 1, 0x2000, 100);
    event(GTRACE_KIND_ALLOC, 2, 0x3000, 500);
    event(GTRACE_KIND_FREE, 3, 0x3000, 500);
    event(GTRACE_KIND_ALLOC, 1, 0x4000, 50);
    summary_finish(&summary);
    ck_assert_uint_eq(summary.device_bytes, 250);
    ck_assert_uint_eq(summary.peak_bytes, 700);
    ck_assert_uint_eq(summary.peak_ns, 3 * NS_PER_MS);
    ck_assert_uint_eq(summary.holders.count, 2);
    ck_assert_uint_eq(summary.holders.items[0].count, 3);
    ck_assert_uint_eq(summary.holders.items[0].bytes_at_peak, 200);
    ck_assert_uint_eq(summary.holders.items[1].bytes_at_peak, 500);
    ck_assert_uint_eq(summary.timeline.items[summary.timeline.count - 1].device_bytes, 250);
}
END_TEST

START_TEST(a_checkpoint_that_runs_ahead_is_not_counted_twice)
{
    start(0);
    summary.address = 0x1010;
    event(GTRACE_KIND_ALLOC, 1, 0x1000, 100);
    struct trace_allocation live[] = {{0x1000, 100, signature(GTRACE_KIND_ALLOC, 1), 1, 0, 0},
                                      {0x2000, 30, signature(GTRACE_KIND_ALLOC, 2), 2, 0, 0}};
    start_summary(&(struct trace_checkpoint){.allocations = {live, 2, 0}});
    event(GTRACE_KIND_ALLOC, 2, 0x2000, 30);
    event(GTRACE_KIND_FREE, 4, 0x1000, 100);
    summary_finish(&summary);
    ck_assert_uint_eq(summary.peak_bytes, 130);
    ck_assert_uint_eq(summary.device_bytes, 30);
    ck_assert_uint_eq(summary.history.count, 1);
    const char *text = address_words(&summary, &scene.arena);
    assert_contains(text, "16 bytes into");
    assert_contains(text, "allocated at app.py:1 and was freed at app.py:4");
}
END_TEST

START_TEST(only_a_leak_is_steady_growth)
{
    start(0);
    for (uint64_t i = 1; i <= 100; i++)
        event(GTRACE_KIND_ALLOC, 1, i << 20, 4096);
    for (uint64_t step = 1; step <= 500; step++) {
        event(GTRACE_KIND_ALLOC, 2, 0x1000, step);
        event(GTRACE_KIND_ALLOC, 3, step << 32, 4);
        event(GTRACE_KIND_LAUNCH, 4, step, 0);
        event(GTRACE_KIND_FREE, 5, 0x1000, step);
    }
    summary_finish(&summary);
    ck_assert_uint_eq(summary.holders.count, 3);
    ck_assert_uint_eq(summary.holders.items[0].growth_per_second, 0);
    ck_assert_uint_eq(summary.holders.items[1].growth_per_second, 1000);
    ck_assert_uint_eq(summary.holders.items[2].growth_per_second, 0);
    ck_assert_uint_eq(summary.growth_per_second, 1000);
}
END_TEST

static void refuse(uint32_t error)
{
    start(error);
    build_native_frame(&scene.arena, &scene.incident.dictionary, 2, "/x/libcublas.so.13", 1, NULL);
    event(GTRACE_KIND_ALLOC, 1, 0x1000, 64 * MIB);
    event(GTRACE_KIND_ERROR, 2, ERROR_OUT_OF_MEMORY, 32 * MIB);
    event(GTRACE_KIND_ERROR, 2, ERROR_OUT_OF_MEMORY, 32 * MIB);
    event(GTRACE_KIND_FREE, 3, 0x1000, 64 * MIB);
}

START_TEST(a_real_refusal_names_its_holders_and_no_kernel)
{
    refuse(0);
    struct diagnosis diagnosis = diagnose_run((struct trace_facts){.status.ended = true});
    ck_assert_int_eq(diagnosis.verdict, VERDICT_CLEAN);
    ck_assert_int_eq(diagnosis.out_of_memory, OUT_OF_MEMORY_YES);
    assert_contains(memory_answer(&diagnosis, &scene.arena), "32 MiB at app.py:2, with 64 MiB");
    assert_contains(memory_answer(&diagnosis, &scene.arena), "cuBLAS error. No kernel failed.");
    ck_assert_uint_eq(summary.refusal.holders.items[0].bytes, 64 * MIB);
    ck_assert_uint_eq(summary.errors.count, 1);
    ck_assert_uint_eq(summary.errors.items[0].count, 2);
}
END_TEST

START_TEST(a_refusal_that_was_got_over_is_no_failure)
{
    for (int retried = 0; retried < 2; retried++) {
        refuse(0);
        event(retried ? GTRACE_KIND_ALLOC : GTRACE_KIND_LAUNCH, 2, 0x1000, 32 * MIB);
        struct diagnosis diagnosis = diagnose_run((struct trace_facts){.status.ended = true});
        ck_assert_int_eq(diagnosis.out_of_memory, OUT_OF_MEMORY_RECOVERED);
        ck_assert_ptr_null(advice_for(&diagnosis, &scene.arena));
    }
}
END_TEST

START_TEST(an_unchecked_refusal_explains_a_null_pointer)
{
    refuse(ERROR_ILLEGAL_ADDRESS);
    CALL(.kernel = KERNEL("_Z5scalePf", 8));
    summary_finish(&summary);
    assert_contains(memory_answer((struct diagnosis[]){scene_diagnose(&summary)}, &scene.arena),
                    "where the null pointer came from");
}
END_TEST

START_TEST(clean_needs_a_whole_trace_of_a_whole_run)
{
    struct trace_note blind = {.kind = GTRACE_NOTE_NOT_TRACING};
    struct trace_incident withdrawn = {.kind = GTRACE_INCIDENT_HANG, .withdrawn_ns = 5};
    const struct trace_facts runs[] = {
        {.status.ended = true},
        {.status.ended = true, .incident = &withdrawn},
        {.running = true},
        {.running = false},
        {.status.ended = true, .cut_off = true},
        {.status.ended = true, .notes = &blind, .note_count = 1},
    };
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        start(0);
        struct diagnosis diagnosis = diagnose_run(runs[i]);
        ck_assert_str_eq(verdict_name(diagnosis.verdict), i < 2 ? "clean" : "incomplete");
        ck_assert_uint_eq(diagnosis_remarks(&diagnosis, &scene.arena).count, i == 1);
        ck_assert(!advice_for(&diagnosis, &scene.arena) && !diagnosis.incident);
    }
}
END_TEST

START_TEST(a_fault_says_who_reported_it_and_what_to_do)
{
    start(ERROR_ASSERT);
    CALL(.kernel = KERNEL("_Z23nll_loss_forward_kernelv", 0), .line = 19);
    scene.incident.reported_by.signature = signature(GTRACE_KIND_ERROR, 22);
    scene.incident.launches_when_reported = 4;
    struct diagnosis diagnosis = scene_diagnose(NULL);
    assert_contains(diagnosis_headline(&diagnosis, &scene.arena),
                    "Device-side assert (CUDA error 710)");
    ck_assert_str_eq(reporter_words(&diagnosis, &scene.arena),
                     "Reported 3 launches later by cuMemAlloc, which is not at fault");
    assert_contains(advice_for(&diagnosis, &scene.arena), "class label");
    assert_contains(advice_for(&diagnosis, &scene.arena), "at app.py:19.");
    assert_contains(memory_answer(&diagnosis, &scene.arena), "Not out of memory");
    ck_assert_ptr_null(command_to_sanitize(&diagnosis, &scene.arena));
}
END_TEST

START_TEST(the_sanitizer_command_is_quoted)
{
    const char *command[] = {"python", "my train.py", "$(id)", "it's"};
    start(ERROR_ILLEGAL_ADDRESS);
    scene.process.command = (trace_strings){command, COUNT_OF(command), 0};
    CALL(.kernel = KERNEL("fill;rows", 8), .words = {ALLOCATE(9ULL << 30, .line = 1)});
    struct diagnosis diagnosis = scene_diagnose(NULL);
    assert_contains(advice_for(&diagnosis, &scene.arena), "32-bit offset");
    ck_assert_str_eq(command_to_sanitize(&diagnosis, &scene.arena),
                     "compute-sanitizer --kernel-name 'kne=fill;rows' "
                     "python 'my train.py' '$(id)' 'it'\\''s'");
}
END_TEST

START_TEST(only_hardware_xids_blame_the_card)
{
    uint32_t xids[] = {31, 31, 48};
    for (size_t count = 2; count <= 3; count++) {
        start(ERROR_ILLEGAL_ADDRESS);
        CALL(.line = 1);
        struct trace_health health = {.xids = {xids, count, 0}, .has_ecc = true, .celsius = 40};
        (void)array_append(&scene.arena, &scene.incident.health, health);
        struct diagnosis diagnosis = scene_diagnose(NULL);
        ck_assert(hardware_remarks(&diagnosis, &scene.arena).items[0].blames_hardware ==
                  (count == 3));
        assert_contains(hardware_remarks(&diagnosis, &scene.arena).items[0].text,
                        count == 3 ? "Xid 48" : ": Xid 31 (a page fault on the GPU), usually");
        assert_contains(advice_for(&diagnosis, &scene.arena),
                        count == 3 ? "Suspect the card" : "outside its buffer");
    }
}
END_TEST

START_TEST(an_xid_that_does_not_fit_the_error_is_left_out)
{
    uint32_t xids[] = {31, 43};
    start(ERROR_ASSERT);
    CALL(.line = 1);
    struct trace_health health = {.xids = {xids, 2, 0}, .has_ecc = true, .celsius = 40};
    (void)array_append(&scene.arena, &scene.incident.health, health);
    ck_assert_str_eq(hardware_in_brief((struct diagnosis[]){scene_diagnose(NULL)}, &scene.arena),
                     "Xid 43, as usual for this error; no ECC errors; 40 C");
    scene.incident.health.items->celsius = 95;
    ck_assert_ptr_null(hardware_in_brief((struct diagnosis[]){scene_diagnose(NULL)}, &scene.arena));
}
END_TEST

START_TEST(a_crash_on_a_device_address_says_so)
{
    start(0);
    scene.incident.kind = GTRACE_INCIDENT_CRASH;
    scene.incident.signal = 11;
    scene.incident.signal_thread = 1;
    scene.incident.signal_address = ALLOCATE(MIB, .line = 6) + 8;
    struct diagnosis diagnosis = scene_diagnose(NULL);
    assert_contains(diagnosis_headline(&diagnosis, &scene.arena),
                    "Host crash (SIGSEGV) in thread 4121");
    assert_contains(diagnosis_remarks(&diagnosis, &scene.arena).items[0].text,
                    "No kernel had failed");
    assert_contains(diagnosis_remarks(&diagnosis, &scene.arena).items[1].text,
                    "GPU memory allocated at app.py:6");
    ck_assert_int_eq(diagnosis.blame.confidence, CONFIDENCE_NONE);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF(
        "diagnosis", memory_is_summed_by_line_now_and_at_the_peak,
        a_checkpoint_that_runs_ahead_is_not_counted_twice, only_a_leak_is_steady_growth,
        a_real_refusal_names_its_holders_and_no_kernel, a_refusal_that_was_got_over_is_no_failure,
        an_unchecked_refusal_explains_a_null_pointer, clean_needs_a_whole_trace_of_a_whole_run,
        a_fault_says_who_reported_it_and_what_to_do, the_sanitizer_command_is_quoted,
        only_hardware_xids_blame_the_card, an_xid_that_does_not_fit_the_error_is_left_out,
        a_crash_on_a_device_address_says_so);
}
