using Base.Meta: isexpr

"""
    @BF function name(arguments...; keywords...) ... end

Define a model for `m.fit`. Its arguments are filled by name from `m.data_on_model`.

- An array arrives as a Python array: **its indexes count from 0**, and `*` is elementwise.
  `X[:, 0]`, `x[0:2]` (three elements) and `x[end]` work on it.
- An argument with a type, such as `K::Int` or `x::Vector{Float64}`, arrives as that Julia type.
- A site without `name=` takes the name of the variable it is assigned to.

```julia
@BF function line(x, y; prior_sd = 10)
    intercept = m.dist.normal(0, prior_sd)
    slope = m.dist.normal(0, prior_sd)
    noise = m.dist.exponential(1)
    m.dist.normal(intercept + slope * x, noise, obs = y)
end
```
"""
macro BF(definition)
    usage = ArgumentError("@BF takes a named function: @BF function model(x, y) ... end")
    isexpr(definition, (:function, :(=)), 2) || throw(usage)
    signature, body = definition.args
    type_variables = []
    while isexpr(signature, (:where, :(::)))
        isexpr(signature, :where) && prepend!(type_variables, signature.args[2:end])
        signature = signature.args[1]
    end
    isexpr(signature, :call) && signature.args[1] isa Symbol || throw(usage)
    name, parameters... = signature.args
    keywords = any(isexpr(each, :parameters) for each in parameters) ? popfirst!(parameters).args : []
    named = filter(each -> !isexpr(each, :...), keywords)
    declared = [declaration.(parameters, true); declaration.(named, false)]
    arguments = map(declared) do each
        type = Expr(:where, each.type, type_variables...)
        :($Argument($(QuoteNode(each.name)), $type, $(each.is_positional), $(each.has_default)))
    end

    typed = Set{Symbol}(each.name for each in declared if each.type !== :Any)
    head = Expr(:call, gensym(name), Expr(:parameters, parameters..., keywords...))
    body = translate(macroexpand(__module__, body), typed)
    work = Expr(:let, Expr(:block), Expr(:function, Expr(:where, head, type_variables...), body))
    file = QuoteNode(something(__source__.file, :none))
    takes_any_keyword = length(named) < length(keywords)
    model = :($Model($(QuoteNode(name)), $work, $Argument[$(arguments...)], $takes_any_keyword, $file))
    return esc(:(Base.@__doc__ $name = $model))
end

"An `Argument` whose type is still an expression."
function declaration(parameter, is_positional::Bool)
    has_default = isexpr(parameter, :kw)
    bare = has_default ? parameter.args[1] : parameter
    name, type = isexpr(bare, :(::), 2) ? bare.args : (bare, :Any)
    name isa Symbol || throw(ArgumentError("@BF fills arguments by name, and `$bare` has none."))
    return Argument(name, type, is_positional, has_default)
end

const OPERATORS = (:+, :-, :*, :/, :^, :<, :<=, :>, :>=, :(==), :!=, :&, :|)
const DOTTED = Dict(Symbol(".", operator) => operator for operator in OPERATORS)
const UPDATES = Dict(Symbol(operator, "=") => operator for operator in (:+, :-, :*, :/))

"Rewrite a model's body, from the leaves up. `typed` are the arguments that become Julia values."
translate(leaf, typed) = leaf

function translate(code::Expr, typed)
    code.head in (:quote, :inert, :meta) && return code
    head, args = code.head, Any[translate(each, typed) for each in code.args]
    if head === :ref
        args[1] = :($indexable($(args[1])))
    elseif head === :(=)
        args[2] = named_after(args[1], args[2])
    elseif head === :call
        return translate_call(args[1], args[2:end], typed)
    elseif head === :. && args[1] in OPERATORS && isexpr(args[2], :tuple)  # what `@.` writes
        return Expr(:call, elementwise, args[1], args[2].args...)
    elseif haskey(UPDATES, head) && args[1] isa Symbol
        return :($(args[1]) = $operate($(UPDATES[head]), $(args...)))
    end
    return Expr(head, args...)
end

function translate_call(callee, args, typed)
    # Beside a literal there is nothing to convert, and `x^-1` must stay as Julia lowers it.
    if length(args) >= 2 && !(length(args) == 2 && any(each -> each isa Number, args))
        callee in OPERATORS && return Expr(:call, operate, callee, args...)
        haskey(DOTTED, callee) && return Expr(:call, elementwise, DOTTED[callee], args...)
    end
    callee === :(:) && return Expr(:call, callee, (:($range_end($each)) for each in args)...)
    # Python finds an observed site's data key by identity, which a converted argument has lost.
    observed = observed_variable(args)
    observed in typed && (callee = :($named_site($callee, $(string(observed)), true)))
    return Expr(:call, callee, args...)
end

function observed_variable(args)
    for each in args
        isexpr(each, :kw) && each.args[1] === :obs && return each.args[2]
        isexpr(each, :parameters) && (found = observed_variable(each.args)) !== nothing && return found
    end
    return nothing
end

"`value`, with each call that could produce it offered `variable` as the name of its site."
function named_after(variable, value)
    value isa Expr || return value
    isexpr(variable, :(::), 2) && return named_after(variable.args[1], value)
    args = copy(value.args)
    if isexpr(value, :block) && !isempty(args)
        args[end] = named_after(variable, args[end])
    elseif isexpr(value, (:if, :elseif))
        args[2:end] = [named_after(variable, branch) for branch in args[2:end]]
    elseif isexpr(value, :do) && args[1].args[1] === :pywith
        parameters, body = args[2].args
        args[2] = Expr(:->, parameters, named_after(variable, body))
    elseif isexpr(value, :tuple) && isexpr(variable, :tuple, length(args))
        args = map(named_after, variable.args, args)
    elseif isexpr(value, :call) && variable isa Symbol && could_be_site(args[1])
        args[1] = :($named_site($(args[1]), $(string(variable)), false))
    end
    return Expr(value.head, args...)
end

could_be_site(callee) =
    isexpr(callee, :.) || (callee isa Symbol && Base.isidentifier(callee) && callee !== :ccall)
