"""One table, saved in the ways that people save it, is the same table or a refusal."""

import csv
import gzip
import io
import json
import re
import tempfile
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cvu import InputError
from cvu._io import tables
from cvu._io.cells import numbers
from cvu._io.files import read_text
from cvu._io.tables import read_table
from cvu.backbones.opening import parse
from cvu.models.kinds.file import ScoreFile
from cvu.parameters import Parameters
from cvu.scores import Scores
from cvu.study import paper_study
from cvu.study.stimuli import Stimuli

WORDINGS = [
    "the {color} {texture} {shape}",
    "un {shape} {color}, {texture} ; déjà vu",
    'größer, "{color}" {texture} {shape}',
    "pää {color} sää {texture} öö {shape}",
    "красный {color} {texture} {shape}",
    "{color} {texture} 星 {shape} ⭐",
]
TEXT_FORMS = st.fixed_dictionaries(
    {
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1251"]),
        "delimiter": st.sampled_from(",;\t|"),
        "lineterminator": st.sampled_from(["\n", "\r\n", "\r", "\r\r\n"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "marks": st.sampled_from([("", "."), ("", ","), (",", "."), (".", ","), ("\xa0", ","), ("'", ".")]),
        "minus": st.sampled_from("-−"),
        "title": st.sampled_from([[], [["Scores; by crop, query"], []], [["sep=;"]]]),
        "filler": st.sampled_from([[], [[]], [["", "", ""]], [["# a comment"]], "header"]),
        "trailing": st.integers(0, 3),
    }
)


def as_text(table, encoding, marks, minus, title, filler, trailing, **dialect):
    spelling = str.maketrans({",": marks[0], ".": marks[1], "-": minus})
    rows = [
        [f"{each:,}".removesuffix(".0").translate(spelling) if isinstance(each, float) else each for each in row]
        + [""] * trailing
        for row in table.to_numpy()
    ]
    header, text = list(table.columns), io.StringIO()
    csv.writer(text, **dialect).writerows(
        [*title, header, *rows[:9], *([header] if filler == "header" else filler), *rows[9:]]
    )
    try:
        return text.getvalue().encode(encoding), encoding.startswith("cp") and not text.getvalue().isascii()
    except UnicodeEncodeError:
        return text.getvalue().encode(), False


@settings(max_examples=150)
@given(
    wording=st.sampled_from(WORDINGS),
    size=st.sampled_from([(5, 15), (5, 3), (5, 1), (900, 0), (900, 2)]),
    suffix=st.sampled_from([".csv"] * 5 + [".TSV", ".csv.gz", ".jsonl", ".parquet", ".parquet/", ".xlsx"]),
    columns=st.permutations(["crop", "query", "logit", "note"]),
    header=st.sampled_from([str, str.upper, " {} ".format]),
    form=TEXT_FORMS,
    seed=st.integers(0, 99),
)
def test_any_ordinary_form_gives_the_same_table_or_a_refusal(wording, size, suffix, columns, header, form, seed):
    attributes = {name: values[:2] for name, values in paper_study().attributes.items()}
    stimuli = Stimuli(paper_study().but(attributes=attributes, templates=[wording]))
    logit = np.random.RandomState(seed).normal(0, size[0], (len(stimuli.crops), len(stimuli.queries)))
    logit = logit.round(min(size[1], 12))  # a workbook keeps 15 digits
    table = Scores(stimuli, logit).to_frame().astype({"crop": str, "query": str}).assign(note="x")
    table = table.sample(frac=1, random_state=seed)[columns].rename(columns=header)
    may_refuse = False
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"mine{suffix}")
        if suffix == ".parquet":
            table.set_index(table.columns[0]).to_parquet(path)
        elif suffix == ".parquet/":
            table.to_parquet(path, partition_cols=[header("note")])
        elif suffix == ".xlsx":
            table.to_excel(path, startrow=len(form["title"]))
        elif suffix == ".jsonl":
            path.write_text("".join(json.dumps(row) + "\n" for row in table.to_dict("records")))
        else:
            content, is_foreign = as_text(table, **form)
            path.write_bytes(gzip.compress(content) if suffix.endswith("gz") else content)
            may_refuse = is_foreign or (size == (900, 0) and form["marks"][0] in (",", "."))
        try:
            read = ScoreFile(parse(f"{folder}/mine{suffix}"), Parameters()).read(stimuli, is_main_study=False)
        except InputError as error:
            assert may_refuse, error
            assert "Save" in str(error)
        else:
            assert np.array_equal(read.logit, logit)


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["-721", "-1,379"], None),
        (["-721", "-650", "-1.379"], None),
        (["-721.5", "1,379"], None),
        (["-721,5", "-1,379", "12"], [-721.5, -1.379, 12]),
        (["-7,206", "-1,379", "0"], None),
        (["1,379.5", "1,379"], None),
        (["1,200"], None),
        (["-7,206", "-0,379"], [-7.206, -0.379]),
        (["-7.206", "-100"], [-7.206, -100]),
        (["1,379.5", "-721.25", "1.379,5"], [1379.5, -721.25, 1379.5]),
    ],
)
def test_a_thousands_mark_is_read_or_refused_but_never_guessed(texts, expected):
    if expected:
        assert numbers(pd.Series(texts), "The column").tolist() == expected
    else:
        with pytest.raises(InputError, match="ambiguous"):
            numbers(pd.Series(texts), "The column")


