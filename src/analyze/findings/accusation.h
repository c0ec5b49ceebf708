/* Puts a bad pointer into words. Private to analysis. */
#ifndef GTRACE_ANALYZE_FINDINGS_ACCUSATION_H
#define GTRACE_ANALYZE_FINDINGS_ACCUSATION_H

#include "analyze/findings/finding.h"
#include "analyze/incident/work.h"

struct accusation {
    enum finding_kind kind;
    bool guess;
    struct argument argument;
    struct address_facts facts;
    struct type type;
    bool was_good;      /* the kernel's earlier launches had a valid pointer there */
    bool may_be_an_end; /* it is also one past the end of another argument's buffer */
};

void accusation_report(const struct work *work, const struct accusation *accusation,
                       finding_list *findings, struct arena *arena);

#endif
