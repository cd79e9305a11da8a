# Compile the path from `@BF` to the first figure when the package is installed, not in each session.

"Take a model and its data to Python and back. It needs only Python's standard library."
function rehearse()
    define_apply()
    python = Handle(pyimport("builtins"))
    site = NamedSite(pyeval("lambda *args, **keywords: 0", pydict()), "a", false)
    @BF function model(x, K; scale = 1.0)
        N, D = x
        total = pywith(Handle(pyimport("contextlib")).nullcontext("plate")) do _
            python.sum(x, start = K - 1)
        end
        site(0, 1), site(0, 1; shape = (D,)), site(; loc = total * N, name = "b")
        python.abs(x[0])
    end
    holder = Handle(pyimport("types").SimpleNamespace())
    fit = Handle(pyeval("lambda model, holder: model(**dict(holder.data_on_model.items()))", pydict()))
    for data in (pydict(x = (1, 2), K = 1), (x = (1, 2), K = 1, scale = 2.0))
        holder.data_on_model = data
        fit(model, holder)
    end
    # Nothing that refers to this Python process may be saved. A new rule clears PythonCall's caches.
    empty!(MODELS)
    PythonCall.pyconvert_add_rule("BayesForge:Unused", Nothing, (type, value) -> nothing)
end

rehearse()

# These need NumPy or matplotlib to run.
for element in (Float64, Int, Union{Missing,Float64}), axes in 1:2
    precompile(to_python, (Array{element,axes},))
end
precompile(var"@BF", (LineNumberNode, Module, Any))
precompile(translate, (Expr, Set{Symbol}))
precompile(posterior_draws, (Handle,))
precompile(present, (Any, Nothing))
precompile(__init__, ())
