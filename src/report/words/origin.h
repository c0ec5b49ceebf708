/* Where a bad value came from, in words. Safe on any decoded incident. Each may give NULL. */
#ifndef GTRACE_REPORT_WORDS_ORIGIN_H
#define GTRACE_REPORT_WORDS_ORIGIN_H

#include "analyze/diagnosis/diagnosis.h"

/* "made", "uploaded", "unwritten", "refilled" or "held"; and "history", "optimizer" and so on. */
const char *origin_kind_name(uint32_t kind);
const char *origin_limit_name(uint32_t limit);

/* Whether the culprit's bad value is an integer. There must be a culprit. */
bool origin_is_of_index(const struct diagnosis *diagnosis);

/* The line that the sentence below leads to, or 0. */
uint32_t origin_site(const struct diagnosis *diagnosis);

/* "24 was made 9 operations earlier by clamp, from int64 [960] values of 0 to 43", with no stop. */
const char *origin_words(const struct diagnosis *diagnosis, struct arena *arena);

/* "Its input came from scatter_add at model.py:13, after zeros at model.py:12." */
const char *origin_lead_up_sentence(const struct diagnosis *diagnosis, struct arena *arena);

/* What the claim rests on, or why there is no better one. */
const char *origin_proof_sentence(const struct diagnosis *diagnosis, struct arena *arena);

/* The tensor that an assert's flag was computed from. */
bool origin_has_checked_tensor(const struct diagnosis *diagnosis);
const char *origin_checked_sentence(const struct diagnosis *diagnosis, struct arena *arena);

const char *origin_advice(const struct diagnosis *diagnosis, struct arena *arena);

#endif
