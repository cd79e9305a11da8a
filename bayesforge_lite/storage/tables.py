"""The group `data`: the fitted rows, their coding, and which columns are modelled."""

from bayesforge_lite.data.table import Selection, Table
from bayesforge_lite.storage.contents import Contents, FileGroup
from bayesforge_lite.storage.variables import put


def write(table: Table, selection: Selection | None, contents: Contents) -> None:
    contents["data"].attributes |= {
        "columns": table.columns,
        "levels": table.levels,
        "index": table.index,
        "form": table.form,
        "unused": table.unused,
        "blanks": table.blanks,
        "treatments": table.treatments,
    }
    put(contents, "data", values=table.values)
    if selection is not None:
        put(
            contents,
            "data",
            modelled=selection.kept,
            left_out=selection.left_out,
            intercepts=selection.intercepts,
            slopes=selection.slopes.reshape(len(selection.kept), len(selection.left_out)),
        )


def read_table(data: FileGroup) -> Table:
    coding = {name: data.get(name) or () for name in ("unused", "blanks", "treatments")}
    return Table(
        data["values"], data["columns"], data["levels"], data["index"], data["form"], **coding
    )


def read_selection(data: FileGroup) -> Selection:
    return Selection(data["modelled"], data["left_out"], data["intercepts"], data["slopes"])
