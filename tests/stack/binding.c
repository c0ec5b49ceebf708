/* A double of libtorch_python.so, through which every call from Python passes. */
__attribute__((visibility("default"))) int binding_call(void (*function)(void));

int binding_call(void (*function)(void))
{
    function();
    return 0; /* no tail call, so this frame stays on the stack */
}
