same_partition(first, second) = (first .== first') == (second .== second')

@testset "dpmm" begin
    rng = Xoshiro(2)
    truth = repeat(1:3; inner = 40)
    centres = [0 0; 10 10; -10 20]
    X = Matrix{Union{Missing,Float64}}(centres[truth, :] + randn(rng, 120, 2))
    X[41, 2] = missing
    fit = m.models.dpmm.fit(X, progress_bar = false)
    labels = to_julia(fit.labels)
    @test same_partition(labels, truth)
    @test to_julia(fit.imputed)[41, 2] ≈ 10 atol = 1.5
    @test to_julia(fit.predict([-10 missing; 0 0])) == labels[[81, 1]]

    columns = (east = X[:, 1], north = X[:, 2])
    m.data_on_model = Dict(:data => columns, :prior => :dp)
    named = m.fit(m.models.dpmm, progress_bar = false)
    @test to_julia(named.labels) == labels
    @test keys(to_julia(named.imputed)) == (:index, :east, :north)
    @test to_julia(named.predict(Dict(:north => [20], :east => [-10]))) == labels[[81]]
end

@testset "ibp" begin
    rng = Xoshiro(3)
    loadings = [ones(5) zeros(5); zeros(5) ones(5)]
    complete = randn(rng, 200, 2) * loadings' + 0.3 * randn(rng, 200, 10)
    X = Matrix{Union{Missing,Float64}}(complete)
    X[7, 3] = missing
    fit = m.models.ibp.fit(X, progress_bar = false)
    @test to_julia(fit.n_factors) == 2
    @test to_julia(fit.imputed)[7, 3] ≈ complete[7, 3] atol = 1.2
    @test size(to_julia(fit.transform(X[1:8, :]))) == (8, 2)
end

@testset "imifa" begin
    rng = Xoshiro(4)
    group(centre) = centre .+ randn(rng, 80) * randn(rng, 6)' + 0.3 * randn(rng, 80, 6)
    fit = m.models.imifa.fit([group(0); group(12)], progress_bar = false)
    @test same_partition(to_julia(fit.labels), repeat(1:2; inner = 80))
    @test collect(to_julia(fit.n_factors)) == [1, 1]
end
