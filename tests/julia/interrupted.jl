# Waits for Ctrl-C twice: during a fit, and afterwards in Julia's own code.
using BayesForge

Base.exit_on_sigint(false)  # as in the REPL
m = importBF(rand_seed = false)

@BF function location(y)
    centre = m.dist.normal(0, 1)
    m.dist.normal(centre, 1, obs = y)
end

function until_interrupted(work, what)
    try
        work()
    catch error
        println(stderr, "\n", what, " ended with ", typeof(error))
    end
end

m.data_on_model = (; y = [1, 2, 3])
until_interrupted("the fit") do
    m.fit(location, num_samples = 10^9, thinning = 10^6)
end
m.fit(location, progress_bar = false)
println(stderr, "the next fit has ", length(posterior_draws(m).centre), " draws")
until_interrupted("the wait") do
    println(stderr, "waiting")
    foreach(_ -> (Libc.systemsleep(0.05); yield()), 1:1200)
end
