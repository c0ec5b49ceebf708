/* Whole files: sound, cut off, damaged, unpacked, foreign and hostile. */
#include "support/build.h"
#include "support/image.h"
#include "support/suite.h"

#include "support/buffer.h"
#include "support/words.h"
#include "trace/batch.h"
#include "trace/block.h"
#include "trace/cursor.h"
#include "trace/events.h"
#include "trace/lookup.h"
#include "trace/reader.h"

#include <string.h>
#include <unistd.h>
#include <zstd.h>

enum {
    BATCHES = 6,
    BATCHES_A_SEGMENT = 3,
    EVENTS_A_BATCH = 10,
    EVENTS = BATCHES * EVENTS_A_BATCH
};

static struct arena arena;
static struct image image;
static struct trace_refusal refusal;
static uint64_t batch_offsets[BATCHES], hang_offset, fault_offset;

/* Each batch defines one kernel, and launches it and the segment's first in turn. */
static void add_batch(uint32_t number, struct trace_dictionary *dictionary)
{
    uint32_t before = number % BATCHES_A_SEGMENT;
    if (!before)
        *dictionary = (struct trace_dictionary){0};
    struct trace_batch batch = {.segment = 1 + number / BATCHES_A_SEGMENT,
                                .starts_segment = !before,
                                .defined_before = {.kernels = before, .signatures = before},
                                .status.counts.events = (number + 1) * EVENTS_A_BATCH};
    const char *name = words_format(&arena, "kernel%u", number);
    struct trace_signature launch = {GTRACE_KIND_LAUNCH, .kernel = before + 1};
    build_kernel(&arena, &batch.definitions, name);
    build_signature(&arena, &batch.definitions, launch);
    uint32_t own = build_signature(&arena, dictionary, launch);
    for (uint64_t i = 0; i < EVENTS_A_BATCH; i++) {
        uint64_t serial = number * EVENTS_A_BATCH + i + 1;
        build_event(&batch, dictionary,
                    (struct trace_event){serial * NS_PER_US, i % 2 ? own : 1, .values = {serial}});
    }
    (void)array_append(&arena, &batch.notes, (struct trace_note){.text = name});
    (void)array_append(&arena, &batch.devices, (struct trace_device){.peers = number});
    batch_offsets[number] = image.bytes.size;
    image_add_batch(&image, &batch);
    trace_columns_deinit(&batch.events);
}

/* A hang after the second batch and a fault after the fifth. */
static void build_sample(void)
{
    struct trace_dictionary dictionary;
    image_add_process(&image, &(struct trace_process){.pid = 77, .job = "job"});
    for (uint32_t number = 0; number < BATCHES; number++) {
        add_batch(number, &dictionary);
        if (number == 1 || number == 4) {
            *(number == 1 ? &hang_offset : &fault_offset) = image.bytes.size;
            uint32_t kind = number == 1 ? GTRACE_INCIDENT_HANG : GTRACE_INCIDENT_FAULT;
            image_add_incident(&image, &(struct trace_incident){.kind = kind});
        }
    }
}

/* Reads on to the end, and checks that each event is the one that was written. */
static size_t count_events(struct trace_reader *reader)
{
    size_t count = 0;
    for (const struct trace_reading *reading; (reading = trace_reader_next(reader));) {
        struct trace_events events = trace_events_of(reading->batch, reading->dictionary);
        for (; trace_events_next(&events); count++) {
            uint64_t index = events.event.values[0] - 1, batch = index / EVENTS_A_BATCH;
            uint64_t kernel = index % 2 ? batch : batch - batch % BATCHES_A_SEGMENT;
            const char *name = trace_kernel(reading->dictionary, events.signature->kernel)->name;
            if (events.event.time_ns != (index + 1) * NS_PER_US || name[6] != (char)('0' + kernel))
                ck_abort_msg("launch %zu came back wrong", (size_t)index + 1);
        }
    }
    return count;
}

