# Compile the path from `@BF` to the first figure when the package is installed, not in each session.

for type in (Py, Symbol, Int, Float64, Bool, String, Nothing, Tuple, Handle, Model)
    precompile(to_python, (type,))
end
for element in (Float64, Int, Union{Missing,Float64}), axes in 1:2
    precompile(to_python, (Array{element,axes},))
end
for type in (Py, Dict{Symbol,Any}, Dict{String,Any})
    precompile(live_data, (type,))
end

precompile(translate, (Expr, Set{Symbol}))
precompile(translate_call, (Expr, Vector{Any}, Set{Symbol}))
precompile(translate_call, (Symbol, Vector{Any}, Set{Symbol}))
precompile(named_after, (Symbol, Expr))
precompile(named_after, (Expr, Expr))
precompile(var"@BF", (LineNumberNode, Module, Any))
precompile(Model, (Symbol, Any, Vector{Argument}, Bool, Symbol))
precompile(Tuple{Callback,Py})
precompile(named_site, (Handle, String, Bool))
precompile(call, (Py, Vector{Any}, Vector{Pair{Symbol,Any}}))
precompile(getproperty, (Handle, Symbol))
precompile(setproperty!, (Handle, Symbol, Any))
precompile(in_python, (Any,))
precompile(iterate, (DataView,))
precompile(python_key, (Py, Vector{Any}))
precompile(from_argument, (Py,))
precompile(to_julia, (Py,))
precompile(posterior_draws, (Handle,))
precompile(present, (Any, Nothing))
precompile(__init__, ())
