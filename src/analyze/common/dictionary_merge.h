/* Copies entries out of a segment's dictionary into one that outlives it. Private to analysis. */
#ifndef GTRACE_ANALYZE_COMMON_DICTIONARY_MERGE_H
#define GTRACE_ANALYZE_COMMON_DICTIONARY_MERGE_H

#include "support/map.h"
#include "trace/model.h"

/* Equal entries get one id, whichever segment they came from. */
struct dictionary_merge {
    struct trace_dictionary *merged;
    struct arena *arena;
    const struct trace_dictionary *source;
    struct map by_content;
    struct map by_source_id;
    struct map texts;
};

void dictionary_merge_deinit(struct dictionary_merge *merge);
void dictionary_merge_set_source(struct dictionary_merge *merge,
                                 const struct trace_dictionary *source);

/* The entry's id in the merged dictionary. 0, and a failed arena, when memory runs out. */
uint32_t dictionary_merge_signature(struct dictionary_merge *merge, uint32_t id);
uint32_t dictionary_merge_site(struct dictionary_merge *merge, uint32_t id);

/* A copy that is shared with equal texts. NULL gives NULL. */
const char *dictionary_merge_text(struct dictionary_merge *merge, const char *text);

/* Equal for sites that come down to one line; without line numbers, only for the same site. */
uint64_t line_key(const struct trace_dictionary *dictionary, uint32_t site);

#endif