static void assert_whole(struct trace_reader *reader)
{
    ck_assert_msg(reader, "%s", refusal.text);
    ck_assert_uint_eq(trace_reader_process(reader)->pid, 77);
    ck_assert_uint_eq(trace_reader_incident(reader)->kind, GTRACE_INCIDENT_FAULT);
    ck_assert(trace_reader_holds_failure(reader));
    ck_assert_uint_eq(trace_reader_status(reader)->counts.events, EVENTS);
    ck_assert_uint_eq(count_events(reader), EVENTS);
    ck_assert(trace_reader_progress(reader) == 1);
    trace_reader_seek(reader, TRACE_FROM_LAST_SEGMENT);
    ck_assert(trace_reader_progress(reader) == 0);
    ck_assert_uint_eq(count_events(reader), BATCHES_A_SEGMENT * EVENTS_A_BATCH);
    const struct trace_condition *condition = trace_reader_condition(reader);
    ck_assert(condition->checked && !condition->cut_off && !condition->live);
    ck_assert_uint_eq(condition->damaged_places, 0);
    trace_reader_close(reader);
}

static struct buffer *unpacked_sample(void)
{
    static uint8_t bytes[1 << 16];
    static struct buffer unpacked = {.data = bytes};
    unpacked.size = ZSTD_decompress(bytes, sizeof(bytes), image.bytes.data, image.bytes.size);
    ck_assert(!ZSTD_isError(unpacked.size));
    return &unpacked;
}

static void append_frame(struct buffer *out, const void *data, size_t size)
{
    size_t room = ZSTD_compressBound(size);
    out->size += ZSTD_compress(buffer_reserve(out, room), room, data, size, 1);
}

START_TEST(a_sound_trace_reads_whole)
{
    build_sample();
    assert_whole(image_open(&image.bytes, &refusal));
}
END_TEST

START_TEST(an_unpacked_or_repacked_trace_reads_whole)
{
    build_sample();
    struct buffer *unpacked = unpacked_sample();
    assert_whole(image_open(unpacked, &refusal));
    CLEANUP(buffer_deinit) struct buffer repacked = {0};
    append_frame(&repacked, unpacked->data, unpacked->size);
    assert_whole(image_open(&repacked, &refusal));
}
END_TEST

START_TEST(a_pipe_reads_whole)
{
    build_sample();
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    ck_assert_int_eq(write(ends[1], image.bytes.data, image.bytes.size), image.bytes.size);
    close(ends[1]);
    dup2(ends[0], STDIN_FILENO);
    assert_whole(trace_reader_open("-", &refusal));
}
END_TEST

START_TEST(a_segment_gathers_notes_and_devices)
{
    build_sample();
    CLEANUP(trace_reader_cleanup) struct trace_reader *reader = image_open(&image.bytes, &refusal);
    for (size_t i = 0; i < BATCHES; i++) {
        const struct trace_reading *reading = trace_reader_next(reader);
        ck_assert(reading->new_segment == (i % BATCHES_A_SEGMENT == 0));
        ck_assert_uint_eq(reading->notes.count, i % BATCHES_A_SEGMENT + 1);
        ck_assert_uint_eq(reading->devices.count, 1);
        ck_assert_uint_eq(reading->devices.items[0].peers, i);
    }
}
END_TEST

START_TEST(the_verdict_needs_only_the_end)
{
    build_sample();
    memset(image.bytes.data + batch_offsets[1], 0, batch_offsets[3] - batch_offsets[1]);
    CLEANUP(trace_reader_cleanup) struct trace_reader *reader = image_open(&image.bytes, &refusal);
    ck_assert_uint_eq(trace_reader_incident(reader)->kind, GTRACE_INCIDENT_FAULT);
    trace_reader_seek(reader, TRACE_FROM_LAST_SEGMENT);
    ck_assert_uint_eq(count_events(reader), BATCHES_A_SEGMENT * EVENTS_A_BATCH);
    const struct trace_condition *condition = trace_reader_condition(reader);
    ck_assert(!condition->checked && !condition->damaged_places);

    trace_reader_check(reader);
    trace_reader_release(reader);
    ck_assert(condition->checked && !condition->incident_lost);
    ck_assert_uint_eq(condition->first_damage_offset, batch_offsets[1]);
    ck_assert_uint_eq(condition->damaged_bytes, batch_offsets[3] - batch_offsets[1]);
    ck_assert_uint_eq(trace_reader_incident(reader)->kind, GTRACE_INCIDENT_FAULT);
    ck_assert_ptr_null(trace_reader_next(reader));
}
END_TEST