@pytest.mark.parametrize("word", ["grün", "coração maçã", "määrä sää öö", "l’été – «é»", "±5° × ½ €"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_short_text_is_decoded(word, encoding):
    Path("a").write_bytes(f"words: {{color: {{red: {word}}}}}".encode(encoding))
    assert word in read_text(Path("a"))


@pytest.mark.parametrize(
    ("word", "encoding"), [("kształt", "cp1250"), ("шар", "cp1251"), ("grün", "cp1252"), ("色", "shift_jis")]
)
@pytest.mark.parametrize("read", [read_text, lambda path: read_table(path, ["a"])], ids=["text", "table"])
def test_one_word_in_a_code_page_is_refused_and_never_garbled(word, encoding, read):
    Path("a.csv").write_bytes(("a,b\n" + "x,7\n" * 5000 + f"x,{word}").encode(encoding))
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read(Path("a.csv"))


def test_merged_cells_hold_their_value_in_every_row():
    table = pd.DataFrame({"a": list("xxxy"), "b": list("ppqq"), "c": list("1234"), "d": ["", "u", "", ""]})
    table.set_index(["a", "b", "c"]).to_excel("a.xlsx", startrow=1)
    assert read_table(Path("a.xlsx"), list("abcd")).to_dict("list") == table.to_dict("list")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", '"a" "b"\n"1" "x" 0.5\n', "spaces between its columns"),
        ("a.json", '[{"a":"x","b":0.5}]', "one JSON document"),
        ("a.csv", "a\0,b\nx,1\n", "not text"),
    ],
)
def test_another_format_is_not_said_to_lack_its_columns(name, content, cause):
    Path(name).write_text(content)
    with pytest.raises(InputError, match=cause):
        read_table(Path(name), ["a", "b"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("padding", range(4))
def test_chunks_may_end_anywhere(monkeypatch, encoding, padding):
    monkeypatch.setattr(tables, "_CHUNK", 12)
    names = ["x" * (padding + 1), *["plain"] * 30, *["é € – é"] * 30]
    text = "a,b\n" + "".join(f"{name},{line}\n" for line, name in enumerate(names, start=2))
    Path("a.csv").write_bytes(text.encode(encoding))
    table = read_table(Path("a.csv"), ["a", "b"])
    assert (list(table.a), list(table.b)) == (names, [str(line) for line in table.index])
    Path("a.csv").write_bytes(text.replace(f",{20 + padding}\n", ",1,5\n").encode(encoding))
    with pytest.raises(InputError, match=f"line {20 + padding} has 3 fields"):
        read_table(Path("a.csv"), ["a", "b"])


def test_parquet_whose_index_repeats_a_column_or_is_only_a_range():
    table = pd.DataFrame({"a": ["x", "y"], "b": [1, 2]})
    table.set_index("a", drop=False).to_parquet("repeats.parquet")
    table[["a"]].set_axis(pd.RangeIndex(1, 3, name="b")).to_parquet("range.parquet")
    for name in ("repeats.parquet", "range.parquet"):
        assert read_table(Path(name), ["a", "b"]).to_numpy().tolist() == [["x", "1"], ["y", "2"]]


def test_a_workbook_has_its_table_on_any_one_sheet():
    for names in (["notes", "b"], ["b", "b"]):
        with pd.ExcelWriter("a.xlsx") as book:
            for number, name in enumerate(names):
                pd.DataFrame({"a": ["x"], name: [number]}).to_excel(book, sheet_name=f"sheet {number}")
        if "notes" in names:
            assert list(read_table(Path("a.xlsx"), ["a", "b"]).b) == ["1"]
    with pytest.raises(InputError, match="several sheets"):
        read_table(Path("a.xlsx"), ["a", "b"])


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".jsonl", ".xlsx", ".parquet"])
@pytest.mark.parametrize(
    "content", [b"", b"\n", b"[1]\n", b'a,b\n"x,1', b"a,b\n1\x002,3", gzip.compress(b"a,b\n" * 99, mtime=0)[:-9]]
)
def test_a_damaged_file_is_named(suffix, content):
    Path(f"a{suffix}").write_bytes(content)
    with pytest.raises(InputError, match=f"a{suffix}"):
        read_table(Path(f"a{suffix}"), ["a", "b"])


