#include "record/host/adapter.h"

#include <stddef.h>

enum {
    MAX_ADAPTERS = 8
};

const struct adapter *adapters[MAX_ADAPTERS + 1];
bool adapters_observe_calls;

void adapter_add(const struct adapter *adapter)
{
    static size_t count;
    if (count < MAX_ADAPTERS)
        adapters[count++] = adapter;
    adapters_observe_calls |= adapter->call_enters != NULL;
}