/* The end of the batch's frame, before its index. */
static size_t frame_end(uint64_t offset)
{
    return offset +
           ZSTD_findFrameCompressedSize(image.bytes.data + offset, image.bytes.size - offset);
}

START_TEST(a_cut_anywhere_leaves_every_whole_frame)
{
    build_sample();
    for (struct buffer cut = image.bytes; --cut.size;) {
        CLEANUP(trace_reader_cleanup) struct trace_reader *reader = image_open(&cut, &refusal);
        ck_assert(!reader == (cut.size < frame_end(0)));
        if (!reader)
            continue;
        size_t whole = 0;
        while (whole < BATCHES && frame_end(batch_offsets[whole]) <= cut.size)
            whole++;
        ck_assert_uint_eq(trace_reader_status(reader)->counts.events, whole * EVENTS_A_BATCH);
        ck_assert(trace_reader_holds_failure(reader) == (frame_end(hang_offset) <= cut.size));
        if (cut.size > batch_offsets[2] && cut.size < frame_end(batch_offsets[2]))
            ck_assert(trace_reader_condition(reader)->cut_off);
        ck_assert_uint_eq(count_events(reader), whole * EVENTS_A_BATCH);
        ck_assert_uint_eq(trace_reader_condition(reader)->damaged_places, 0);
    }
}
END_TEST

/* Losing a segment's first batch also costs the later launches of the kernel that it defined. */
START_TEST(a_flipped_byte_anywhere_is_reported_and_costs_one_frame)
{
    build_sample();
    struct buffer *bytes = _i ? unpacked_sample() : &image.bytes;
    for (size_t at = _i ? GTRACE_BLOCK_HEADER_SIZE : 0; at < bytes->size; at++) {
        bytes->data[at] ^= 0x5a;
        CLEANUP(trace_reader_cleanup) struct trace_reader *reader = image_open(bytes, &refusal);
        bytes->data[at] ^= 0x5a;
        ck_assert_msg(reader, "byte %zu: %s", at, refusal.text);
        const struct trace_incident *incident = trace_reader_incident(reader);
        const struct trace_condition *condition = trace_reader_condition(reader);
        size_t lost = EVENTS - count_events(reader);
        bool noticed = condition->damaged_places == 1 || condition->cut_off;
        ck_assert_msg(lost <= 2 * EVENTS_A_BATCH && (noticed || !lost), "byte %zu", at);
        ck_assert_msg(incident->kind == GTRACE_INCIDENT_FAULT || (_i && noticed) ||
                          condition->incident_lost,
                      "byte %zu", at);
        ck_assert(condition->process_lost == (trace_reader_process(reader)->pid != 77));
    }
}
END_TEST

START_TEST(ids_stay_right_after_a_damaged_batch)
{
    build_sample();
    image.bytes.data[batch_offsets[1] + 30] ^= 1;
    CLEANUP(trace_reader_cleanup) struct trace_reader *reader = image_open(&image.bytes, &refusal);
    ck_assert(!trace_reader_next(reader)->after_damage);
    ck_assert(trace_reader_next(reader)->after_damage);
    trace_reader_seek(reader, TRACE_FROM_START);
    ck_assert_uint_eq(count_events(reader), EVENTS - EVENTS_A_BATCH);
    ck_assert_uint_eq(trace_reader_condition(reader)->damaged_places, 1);
    ck_assert_uint_eq(trace_reader_condition(reader)->first_damage_offset, batch_offsets[1]);
}
END_TEST

