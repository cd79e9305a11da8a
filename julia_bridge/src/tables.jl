# Any Tables.jl source, such as a DataFrame or a CSV.File, reaches Python as a pandas DataFrame.

function data_frame(@nospecialize(table))
    columns, converted = Tables.columns(table), pydict()
    for name in Tables.columnnames(columns)
        converted[string(name)] = table_column(Tables.getcolumn(columns, name))
    end
    return pyimport("pandas").DataFrame(converted)
end

function table_column(@nospecialize(column))
    all(cell -> cell isa Union{Real,Missing}, column) && return to_python(collect(column))
    return pylist(Py[table_cell(cell) for cell in column])
end

table_cell(::Union{Missing,Nothing}) = Py(nothing)

"A cell of a type that Python lacks, such as a `CategoricalValue` or an enum, goes as its text."
function table_cell(cell)
    converted = to_python(cell)
    return pyisjl(converted) ? pystr(string(cell)) : converted
end
