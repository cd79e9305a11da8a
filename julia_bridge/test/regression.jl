@BF function regression(X, y; noise = 0.5)
    intercept = m.dist.normal(0, 10)
    slopes = m.dist.normal(0, 10, shape = 2)
    expected = intercept + slopes[0] * X[:, 0] + slopes[1] * X[:, 1]
    m.dist.normal(expected, noise, obs = y, mask = ~jnp.isnan(y))
end

@testset "a regression on Julia arrays gives the exact posterior" begin
    rng = Xoshiro(1)
    X = randn(rng, 100, 2)
    y = Vector{Union{Missing,Float64}}(1 .+ X * [2, -3] + 0.5 * randn(rng, 100))
    y[1:10] .= missing
    m.data_on_model = (; X, y)
    fit = m.fit(regression, progress_bar = false)

    design = [ones(90) X[11:end, :]]
    covariance = inv(design' * design / 0.5^2 + [1 0 0; 0 1 0; 0 0 1] / 10^2)
    exact_mean = covariance * design' * y[11:end] / 0.5^2
    exact_sd = sqrt.([covariance[i, i] for i in 1:3])

    draws = posterior_draws(m)
    @test draws.slopes isa Matrix{Float64}
    coefficients = [draws.intercept draws.slopes]
    table = to_julia(m.summary())
    @test table.index == ["intercept", "slopes[0]", "slopes[1]"]
    errors = abs.(vec(mean(coefficients; dims = 1)) - exact_mean)
    @test all(errors .< 4 * exact_sd ./ sqrt.(table.ess_bulk))
    @test vec(std(coefficients; dims = 1)) ≈ exact_sd rtol = 0.1

    by_chain = posterior_draws(fit; by_chain = true)
    @test size(by_chain.slopes) == (4, 1000, 2)
    @test by_chain.slopes[2, :, :] == draws.slopes[1001:2000, :]
    @test to_julia(fit.converged)
    @test occursin("regression", repr("text/plain", fit))
    @test occursin("<table", repr("text/html", fit))
end

@testset "a missing outcome without a mask is named" begin
    @BF function unmasked(height)
        centre = m.dist.normal(0, 1)
        m.dist.normal(centre, 1, obs = height)
    end
    @test_throws r"height.*mask="s m.fit(unmasked, obs = Dict(:height => [1, missing, 2]))
    @test haskey(posterior_draws(m), :slopes)  # the last good fit is still there
end

@testset "predictions for new Julia data, before and after saving" begin
    new_rows = (X = [0 0; 1 1; 2 0], y = zeros(3))  # the mask needs a y
    predicted = to_julia(m.sample(new_rows, seed = 1))["y"]
    @test vec(mean(predicted; dims = 1)) ≈ [1, 0, 5] atol = 0.6

    path = joinpath(mktempdir(), "fit.nc")
    m.save(path)
    loaded = m.load(path, model = regression)
    @test posterior_draws(loaded) == posterior_draws(m)
    @test to_julia(loaded.sample(new_rows, seed = 1))["y"] ≈ predicted
end
