# What `@BF` puts in place of indexing and arithmetic, so that `Py` itself gains no methods.

"A Python object that is being indexed."
struct Indexed
    py::Py
end

indexable(value) = value
indexable(value::Py) = Indexed(value)

Base.firstindex(::Indexed, axis::Integer = 1) = 0
Base.lastindex(target::Indexed) = pylen(target.py) - 1
Base.lastindex(target::Indexed, axis::Integer) = pyconvert(Int, target.py.shape[axis-1]) - 1

@noinline Base.getindex(target::Indexed, @nospecialize(indexes...)) =
    pygetitem(target.py, python_key(target.py, Any[indexes...]))

Base.setindex!(target::Indexed, value, indexes...) =
    pysetitem(target.py, python_key(target.py, Any[indexes...]), to_python(value))

function python_key(target::Py, indexes::Vector{Any})
    pyhasattr(target, "shape") && !pyhasattr(target, "iloc") && check_bounds(target, indexes)
    keys = Py[python_index(index) for index in indexes]
    return length(keys) == 1 ? only(keys) : pytuple(keys)
end

python_index(index) = to_python(index)
python_index(::Colon) = pyslice(nothing)

function python_index(range::OrdinalRange{<:Integer})
    isempty(range) && return pyslice(0, 0)
    (first(range) < 0) == (last(range) < 0) || return to_python(range)
    stop = last(range) + sign(step(range))
    runs_off_the_end = (stop < 0) != (last(range) < 0)
    return pyslice(first(range), runs_off_the_end ? nothing : stop, step(range))
end

"Python would quietly shorten `x[1:N]`, and JAX would take `x[N]` for the last element."
function check_bounds(array::Py, indexes::Vector{Any})
    shape = [pyconvert(Int, length) for length in array.shape]
    for (length, index) in zip(shape, filter(!isnothing, indexes))
        index isa Colon && continue
        # Any other index may span several axes.
        index isa Union{Integer,AbstractVector{<:Integer}} && eltype(index) !== Bool || return
        all(in(-length:length-1), index) && continue
        message = "The index $index is out of range for an axis of length $length. " *
                  "Indexes into Python arrays count from 0, so its last is $(length - 1)."
        throw(ArgumentError(message))
    end
end

"Lets `0:N-1` work when `N` comes from a Python array's shape."
range_end(value) = value
range_end(value::Py) = to_julia(value)

"A Julia operator that also joins a Julia array with a Python value."
operate(operator, left, right) = operator(left, right)
operate(operator, left::Py, right::AbstractArray) = mixed(operator, left, right)
operate(operator, left::AbstractArray, right::Py) = mixed(operator, left, right)
operate(operator, left, right, rest...) = operate(operator, operate(operator, left, right), rest...)
operate(operator, operands...) = operator(operands...)

function mixed(operator, left, right)
    operands = to_python(left), to_python(right)
    has_julia_matrix = left isa AbstractMatrix || right isa AbstractMatrix
    if operator === (*) && has_julia_matrix && all(each -> pytruth(numpy.ndim(each)), operands)
        return pymatmul(operands...)  # a Julia matrix keeps Julia's meaning of `*`
    end
    return operator(operands...)
end

"A dotted operator. With a Python operand it is one array operation, not one for each element."
function elementwise(operator, operands...)
    any(each -> each isa Py, operands) || return broadcast(operator, operands...)
    return operator(map(to_python, operands)...)
end
