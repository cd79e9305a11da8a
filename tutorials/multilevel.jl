# Varying intercepts and slopes, as in BayesForge's chapter on cafes. docs/julia.md has the set-up.
#
#     julia tutorials/multilevel.jl

using BayesForge
using Statistics

m = importBF(rand_seed = 1)
m.data(m.load.sim_multivariate_normal(only_path = true))

# The arguments are filled from the columns of m.df.
@BF function waiting(cafe, afternoon, wait)
    morning, change = m.effects.varying_effects(1, 20, cafe, group_name = "cafe")
    noise = m.dist.exponential(1)
    m.dist.normal(morning + change * afternoon, noise, obs = wait)
end

m.fit(waiting)
println(m.summary(["global_intercept", "global_beta", "cafe_sd_intercept", "cafe_sd_beta"]))
draws = posterior_draws(m)
println("Change in the afternoon: ", round(mean(draws.global_beta); digits = 2), " minutes")

# The cafes are numbered from 0 to 19, so this one is new.
known = to_julia(m.sample((cafe = [0], afternoon = [0])))["wait"]
unknown = to_julia(m.sample((cafe = [20], afternoon = [0]), new = "cafe"))["wait"]
println("Sd of a morning's wait at the first cafe: ", round(std(known); digits = 2))
println("Sd of a morning's wait at a new cafe: ", round(std(unknown); digits = 2))
@pyplot m.diag.ppc_stat("mean", group = "cafe")