def written(name, *lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return Path(name)


@pytest.mark.parametrize("separator", "\t,;|")
@pytest.mark.parametrize(
    "notes",
    [
        {1: '"who', 4: 'a 7" screen'},
        {2: '"'},
        {0: '"Yes" she said', 3: '"open', 5: '"open again'},
        {1: '5" by 7"', 2: 'say "hi"'},
    ],
)
@pytest.mark.parametrize("columns", [["a", "note", "b"], ["a", "b", "note"], ["note", "a", "b"]])
def test_a_quote_that_encloses_no_cell_is_text(separator, notes, columns):
    table = pd.DataFrame({"a": list("uvwxyz"), "b": list("123456"), "note": [notes.get(k, "plain") for k in range(6)]})
    path = written("a.txt", *map(separator.join, [columns, *table[columns].to_numpy()]))
    assert read_table(path, ["a", "b", "note"]).to_dict("list") == table.to_dict("list")


def test_quotes_that_r_escapes_leave_the_other_cells_whole():
    path = written("a.tsv", '"a"\t"note"\t"b"', '"x"\t"say \\"hi\\" now"\t"y"')
    assert read_table(path, ["a", "b"]).to_numpy().tolist() == [["x", "y"]]


@pytest.mark.parametrize(
    ("lines", "fault"),
    [
        (['x,1,"who', "y,2,plain", 'z,3,a 7"'], "runs on over lines"),
        (['x,1,"', "", 'y,2,"'], "runs on over lines"),
        (['x,1,"who', "# a comment", "y,2", 'z,3,a 7",'], "runs on over lines"),
        (['x,1,"who', 'y,2,a 7"', 'z,3,"a true', 'second line"'], "runs on over lines"),
        (['x,"one, two" three,'], "does not enclose"),
    ],
)
def test_a_quote_that_leaves_the_rows_in_doubt_is_refused_at_its_line(lines, fault):
    with pytest.raises(InputError, match=f"line 4 has a quote that {fault}"):
        read_table(written("a.csv", "A title", "a,b,note", "w,0,plain", *lines), ["a", "b"])


def test_cells_of_several_lines_may_have_as_many_commas_as_a_row():
    table = pd.DataFrame({"a": list("xyz"), "b": list("123"), "note": "Answer:\nred, green, blue"})
    table.to_csv("a.csv", index=False)
    assert read_table(Path("a.csv"), list(table)).to_dict("list") == table.to_dict("list")


def test_a_stray_quote_may_stand_in_a_short_row_or_at_the_very_end():
    Path("a.tsv").write_text('a\tnote\tmore\nx\t"Hi" she said\ny\t\t"Bye" he said')
    assert list(read_table(Path("a.tsv"), ["a", "note"]).note) == ['"Hi" she said', ""]


@pytest.mark.parametrize("filler", ["", ",,", "# a comment"])
def test_an_empty_row_is_no_header_even_if_a_column_has_no_name(filler):
    assert list(read_table(written("a.csv", ",a,b", "0,x,1", filler, "1,y,2", filler), ["a", "b"]).a) == ["x", "y"]


ODD_TEXT = st.text('ab ,;\t|"\n#é', max_size=12)


@settings(max_examples=150)
@given(st.lists(ODD_TEXT, min_size=3, max_size=3), ODD_TEXT, st.sampled_from(",;\t|"), st.integers(0, 2))
def test_no_text_in_an_unused_column_or_its_heading_matters(notes, heading, separator, place):
    table = pd.DataFrame({"u": list("wxyz"), "v": list("1234")})
    saved = table.copy()
    saved.insert(place, f"note {heading}", [*notes, "two\nlines"])
    with tempfile.TemporaryDirectory() as folder:
        saved.to_csv(path := Path(folder, "a.csv"), sep=separator, index=False)
        assert read_table(path, ["u", "v"]).to_dict("list") == table.to_dict("list")


def test_an_unused_cell_may_be_very_long_or_a_huge_number():
    table = pd.DataFrame({"a": ["x", "y"], "b": ["1", "2"]})
    table.assign(context=["text, " * 300_000, "short"]).to_csv("a.csv", index=False)
    written("a.jsonl", *(json.dumps(row | {"id": 2**100, "cut": "\ud83d"}) for row in table.to_dict("records")))
    for name in ("a.csv", "a.jsonl"):
        assert read_table(Path(name), ["a", "b"]).to_dict("list") == table.to_dict("list")


def test_only_the_used_columns_are_parsed(monkeypatch):
    parsed, read_csv = [], pd.read_csv
    monkeypatch.setattr(pd, "read_csv", lambda *args, **more: parsed.append(more["usecols"]) or read_csv(*args, **more))
    pd.DataFrame(np.arange(6000).reshape(3, 2000)).add_prefix("x").to_csv("a.csv", index=False)
    assert list(read_table(Path("a.csv"), ["x1500", "x7"]).iloc[2]) == ["5500", "4007"]
    assert parsed == [[1500, 7, 2000, 2001]]  # and the two beyond the header


@pytest.mark.parametrize("second", ["b,a,c,d,e", "a,b,d,c,e", "d,e,c,a,b", "a,b,other,d,e"])
def test_a_further_header_has_to_put_the_used_columns_where_the_first_does(second):
    with pytest.raises(InputError, match="line 3 is a further header"):
        read_table(written("a.csv", "a,b,c,d,e", "1,2,3,4,5", second, "6,7,8,9,0"), ["a", "b"], ["c"])
    table = read_table(written("a.csv", "a,b,c,d,e", "1,2,3,4,5", "A,B,C,e,d", "6,7,8,9,0"), ["a", "b"], ["c"])
    assert list(table.c) == ["3", "8"]


def test_rs_row_names_are_named():
    with pytest.raises(InputError, match=r"line 2 has 3 fields.*row\.names = FALSE"):
        read_table(written("a.tsv", '"a"\t"b"', '"1"\t"x"\t0.5'), ["a", "b"])


def test_a_partition_keeps_its_label_as_written():
    table = pd.DataFrame({"a": ["01", "1", "1.0", "x/y z", None], "b": list("vwxyz")})
    table.to_parquet("a.parquet", partition_cols=["a"])
    assert read_table(Path("a.parquet"), ["a", "b"]).sort_values("b").to_dict("list") == table.fillna("").to_dict(
        "list"
    )


def test_ids_may_be_bytes():
    pd.DataFrame({"a": [b"\xff\x00", b"\x00\x01", "é".encode(), None], "b": list("wxyz")}).to_parquet("a.parquet")
    assert list(read_table(Path("a.parquet"), ["a", "b"]).a) == ["ff00", "0001", "é", ""]


def workbook_with_results(*results):
    """Its column b has formulas, with these stored results."""
    pd.DataFrame({"a": ["x", "y"], "b": ["=0+0", "=0+1"]}).to_excel("written.xlsx", index=False)
    stored = iter(results)
    with ZipFile("written.xlsx") as old, ZipFile("a.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(
                name, re.sub(rb"</f><v( ?/>|></v>)", lambda _: b"</f><v>%b</v>" % next(stored), old.read(name))
            )
    return Path("a.xlsx")


@pytest.mark.parametrize(("results", "line"), [((b"", b""), 2), ((b"0", b"0"), 2), ((b"5", b""), 3)])
def test_formulas_that_were_never_computed_are_refused_where_they_are_used(results, line):
    with pytest.raises(InputError, match=f"line {line}: b has formulas"):
        read_table(workbook_with_results(*results), ["a"], ["b"])
    assert list(read_table(Path("a.xlsx"), ["a"]).a) == ["x", "y"]
    assert list(read_table(workbook_with_results(b"0", b"1"), ["a"], ["b"]).b) == ["0", "1"]
