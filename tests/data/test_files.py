import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesforge_lite import bf

CLEAN = "height,body mass,home.town\n1.5,60,Zürich\n1.75,71,Oslo\nNA,80,Oslo\n1.6,55,Lima\n"
TABLE = pd.DataFrame(
    {
        "height": [1.5, 1.75, np.nan, 1.6],
        "body_mass": [60, 71, 80, 55],
        "home_town": ["Zürich", "Oslo", "Oslo", "Lima"],
    }
)
SEMICOLONS = CLEAN.replace(",", ";")


def read(folder, text, saved_as="utf-8", **options):
    path = folder / "class [1].csv"
    path.write_bytes(text.encode(saved_as))
    return bf().data(path, **options)


@given(
    separator=st.sampled_from([",", ";", "\t", "|", ", "]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    mark=st.sampled_from(["", "\ufeff"]),
    title=st.sampled_from(["", "\n", "Our class\n", "Our class\n\n", "Our class,,\n,,\n"]),
    gap=st.sampled_from(["", "\n", ",,\n"]),
)
def test_files_as_students_save_them(tmp_path_factory, separator, line_end, mark, title, gap):
    text = mark + title + CLEAN.replace("Oslo\n", "Oslo\n" + gap) + gap
    text = text.replace(",", separator).replace("\n", line_end)
    pd.testing.assert_frame_equal(read(tmp_path_factory.mktemp("csv"), text), TABLE)


@pytest.mark.parametrize("title", ["Heights, 2024\nby the class\n", "sep=;\n"])
def test_a_title_may_hold_separators(tmp_path, title):
    body = SEMICOLONS if "sep" in title else CLEAN
    pd.testing.assert_frame_equal(read(tmp_path, title + body), TABLE)


@pytest.mark.parametrize("title", ["", "Our galaxies\n\n"])
def test_a_single_column(tmp_path, title):
    found = read(tmp_path, title + "top speed\n9172\n\n9350.5\n")
    assert found.to_dict("list") == {"top_speed": [9172, 9350.5]}


@pytest.mark.parametrize(
    ("text", "saved_as", "message", "options"),
    [
        (SEMICOLONS.replace("1.", "1,"), "utf-8", "'1,5'.*decimal=','", {"decimal": ","}),
        (CLEAN, "cp1252", "encoding='cp1252'", {"encoding": "cp1252"}),
        (CLEAN, "utf-16", "encoding='utf-16'", {"encoding": "utf-16"}),
        (CLEAN.replace("NA", "?"), "utf-8", r"na_values=\['\?'\]", {"na_values": ["?"]}),
        (CLEAN + "Source: us\n", "utf-8", "Line 6 .* skipfooter=", {"skipfooter": 1}),
        (CLEAN + "Total,266,\n", "utf-8", "a summary.*skipfooter=1", {"skipfooter": 1}),
        (CLEAN.partition("\n")[2], "utf-8", "names=", {"names": list(TABLE)}),
    ],
)
def test_an_ambiguous_file_names_the_option_that_reads_it(
    tmp_path, text, saved_as, message, options
):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text, saved_as)
    pd.testing.assert_frame_equal(read(tmp_path, text, saved_as, **options), TABLE)


@pytest.mark.parametrize("text", ["v\n1,5\n2,5\n3,25\n", "v\n1,5\n2\n3,25\n"])
def test_one_column_with_decimal_commas_is_not_taken_for_two(tmp_path, text):
    with pytest.raises(ValueError, match="decimal=','"):
        read(tmp_path, text)
    assert read(tmp_path, text, decimal=",")["v"].tolist()[::2] == [1.5, 3.25]


@pytest.mark.parametrize("cell", ["1 200", "12%", "$5", "\u22123", "1.200,5"])
def test_numbers_are_never_silently_text(tmp_path, cell):
    text = f"id;price\na;{cell}\nb;{cell}\nc;7\n"
    with pytest.raises(ValueError, match=r"'price'.*holds numbers"):
        read(tmp_path, text)
    assert read(tmp_path, text, dtype={"price": str})["price"][0] == cell


def test_dates_and_quoted_text_stay_text(tmp_path):
    found = read(tmp_path, 'day,note\n2024-01-02,"a, b"\n03.01.2024,"c\n\nd"\n')
    assert found.to_dict("list") == {
        "day": ["2024-01-02", "03.01.2024"],
        "note": ["a, b", "c\n\nd"],
    }
