/* Gives the helper what it asks for of this process's memory and code. */
#ifndef GTRACE_RECORD_POSTMORTEM_ANSWERS_H
#define GTRACE_RECORD_POSTMORTEM_ANSWERS_H

#include "capsule/channel.h"

/* `file` came with the question. It may block in the driver. Thread-safe. */
void answer_helper(int socket, const struct message *question, int file);

#endif
