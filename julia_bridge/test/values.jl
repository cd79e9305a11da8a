using BayesForge: to_python

round_trip(value) = to_julia(to_python(value))

@testset "arrays of any shape, type and layout keep every cell in its place" begin
    rng = Xoshiro(0)
    for _ in 1:40
        array = rand(rng, rand(rng, (Float64, Int, Bool)), rand(rng, 0:4, rand(rng, 1:3))...)
        @test round_trip(array) == array
        @test typeof(round_trip(array)) == typeof(array)
        @test pytruth(to_python(array).flags.c_contiguous)
    end
    X = [1 2 3; 4 5 6]
    @test to_julia(to_python(X).tolist()) == [[1, 2, 3], [4, 5, 6]]
    for view in (X', @view(X[:, 2:3]), X .> 2, 1:2:7, 0:0.25:1, [1 // 2, 3 // 4], Any[1, 2.5])
        @test round_trip(view) == view
    end
    @test round_trip(Any[1, 2]) isa Vector{Int}
end

@testset "an array is copied whole, though copying it sets off the garbage collector" begin
    n = 5_000_000  # so large that freed memory is unmapped, and reading it crashes
    array = pyimport("numpy").arange(n)
    @test all(to_julia(array) == 0:n-1 for _ in 1:20)
end

@testset "missing is NaN among numbers, and None among text" begin
    @test isequal(round_trip([1 missing; 3 4]), [1 NaN; 3 4])
    @test isequal(round_trip([missing, missing]), [NaN, NaN])
    @test round_trip(Union{Int,Missing}[1, 2]) isa Vector{Int}
    @test round_trip([:a, missing, "b"]) == ["a", nothing, "b"]
    @test round_trip([1.5 "a"; 2.5 missing]) == [1.5 "a"; 2.5 nothing]
end

@testset "data_on_model takes a $(typeof(data))" for data in (
    (x = [1, missing], kind = :wide),
    Dict(:x => [1, missing], :kind => :wide),
    Dict("x" => [1, missing], "kind" => "wide"),
    pydict(x = [1, missing], kind = :wide),
)
    m.data_on_model = data
    m.data_on_model["n"] = 1:3
    seen = to_julia(pydict(m.data_on_model))
    @test isequal(seen, Dict("x" => [1, NaN], "kind" => "wide", "n" => [1, 2, 3]))
end

@testset "data_on_model follows later edits" begin
    data = Dict{Symbol,Any}(:x => [1, missing])
    m.data_on_model = data
    data[:x][2] = 5
    data[:K] = 3
    @test to_julia(pydict(m.data_on_model)) == Dict("x" => [1, 5], "K" => 3)
    m.data_on_model = nothing
end

@testset "jnp and jax take Julia arrays and functions" begin
    @test to_julia(jnp.sum([1 2 3; 4 5 6], axis = 0)) == [5, 7, 9]
    @test to_julia(jnp.linalg.norm([3.0, 4.0])) == 5
    @test to_julia(jax.grad(x -> jnp.sum(x^2))([1.0, 2.0])) == [2, 4]
end

@testset "a draw outside a model" begin
    draw = to_julia(m.dist.normal([0, 100], 1, shape = (3, 2), sample = true))
    @test size(draw) == (3, 2)
    @test all(abs.(draw .- [0 100]) .< 6)
end

@testset "Julia's own downloads still load" begin
    pyimport("ssl")
    downloads = Base.PkgId(Base.UUID("f43a241f-c20a-4ad4-852c-f6b1247861c6"), "Downloads")
    @test Base.require(downloads) isa Module
end
