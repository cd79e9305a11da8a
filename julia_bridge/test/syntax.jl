@testset "sites are named after their variables" begin
    @BF function named(flag)
        a = m.dist.normal(0, 1)
        σ::Py = m.dist.exponential(1)
        b, c = m.dist.normal(0, 1), m.dist.normal(0, 1)
        d = m.dist.normal(0, 1; name = "chosen")
        prior = m.dist.normal(0, 1, create_obj = true)
        effects = pywith(m.dist.plate("groups", 2)) do _
            m.dist.normal(0, σ)
        end
        normal = m.dist.normal
        e = flag ? normal(0, 1) : m.dist.cauchy(0, 1)
    end
    @test site_names(named; flag = true) == ["a", "σ", "b", "c", "chosen", "groups", "effects", "e"]
end

@testset "an observed site is named after its data, typed or not" begin
    @BF function observing(y::Vector{Float64})
        a = m.dist.normal(0, 1)
        likelihood = m.dist.normal(a, 1, obs = y)
        m.dist.normal(a, 1, obs = [1, 2])
    end
    @test site_names(observing; y = 1:3) == ["a", "y", "obs"]
end

@testset "positional, keyword and typed arguments" begin
    seen = Ref{Any}()
    @BF function arguments(x, K::Int, lambda = 2K, w::Vector{T} = [0.5]; kind::Symbol = :a, rest...) where {T}
        seen[] = (; x, K, lambda, w, kind, rest)
        nothing
    end
    sites(arguments; x = [1, 2], K = 3, w = 1:2, kind = :b, extra = 7)
    @test seen[].x isa Py
    @test Base.tail(seen[])[(:K, :lambda, :w, :kind)] == (K = 3, lambda = 6, w = [1, 2], kind = :b)
    @test seen[].rest[:extra] === 7
    @test string(Py(arguments).__name__) == "arguments"
    @test_throws "`K` is declared `::Int64`" sites(arguments; x = 1, K = 2.5)

    @BF gaps(y::Vector{Union{Missing,Float64}}) = (seen[] = y; nothing)
    sites(gaps; y = [1, missing])
    @test isequal(seen[], [1, missing])
end

@testset "one model can be a part of another" begin
    "A documented model."
    @BF function part(scale; n = 2)
        effect = m.dist.normal(0, scale, shape = n)
    end
    @BF whole() = m.dist.track("total", jnp.sum(part(2.0; n = 3)))
    found = sites(whole)
    @test to_julia(found["total"]["value"]) ≈ sum(to_julia(found["effect"]["value"]))
    @test length(found["effect"]["value"]) == 3
end

@testset "Python arrays count from 0, and Julia arrays from 1" begin
    @BF function pick(X, v::Vector)
        N, D = X.shape
        picked = X[:, 0], X[end, 1:end], X[begin, end:-1:0], X[0:N-1, -1], X[0, -2:-1], X[:, [2, 0]]
        return picked..., X[nothing, :, 1], v[1], v[end], Float64[1, 2]
    end
    picked = to_julia.(pick(jnp.asarray([1 2 3; 4 5 6]), [7, 8]))
    @test picked == ([1, 4], [5, 6], [3, 2, 1], [3, 6], [2, 3], [3 1; 6 4], [2 5], 7, 8, [1, 2])

    @BF at(x, index) = x[index]
    x = BayesForge.to_python(collect(0:5))
    for start in 0:5, stop in 0:5, step in (-2, -1, 1, 3)
        @test to_julia(at(x, start:step:stop)) == start:step:stop
    end
    @test_throws "count from 0" at(x, 1:6)
    @test_throws "count from 0" at(jnp.asarray(x), 6)
end

@testset "arithmetic joins Julia arrays and Python values" begin
    @BF function arithmetic(X::Matrix, x::Vector, b)
        total = b
        total += x
        return X * b, b * x, 1 .+ b .* x, (@. x - b * x), total, X * x, x .* x
    end
    results = to_julia.(arithmetic([1 2; 3 4], [1, 2], jnp.asarray([10, 100])))
    @test results == ([210, 430], [10, 200], [11, 201], [-9, -198], [11, 102], [5, 11], [1, 4])
end

@testset "what is not a model is refused" begin
    @test_throws "named function" @macroexpand @BF x -> x
    @test_throws "by name" @macroexpand @BF f(xs...) = xs
end
