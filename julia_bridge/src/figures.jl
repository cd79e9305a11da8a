"""
    @pyplot expression
    @pyplot path expression

Run `expression`, and present the matplotlib figures that it draws.

A notebook shows them. A script saves each as `figure_1.png`, `figure_2.png`, ... in the working
directory, never over an existing file, and prints and returns the path. With `path`, the figure
is saved there, in the format of its extension.

```julia
@pyplot m.plot()
@pyplot "trace.pdf" m.plot(kind = "trace")
```
"""
macro pyplot(expression)
    return :(present(() -> $(esc(expression)), nothing))
end

macro pyplot(path, expression)
    return :(present(() -> $(esc(expression)), $(esc(path))))
end

struct Picture
    png::Vector{UInt8}
end

Base.show(io::IO, ::MIME"image/png", picture::Picture) = write(io, picture.png)

function present(@nospecialize(draw), path)
    pyplot = pyimport("matplotlib.pyplot")
    figures = figures_of(draw, pyplot)
    try
        if !isnothing(path) && length(figures) > 1
            throw(ArgumentError("$(length(figures)) figures cannot all be saved as $path."))
        end
        if isnothing(path) && displayable(MIME("image/png"))
            foreach(figure -> display(MIME("image/png"), picture_of(figure)), figures)
            return nothing
        end
        paths = [save(figure, something(path, unused_path())) for figure in figures]
        return length(paths) == 1 ? only(paths) : paths
    finally
        foreach(pyplot.close, figures)
    end
end

"The figures that `draw()` opens; or else the one it returns, or the current one."
function figures_of(@nospecialize(draw), pyplot::Py)
    before, show = pyplot.get_fignums(), pyplot.show
    pyplot.show = pyeval("lambda *args, **options: None", pydict())  # a window would block Julia
    drawn = try
        draw()
    finally
        pyplot.show = show
    end
    opened = Py[pyplot.figure(number) for number in pyplot.get_fignums() if !(number in before)]
    isempty(opened) || return opened
    drawn isa Py && pyisinstance(drawn, pybuiltins.tuple) && (drawn = first(drawn))
    drawn isa Py && pyhasattr(drawn, "figure") && return [drawn.figure]
    pytruth(pyplot.get_fignums()) && return [pyplot.gcf()]
    throw(ArgumentError("@pyplot found no figure. Give it a call that draws one, such as m.plot()."))
end

function picture_of(figure::Py)
    buffer = pyimport("io").BytesIO()
    in_python(() -> figure.savefig(buffer; format = "png"))
    return Picture(julia_bytes(buffer.getvalue()))
end

function save(figure::Py, path::AbstractString)
    path = abspath(isempty(last(splitext(path))) ? "$path.png" : path)
    in_python(() -> figure.savefig(path; dpi = 150))
    println("Saved the figure as ", path)
    return path
end

unused_path() = first(Iterators.filter(!ispath, "figure_$n.png" for n in Iterators.countfrom()))
