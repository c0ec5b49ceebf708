/*
 * Takes passwords and access tokens out of text, and puts REDACTED in their place. It knows them by
 * the name that they are given to, by a well-known prefix, or by their place in a URL. Redacting
 * twice changes nothing more. Thread-safe.
 *
 * Each gives the text itself if that is NULL or has no secret, and only REDACTED if memory ran out.
 */
#ifndef GTRACE_SUPPORT_SECRETS_H
#define GTRACE_SUPPORT_SECRETS_H

#include "support/arena.h"

/* For a word of a command line, or a NAME=value of the environment. */
const char *redact_word(const char *word, struct arena *arena);

/* For a line of source code, in which a name's value is a secret only if it is in quotes. */
const char *redact_source(const char *line, struct arena *arena);

/* For a whole command line, in which an option's value may be the next word. Changes the array. */
void redact_command(const char **words, size_t count, struct arena *arena);

#endif