START_TEST(missing_bytes_do_not_hide_the_incident)
{
    build_sample();
    uint8_t *gap = image.bytes.data + batch_offsets[5] + 20;
    memmove(gap, gap + 9, image.bytes.data + image.bytes.size - (gap + 9));
    image.bytes.size -= 9;
    CLEANUP(trace_reader_cleanup) struct trace_reader *reader = image_open(&image.bytes, &refusal);
    ck_assert_uint_eq(trace_reader_incident(reader)->kind, GTRACE_INCIDENT_FAULT);
    ck_assert_uint_eq(trace_reader_status(reader)->counts.events, EVENTS - EVENTS_A_BATCH);
}
END_TEST

START_TEST(a_withdrawn_incident_is_no_failure_and_a_trim_is_told)
{
    image_add_process(&image, &(struct trace_process){0});
    image_add_trim(&image, &(struct trace_trim){.events = 9});
    image_add_incident(&image, &(struct trace_incident){.kind = GTRACE_INCIDENT_HANG});
    image_add_incident(&image, &(struct trace_incident){GTRACE_INCIDENT_HANG, .withdrawn_ns = 5});
    CLEANUP(trace_reader_cleanup) struct trace_reader *reader = image_open(&image.bytes, &refusal);
    ck_assert(!trace_reader_holds_failure(reader));
    ck_assert_uint_eq(trace_reader_incident(reader)->withdrawn_ns, 5);
    ck_assert_uint_eq(trace_reader_condition(reader)->trim.events, 9);
}
END_TEST

START_TEST(unknown_blocks_and_kinds_of_event_are_passed_over)
{
    build_sample();
    uint8_t block[GTRACE_BLOCK_HEADER_SIZE + 3] = {[GTRACE_BLOCK_HEADER_SIZE] = 0xff};
    block_seal(block, 200, 3);
    append_frame(&image.bytes, block, sizeof(block));
    struct trace_signature newer = {.kind = 200, .value_count = 2};
    struct trace_batch batch = {.segment = 9, .starts_segment = true};
    batch.definitions.signatures.items = &newer;
    batch.definitions.signatures.count = 1;
    build_event(&batch, &batch.definitions, (struct trace_event){1, 1, .values = {5, 6}});
    image_add_batch(&image, &batch);
    trace_columns_deinit(&batch.events);
    CLEANUP(trace_reader_cleanup) struct trace_reader *reader = image_open(&image.bytes, &refusal);
    ck_assert_uint_eq(count_events(reader), EVENTS);
    ck_assert_uint_eq(trace_reader_condition(reader)->damaged_places, 0);
}
END_TEST

static void assert_refused(const struct trace_reader *reader, enum trace_refusal_cause cause,
                           const char *words)
{
    ck_assert_ptr_null(reader);
    ck_assert_int_eq(refusal.cause, cause);
    ck_assert_msg(strstr(refusal.text, words), "%s", refusal.text);
}

START_TEST(refusals_name_their_cause)
{
    enter_scratch_folder();
    assert_refused(trace_reader_open("absent", &refusal), TRACE_MISSING, "no such file");
    assert_refused(trace_reader_open(".", &refusal), TRACE_UNREADABLE, "folder");
    assert_refused(trace_reader_open("/dev/null", &refusal), TRACE_EMPTY, "empty");
    assert_refused(trace_reader_open("/dev/zero", &refusal), TRACE_FOREIGN, "not a gtrace trace");
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    assert_refused(image_open(&bytes, &refusal), TRACE_EMPTY, "empty");

    static const char *const texts[] = {"x", "hello\n", "\x89PNG\r\n\x1a\n",
                                        "a text of some length"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        buffer_clear(&bytes);
        buffer_printf(&bytes, "%s", texts[i]);
        assert_refused(image_open(&bytes, &refusal), TRACE_FOREIGN, "not a gtrace trace");
        buffer_clear(&bytes);
        append_frame(&bytes, texts[i], strlen(texts[i]));
        assert_refused(image_open(&bytes, &refusal), TRACE_FOREIGN, "not a gtrace trace");
    }

    uint8_t block[GTRACE_BLOCK_HEADER_SIZE];
    block_seal(block, GTRACE_BLOCK_PROCESS, 0);
    block[GTRACE_BLOCK_MAGIC_SIZE]++;
    buffer_clear(&bytes);
    append_frame(&bytes, block, sizeof(block));
    assert_refused(image_open(&bytes, &refusal), TRACE_TOO_NEW, "version 2");
}
END_TEST

