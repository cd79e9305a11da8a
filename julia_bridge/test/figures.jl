draw_figure() = m.models.dpmm.plot_assignments([0, 0, 1, 2, 1])
is_png(bytes) = bytes[2:4] == b"PNG"

struct Notebook <: AbstractDisplay
    pictures::Vector{Vector{UInt8}}
end

Base.display(notebook::Notebook, mime::MIME"image/png", picture) =
    push!(notebook.pictures, repr(mime, picture))

@testset "a script saves each figure under a new name" begin
    cd(mktempdir()) do
        write("figure_1.png", "mine")
        path = @pyplot draw_figure()
        @test path == abspath("figure_2.png")
        @test is_png(read(path))
        @test read("figure_1.png", String) == "mine"
        @test length(@pyplot (draw_figure(); draw_figure())) == 2
        @test startswith(read((@pyplot "seats.pdf" draw_figure()), String), "%PDF")
    end
end

@testset "a notebook shows it once, and saves nothing" begin
    notebook = Notebook([])
    pushdisplay(notebook)
    cd(mktempdir()) do
        @test isnothing(@pyplot draw_figure())
        @test isempty(readdir())
    end
    popdisplay(notebook)
    @test is_png(only(notebook.pictures))
end

@testset "a picture outlives Python's copy of it" begin
    picture = BayesForge.picture_of(pyimport("matplotlib.figure").Figure())
    drawn = copy(picture.png)
    GC.gc()
    # Python hands out the freed memory again.
    others = [pybytes(fill(0x01, length(drawn))) for _ in 1:200]
    @test is_png(drawn) && picture.png == drawn
end

@testset "no figure stays open" begin
    @test_throws "found no figure" @pyplot 1 + 1
end
