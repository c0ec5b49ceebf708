/* Numbers as people type them, in any locale. Each is false, and stores nothing, for other text. */
#ifndef GTRACE_SUPPORT_PARSE_H
#define GTRACE_SUPPORT_PARSE_H

#include <stdbool.h>
#include <stdint.h>

bool parse_number(const char *text, uint64_t *count);

/* "1", "on", "yes" or "true", or their opposites, in either case. */
bool parse_switch(const char *text, bool *is_on);

/* "0x7f00" or "7f00". */
bool parse_address(const char *text, uint64_t *address);

/* "1048576", "512M", "1.5GiB" or "2 gb". Every unit is a power of 1024. */
bool parse_size(const char *text, uint64_t *bytes);

/* "60", "0.5", "250ms", "10s", "5m" or "2h". */
bool parse_seconds(const char *text, uint64_t *nanoseconds);

#endif
