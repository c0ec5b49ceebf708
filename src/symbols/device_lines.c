#include "symbols/device_lines.h"

#include "support/words.h"
#include "trace/cursor.h"

#include <dwarf.h>
#include <string.h>

enum {
    NVIDIA_INLINED_CALL = 0x90,
    NVIDIA_FUNCTION_NAME = 0x91,
    LAST_VERSION = 4,
    MAX_DEPTH = 64,
};

struct line_row {
    uint64_t address;
    uint64_t file;
    uint64_t line;
    uint64_t caller; /* a row of the same sequence, from 1; 0 unless the code is inlined */
    uint64_t name;   /* of the inlined function, in .debug_str */
};

struct line_file {
    const char *name;
    uint64_t folder;
};

struct line_program {
    struct cursor code;
    uint64_t instruction_size;
    int line_base;
    unsigned line_range;
    unsigned opcode_base;
    const uint8_t *operand_counts;
    trace_strings folders;
    ARRAY(struct line_file) files;
    uint64_t names_base;

    struct arena *scratch;
    struct line_row row;
    ARRAY(struct line_row) sequence;
};

static const char *read_string(struct cursor *cursor)
{
    const uint8_t *start = cursor->data + cursor->offset;
    const uint8_t *end = cursor_left(cursor) ? memchr(start, 0, cursor_left(cursor)) : NULL;
    if (!end)
        cursor_fail(cursor, "a string has no end");
    return end ? (const char *)cursor_bytes(cursor, (uint64_t)(end - start) + 1) : "";
}

static uint64_t read_signed(struct cursor *cursor)
{
    size_t start = cursor->offset;
    uint64_t value = cursor_varint(cursor), bits = 7 * (cursor->offset - start);
    uint64_t sign = bits && bits < 64 ? 1ULL << (bits - 1) : 0;
    return (value ^ sign) - sign;
}

static struct cursor take_part(struct cursor *cursor, uint64_t size)
{
    const uint8_t *bytes = cursor_bytes(cursor, size);
    return cursor_over(bytes ? bytes : cursor->data, bytes ? size : 0);
}

static bool read_header(struct line_program *program)
{
    uint64_t version = cursor_fixed(&program->code, 2);
    struct cursor header = take_part(&program->code, cursor_fixed(&program->code, 4));
    program->instruction_size = cursor_fixed(&header, 1);
    cursor_bytes(&header, version >= 4 ? 2 : 1);
    program->line_base = (int)(cursor_fixed(&header, 1) ^ 0x80) - 0x80;
    program->line_range = (unsigned)cursor_fixed(&header, 1);
    program->opcode_base = (unsigned)cursor_fixed(&header, 1);
    program->operand_counts = cursor_bytes(&header, program->opcode_base - 1);
    for (const char *folder; *(folder = read_string(&header));)
        (void)array_append(program->scratch, &program->folders, folder);
    for (const char *name; *(name = read_string(&header));) {
        struct line_file file = {name, cursor_varint(&header)};
        (void)array_append(program->scratch, &program->files, file);
        cursor_varint(&header); /* its time */
        cursor_varint(&header); /* its size */
    }
    if (cursor_left(&header) == sizeof(uint32_t))
        program->names_base = cursor_fixed(&header, sizeof(uint32_t));
    return version <= LAST_VERSION && program->line_range && !header.error;
}

/* True if it ends a sequence. */
static bool run_extended(struct line_program *program)
{
    struct cursor operands = take_part(&program->code, cursor_varint(&program->code));
    uint64_t opcode = cursor_fixed(&operands, 1);
    if (opcode == DW_LNE_set_address)
        program->row.address = cursor_fixed(&operands, sizeof(uint64_t));
    if (opcode == NVIDIA_INLINED_CALL)
        program->row.caller = cursor_varint(&operands);
    if (opcode == NVIDIA_INLINED_CALL || opcode == NVIDIA_FUNCTION_NAME)
        program->row.name = program->names_base + cursor_varint(&operands);
    return opcode == DW_LNE_end_sequence;
}

static void run_plain(struct line_program *program, unsigned opcode)
{
    struct line_row *row = &program->row;
    unsigned special = (opcode >= program->opcode_base ? opcode : UINT8_MAX) - program->opcode_base;
    if (opcode >= program->opcode_base || opcode == DW_LNS_const_add_pc)
        row->address += special / program->line_range * program->instruction_size;
    if (opcode >= program->opcode_base)
        row->line += (uint64_t)(program->line_base + (int)(special % program->line_range));
    if (opcode >= program->opcode_base || opcode == DW_LNS_copy)
        (void)array_append(program->scratch, &program->sequence, *row);
    else if (opcode == DW_LNS_advance_pc)
        row->address += cursor_varint(&program->code) * program->instruction_size;
    else if (opcode == DW_LNS_fixed_advance_pc)
        row->address += cursor_fixed(&program->code, 2);
    else if (opcode == DW_LNS_advance_line)
        row->line += read_signed(&program->code);
    else if (opcode == DW_LNS_set_file)
        row->file = cursor_varint(&program->code);
    else
        for (unsigned i = 0; i < program->operand_counts[opcode - 1]; i++)
            cursor_varint(&program->code);
}

/* Runs the program up to the end of the sequence that holds the address. */
static bool find_sequence(struct line_program *program, uint64_t address)
{
    static const struct line_row start = {.file = 1, .line = 1};
    program->row = start;
    while (cursor_left(&program->code)) {
        unsigned opcode = (unsigned)cursor_fixed(&program->code, 1);
        if (opcode) {
            run_plain(program, opcode);
        } else if (run_extended(program)) {
            if (program->sequence.count && program->sequence.items->address <= address &&
                address < program->row.address)
                return true;
            program->sequence.count = 0;
            program->row = start;
        }
    }
    return false;
}

static struct trace_frame frame_of(const struct line_program *program, const struct line_row *row,
                                   trace_bytes names, struct arena *arena)
{
    struct trace_frame frame = {.line = (uint32_t)row->line};
    if (row->file - 1 < program->files.count) {
        const struct line_file *file = &program->files.items[row->file - 1];
        bool has_folder = *file->name != '/' && file->folder - 1 < program->folders.count;
        frame.file = has_folder ? words_format(arena, "%s/%s",
                                               program->folders.items[file->folder - 1], file->name)
                                : arena_strdup(arena, file->name);
    }
    if (row->caller && row->name < names.count) {
        struct cursor name = cursor_over(names.items + row->name, names.count - row->name);
        frame.function = arena_strdup(arena, read_string(&name));
    }
    return frame;
}

void device_lines_find(trace_bytes lines, trace_bytes names, uint64_t address,
                       struct trace_instruction *instruction, struct arena *arena)
{
    for (struct cursor section = cursor_over(lines.items, lines.count); cursor_left(&section);) {
        CLEANUP(arena_deinit) struct arena scratch = {0};
        struct line_program program = {.code = take_part(&section, cursor_fixed(&section, 4)),
                                       .scratch = &scratch};
        if (!read_header(&program) || !find_sequence(&program, address))
            continue;
        uint64_t number = program.sequence.count;
        while (program.sequence.items[number - 1].address > address)
            number--;
        for (int depth = 0; depth < MAX_DEPTH && number - 1 < program.sequence.count; depth++) {
            const struct line_row *row = &program.sequence.items[number - 1];
            struct trace_frame frame = frame_of(&program, row, names, arena);
            if (frame.file && frame.line)
                (void)array_append(arena, &instruction->frames, frame);
            number = row->caller;
        }
        return;
    }
}
