/* Reads the messages that the driver prints for a device-side assert. Not thread-safe. */
#ifndef GTRACE_TRACE_ASSERTION_TEXT_H
#define GTRACE_TRACE_ASSERTION_TEXT_H

#include "support/buffer.h"
#include "trace/model.h"

/* All zeros has read nothing. */
struct assertion_reader {
    struct trace_assertion first;
    struct buffer unread; /* a message may come in pieces */
    struct arena strings;
};

void assertion_reader_deinit(struct assertion_reader *reader);

/* Takes the next piece of stderr. Other text is passed over. */
void assertion_read(struct assertion_reader *reader, const char *printed);

#endif
