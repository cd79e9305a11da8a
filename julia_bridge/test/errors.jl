"The error from fitting `model`, checked to be short and to point at the given line."
function failure(model, line; data...)
    error = thrown(() -> m.fit(model, obs = (; data...)))
    @test error isa BayesForgeError
    @test endswith(error.location, "errors.jl:$line")
    @test count('\n', sprint(showerror, error)) < 5
    return error
end

@testset "Julia's errors in a model" begin
    @BF misspelt() = m.dist.normal(no_such_variable, 1)
    @test failure(misspelt, @__LINE__() - 1).cause isa UndefVarError

    @BF julia_function() = exp(m.dist.normal(0, 1, name = "a"))
    @test occursin("jnp.exp", failure(julia_function, @__LINE__() - 1).message)

    @BF branching() = m.dist.normal(0, 1, name = "a") > 0 ? 1 : 2
    @test occursin("jnp.where", failure(branching, @__LINE__() - 1).message)

    @BF unnamed() = 2 * m.dist.normal(0, 1)
    @test occursin("Give it name=", failure(unnamed, @__LINE__() - 1).message)
end

@testset "Python's errors in a model" begin
    @BF function wrong_keyword()
        pywith(m.dist.plate("groups", 2)) do _
            a = m.dist.normal(0, sd = 1)
        end
    end
    @test occursin("Its parameters are", failure(wrong_keyword, @__LINE__() - 3).message)

    @BF concrete() = pyfloat(m.dist.normal(0, 1, name = "a"))
    @test occursin("jax.numpy", failure(concrete, @__LINE__() - 1).message)
end

@testset "errors outside a model" begin
    @BF takes_height(height) = nothing
    plain(x) = x
    @test_throws "Did you mean 'height'?" m.fit(takes_height, obs = (; hieght = 1))
    @test_throws "@BF function" m.fit(plain)
    @test_throws "sample=True" m.dist.normal(0, 1)
    @test_throws "Fit a model first" posterior_draws(importBF())
end
