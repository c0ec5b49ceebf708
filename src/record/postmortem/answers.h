/* Gives the helper what it asks for of this process's memory and code. */
#ifndef GTRACE_RECORD_POSTMORTEM_ANSWERS_H
#define GTRACE_RECORD_POSTMORTEM_ANSWERS_H

#include "capsule/channel.h"

void answer_helper(int socket, const struct message *question);

#endif
