/*
 * Values as people type them, in any locale and either case, with spaces around them or before a
 * unit. Each is false, and stores nothing, for other text.
 */
#ifndef GTRACE_SUPPORT_PARSE_H
#define GTRACE_SUPPORT_PARSE_H

#include <stdbool.h>
#include <stdint.h>

bool parse_is_blank(const char *text);

bool parse_number(const char *text, uint64_t *count);

/* "1", "on", "yes" or "true", or their opposites, "none" or "never". */
bool parse_switch(const char *text, bool *is_on);

/* A word of a list that ends with NULL. "on" and "off" may be spelled as for a switch. */
bool parse_choice(const char *text, const char *const *choices, uint64_t *index);

/* "0x7f00" or "7f00". */
bool parse_address(const char *text, uint64_t *address);

/* "1048576", "512M", "1Gi", "1.5GiB" or "2 gb". Every unit is a power of 1024. */
bool parse_size(const char *text, uint64_t *bytes);

/* "60", "0.5", "250ms", "10s", "5 min", "2 days" or "1h30m". */
bool parse_seconds(const char *text, uint64_t *nanoseconds);

/* For values that 0 turns off: a switch's words for off give 0. */
bool parse_number_or_off(const char *text, uint64_t *count);
bool parse_size_or_off(const char *text, uint64_t *bytes);
bool parse_seconds_or_off(const char *text, uint64_t *nanoseconds);

#endif
