#include "record/host/observer.h"

struct observer observer;
