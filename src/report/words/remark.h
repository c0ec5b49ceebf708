/* A sentence about a run or a job as a whole. */
#ifndef GTRACE_REPORT_WORDS_REMARK_H
#define GTRACE_REPORT_WORDS_REMARK_H

#include "support/array.h"

struct remark {
    const char *text;
    bool guess;
    bool blames_hardware;
};

typedef ARRAY(struct remark) remark_list;

static inline void remark_fact(remark_list *remarks, const char *text, struct arena *arena)
{
    (void)array_append(arena, remarks, (struct remark){.text = text});
}

static inline void remark_guess(remark_list *remarks, const char *text, struct arena *arena)
{
    (void)array_append(arena, remarks, (struct remark){.text = text, .guess = true});
}

#endif