/* A frame of a few bytes for each 128 KiB: the header, then zeros. */
static void append_bomb(struct buffer *out, uint32_t stated_size, uint64_t real_size)
{
    uint8_t header[GTRACE_BLOCK_HEADER_SIZE];
    block_seal(header, 200, 0);
    put_fixed(header + 8, stated_size, 4);
    buffer_append(out, "\x28\xb5\x2f\xfd\x00\x38\x80\x00\x00", 9);
    buffer_append(out, header, sizeof(header));
    for (uint64_t size = 0; size < real_size; size += ZSTD_BLOCKSIZE_MAX)
        buffer_append(out, "\x02\x00\x10\x00", 4);
    buffer_append(out, "\x01\x00\x00", 3);
}

static const struct {
    uint32_t stated_size;
    uint64_t real_size;
    int frames;
    const char *cause;
} bombs[] = {
    {UINT32_MAX, 4ULL << 30, 1, "larger than the limit"},
    {100, 64ULL << 30, 1, "holds more than its block"},
    {8 << 20, 8 << 20, 200, "far more than any trace"},
};

START_TEST(bombs_are_refused)
{
    image_add_process(&image, &(struct trace_process){0});
    for (int i = 0; i < bombs[_i].frames; i++)
        append_bomb(&image.bytes, bombs[_i].stated_size, bombs[_i].real_size);
    CLEANUP(trace_reader_cleanup) struct trace_reader *reader = image_open(&image.bytes, &refusal);
    const char *cause = trace_reader_condition(reader)->first_damage;
    ck_assert_msg(strstr(cause, bombs[_i].cause), "%s", cause);
}
END_TEST

START_TEST(a_bomb_in_the_first_frame_is_refused)
{
    append_bomb(&image.bytes, 0, 1ULL << 30);
    assert_refused(image_open(&image.bytes, &refusal), TRACE_DAMAGED, "far more than any trace");
}
END_TEST

START_TEST(a_huge_dictionary_is_refused)
{
    image_add_process(&image, &(struct trace_process){0});
    image_add_batch(&image, &(struct trace_batch){.defined_before.signatures = UINT32_MAX});
    image_add_batch(&image, &(struct trace_batch){.defined_before.signatures = GTRACE_MAX_ENTRIES});
    CLEANUP(trace_reader_cleanup) struct trace_reader *reader = image_open(&image.bytes, &refusal);
    ck_assert_ptr_null(trace_reader_next(reader));
    ck_assert_uint_eq(trace_reader_condition(reader)->damaged_places, 2);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite =
        SUITE_OF("reader", a_sound_trace_reads_whole, an_unpacked_or_repacked_trace_reads_whole,
                 a_pipe_reads_whole, a_segment_gathers_notes_and_devices,
                 the_verdict_needs_only_the_end, a_cut_anywhere_leaves_every_whole_frame,
                 ids_stay_right_after_a_damaged_batch, missing_bytes_do_not_hide_the_incident,
                 a_withdrawn_incident_is_no_failure_and_a_trim_is_told,
                 unknown_blocks_and_kinds_of_event_are_passed_over, refusals_name_their_cause,
                 a_bomb_in_the_first_frame_is_refused, a_huge_dictionary_is_refused);
    suite_add_loop(suite, a_flipped_byte_anywhere_is_reported_and_costs_one_frame, 2);
    suite_add_loop(suite, bombs_are_refused, COUNT_OF(bombs));
    return suite;
}
