/* Streams that make no progress. For the incident thread alone. */
#ifndef GTRACE_RECORD_INCIDENT_HANG_H
#define GTRACE_RECORD_INCIDENT_HANG_H

/* Records a stall, then a hang once it passes the threshold. Withdraws either if the work moves. */
void hang_review(void);

/* Another incident has taken the hang's place in the trace. */
void hang_forget(void);

#endif
