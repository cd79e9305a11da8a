# A model of your own and a prebuilt one, on Julia's arrays. docs/julia.md has the set-up.
#
#     julia tutorials/from_julia.jl

using BayesForge
using Random
using Statistics

rng = Xoshiro(1)
m = importBF(rand_seed = 1)

# 1. Seedlings in four greenhouses grow by 2 cm for each extra hour of light.
greenhouse = repeat(1:4; inner = 30)
light = randn(rng, 120)
height = [18, 20, 21, 25][greenhouse] + 2 * light + randn(rng, 120)

@BF function growth(light, greenhouse, height; n_greenhouses = 4)
    # Each site takes the name of its variable.
    baseline = m.dist.normal(20, 10, shape = n_greenhouses)
    slope = m.dist.normal(0, 5)
    noise = m.dist.exponential(1)
    m.dist.normal(baseline[greenhouse] + slope * light, noise, obs = height)
end

# The model's arrays are Python's, and count from 0.
m.data_on_model = (; light, height, greenhouse = greenhouse .- 1)
m.fit(growth)
println(m.summary())

# These are Julia's arrays, and count from 1.
draws = posterior_draws(m)
println("Growth for each hour of light: ", round(mean(draws.slope); digits = 1), " cm")
println("P(greenhouse 3 beats greenhouse 2) = ", mean(draws.baseline[:, 3] .> draws.baseline[:, 2]))
@pyplot m.plot()

# 2. How many kinds of seed were in the bag? Nobody recorded it, and some were never weighed.
kind = rand(rng, 1:3, 150)
diameter = [4.0, 6.0, 9.0][kind] + 0.3 * randn(rng, 150)
weight = Vector{Union{Missing,Float64}}([20.0, 45.0, 30.0][kind] + 2 * randn(rng, 150))
weight[1:5] .= missing

fit = m.models.dpmm.fit((; diameter, weight))
println(fit)
println("Kinds of seed: ", fit.n_clusters)
println("The missing weights were about ", round.(to_julia(fit.imputed).weight[1:5]))
@pyplot fit.plot()
