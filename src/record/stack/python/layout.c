#include "record/stack/python/layout.h"

#include "support/compiler.h"

#include <stddef.h>

/* tests/stack/python_layout.c checks each row against that version's headers. */
// clang-format off
static const struct python_layout layouts[] = {
    {.minor = 9, .line_format = PYTHON_LINES_LNOTAB,
     .thread_frame = 24, .thread_id = 176,
     .frame_previous = 24, .frame_code = 32, .frame_globals = 48, .frame_locals = 360,
     .frame_instruction = 104, .instruction_size = 1,
     .code_file = 104, .code_name = 112, .code_first_line = 40, .code_lines = 120,
     .ascii_data = 48, .string_data = 72},
    {.minor = 10, .line_format = PYTHON_LINES_RANGES,
     .thread_frame = 24, .thread_id = 176,
     .frame_previous = 24, .frame_code = 32, .frame_globals = 48, .frame_locals = 352,
     .frame_instruction = 96, .instruction_size = 2,
     .code_file = 104, .code_name = 112, .code_first_line = 40, .code_lines = 120,
     .ascii_data = 48, .string_data = 72},
    {.minor = 11, .line_format = PYTHON_LINES_LOCATIONS,
     .thread_frame = 56, .has_cframe = true, .cframe_frame = 8, .thread_id = 152,
     .frame_previous = 48, .frame_code = 32, .frame_globals = 8, .frame_locals = 72,
     .frame_instruction = 56, .frame_owner = 69,
     .code_file = 112, .code_name = 120, .code_first_line = 72, .code_lines = 136,
     .code_first_traceable = 168, .code_instructions = 184,
     .ascii_data = 48, .string_data = 72},
    {.minor = 12, .line_format = PYTHON_LINES_LOCATIONS,
     .thread_frame = 56, .has_cframe = true, .cframe_frame = 0, .thread_id = 136,
     .frame_previous = 8, .frame_code = 0, .frame_globals = 24, .frame_locals = 72,
     .frame_instruction = 56, .frame_owner = 70,
     .code_file = 112, .code_name = 120, .code_first_line = 68, .code_lines = 136,
     .code_version = 92, .code_first_traceable = 176, .code_instructions = 192,
     .ascii_data = 40, .string_data = 56},
    {.minor = 13, .line_format = PYTHON_LINES_LOCATIONS,
     .thread_frame = 72, .thread_id = 152,
     .frame_previous = 8, .frame_code = 0, .frame_globals = 24, .frame_locals = 72,
     .frame_instruction = 56, .frame_owner = 70,
     .code_file = 112, .code_name = 120, .code_first_line = 68, .code_lines = 136,
     .code_version = 92, .code_first_traceable = 184, .code_instructions = 200,
     .ascii_data = 40, .string_data = 56},
    {.minor = 14, .line_format = PYTHON_LINES_LOCATIONS,
     .thread_frame = 72, .thread_id = 152,
     .frame_previous = 8, .frame_code = 0, .frame_globals = 24, .frame_locals = 80,
     .frame_instruction = 56, .frame_owner = 74,
     .code_file = 112, .code_name = 120, .code_first_line = 68, .code_lines = 136,
     .code_version = 92, .code_first_traceable = 192, .code_instructions = 208,
     .ascii_data = 40, .string_data = 56},
    {.minor = 15, .line_format = PYTHON_LINES_LOCATIONS,
     .thread_frame = 72, .thread_id = 176,
     .frame_previous = 8, .frame_code = 0, .frame_globals = 24, .frame_locals = 80,
     .frame_instruction = 56, .frame_owner = 74,
     .code_file = 112, .code_name = 120, .code_first_line = 68, .code_lines = 136,
     .code_version = 92, .code_first_traceable = 192, .code_instructions = 208,
     .ascii_data = 40, .string_data = 56},
};
// clang-format on

const struct python_layout *python_layout_of(unsigned minor)
{
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        if (layouts[i].minor == minor)
            return &layouts[i];
    }
    return NULL;
}
