"""
    BayesForgeError

An error from bayesforge_lite, or from a model while it was being fitted.

`message` says what went wrong, `location` is the model and its line (or `nothing`), and `cause`
is the original exception: a `PyException` with its traceback, or whatever the model threw.
"""
struct BayesForgeError <: Exception
    message::String
    location::Union{String,Nothing}
    cause::Any
end

function Base.showerror(io::IO, error::BayesForgeError)
    print(io, error.message)
    isnothing(error.location) || print(io, "\n  in ", error.location)
end

const LOCATION_ATTRIBUTE = "julia_location"

"What a model throws to Python for `error`, marked with where it happened."
function located(error::PyException, location::String)
    # It stays a Python exception, because Python explains some of those further.
    pyhasattr(error.v, LOCATION_ATTRIBUTE) || pysetattr(error.v, LOCATION_ATTRIBUTE, location)
    return error
end

located(error, location::String) = BayesForgeError(explanation(error), location, error)

explanation(error) = sprint(showerror, error)

function explanation(error::MethodError)
    error.args isa Tuple && any(ispy, error.args) || return sprint(showerror, error)
    return "Julia's `$(error.f)` does not take these Python values. In a model, use the functions " *
           "of `jnp`, such as jnp.exp(x), or give the argument a Julia type, such as `K::Int`."
end

function explanation(error::TypeError)
    error.expected === Bool && ispy(error.got) || return sprint(showerror, error)
    return "A Python value cannot be a Julia condition. Use jnp.where(condition, a, b) if it " *
           "depends on a parameter, and pytruth(condition) if it depends on the data alone."
end

"The Julia exception for one that came out of Python."
function from_python(error::PyException)
    raised = error.v
    pyisinstance(raised, pybuiltins.KeyboardInterrupt) && return InterruptException()
    if !pyisinstance(raised, pyimport("juliacall").JuliaError)
        return BayesForgeError("$(error.t.__name__): $raised", location_of(raised), error)
    end
    return pyconvert(Any, raised.args[0])
end

function location_of(raised::Py)
    pyis(raised, nothing) && return nothing
    pyhasattr(raised, LOCATION_ATTRIBUTE) || return location_of(raised.__cause__)
    return string(pygetattr(raised, LOCATION_ATTRIBUTE))
end
