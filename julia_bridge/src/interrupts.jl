const SIGINT = 2
const SIGACTION_BYTES = 256  # more than `struct sigaction` takes on any Unix

"""
Run `work()` with Ctrl-C going to Python.

Julia blocks SIGINT and receives it on a thread of its own, so Python would never hear of it.
"""
function with_python_interrupts(@nospecialize(work))
    Sys.isunix() || return work()
    signal = pyimport("signal")
    # Python cannot put back a handler that it did not install.
    julia_handler = zeros(UInt8, SIGACTION_BYTES)
    @ccall sigaction(SIGINT::Cint, C_NULL::Ptr{Cvoid}, julia_handler::Ptr{UInt8})::Cint
    julia_mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try
        signal.signal(SIGINT, signal.default_int_handler)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, (SIGINT,))
        return work()
    finally
        try
            signal.pthread_sigmask(signal.SIG_SETMASK, julia_mask)  # raises if Ctrl-C came again
        finally
            @ccall sigaction(SIGINT::Cint, julia_handler::Ptr{UInt8}, C_NULL::Ptr{Cvoid})::Cint
        end
    end
end
