/* Where CPython keeps what a stack walk needs, for release builds with a GIL on 64-bit Linux. */
#ifndef GTRACE_RECORD_STACK_PYTHON_LAYOUT_H
#define GTRACE_RECORD_STACK_PYTHON_LAYOUT_H

#include <stdbool.h>
#include <stdint.h>

/* The same in every version. */
enum {
    PYTHON_OBJECT_TYPE = 8,
    PYTHON_OBJECT_SIZE = 16, /* the length of bytes, a string or a list */
    PYTHON_TYPE_NAME = 24,
    PYTHON_TYPE_DEALLOC = 48,
    PYTHON_TYPE_DICT_OFFSET = 288,
    PYTHON_MANAGED_DICT_BEFORE = 24, /* from 3.11, before the object */
    PYTHON_BYTES_DATA = 32,
    PYTHON_DICT_KEYS = 32,
    PYTHON_DICT_VALUES = 40,
    PYTHON_STRING_STATE = 32,
    PYTHON_THREAD_NEXT = 8,
    PYTHON_OWNER_FIRST_SHIM = 3, /* from this on, a frame is the interpreter's own */
    PYTHON_REFERENCE_TAGS = 3,   /* from 3.14, the low bits of a reference are flags */
};

enum python_line_format {
    PYTHON_LINES_LNOTAB,
    PYTHON_LINES_RANGES,
    PYTHON_LINES_LOCATIONS,
};

/* Byte offsets. Those marked optional are 0 in a version that lacks the field. */
struct python_layout {
    uint8_t minor;
    uint8_t line_format;
    uint8_t thread_frame;
    bool has_cframe; /* thread_frame leads to a _PyCFrame, which leads to the frame */
    uint8_t cframe_frame;
    uint8_t thread_id; /* its pthread_t */
    uint8_t frame_previous;
    uint8_t frame_code;
    uint8_t frame_globals;
    uint16_t frame_locals;
    uint8_t frame_instruction;
    uint8_t instruction_size; /* the instruction is an index in these units, or if 0, a pointer */
    uint8_t frame_owner;      /* optional */
    uint8_t code_file;
    uint8_t code_name;
    uint8_t code_first_line;
    uint8_t code_lines;
    uint8_t code_version;         /* optional */
    uint8_t code_first_traceable; /* optional */
    uint8_t code_instructions;    /* optional */
    uint8_t ascii_data;
    uint8_t string_data;
};

/* The layout of Python 3.minor, or NULL. */
const struct python_layout *python_layout_of(unsigned minor);

#endif
