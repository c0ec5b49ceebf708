/* The profile tiers. One that is refused, at the start or later, gives way to the next. */
#ifndef GTRACE_RECORD_PROFILE_PROFILE_H
#define GTRACE_RECORD_PROFILE_PROFILE_H

#include "record/host/observer.h"

/* For the tier that the settings ask for. */
struct observer profile_observer(void);

#endif
