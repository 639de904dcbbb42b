"""The one sheet of a workbook that has the table, as CSV."""

import csv
import io
import re
from contextlib import closing
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import openpyxl

from cvu._io.cells import UNCOMPUTED, Forms, fit
from cvu._io.delimited import TITLE_LINES
from cvu._io.errors import InputError, first_few
from cvu._io.files import MAX_BYTES, check_size


def as_csv(path: Path, forms: Forms) -> bytes:
    with ZipFile(path) as archive:
        check_size(path, sum(member.file_size for member in archive.infolist()), MAX_BYTES)
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            sheet = _sheet_with_table(path, book, forms)
            # openpyxl tells of merged cells and formulas only after loading every cell, so the XML is asked.
            xml = archive.read(sheet._worksheet_path)
            continued = _continued(xml)
            uncomputed = _uncomputed(path, sheet, archive) if re.search(rb"[<:]f[ >/]", xml) else set()
            text, row = io.StringIO(), list[object]()
            for line, values in enumerate(sheet.values, 1):
                cells = [UNCOMPUTED if (line, k) in uncomputed else value for k, value in enumerate(values, 1)]
                pairs = enumerate(zip_longest(cells, row), 1)
                row = [above if (line, column) in continued else cell for column, (cell, above) in pairs]
                csv.writer(text, lineterminator="\n").writerow(row)
    return text.getvalue().encode()


def _sheet_with_table(path: Path, book: Any, forms: Forms) -> Any:
    fits = {}
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs record too few rows, and the rest would be left out
        fits[sheet.title] = max((fit(row, forms) for row in islice(sheet.values, TITLE_LINES)), default=0)
    if len(whole := [title for title in fits if fits[title] == 1]) > 1:
        raise InputError(f"{path} has such a table on several sheets ({first_few(whole)}). Keep one.")
    return book[max(fits, key=fits.__getitem__)]


def _continued(xml: bytes) -> set[tuple[int, int]]:
    """The line and column of each cell that is merged with the one above, which alone has the value."""
    ranges = (
        openpyxl.utils.range_boundaries(cells.decode()) for cells in re.findall(rb'mergeCell ref="(\w+:\w+)"', xml)
    )
    return {(line, left) for left, top, _, bottom in ranges for line in range(top + 1, bottom + 1)}


def _uncomputed(path: Path, sheet: Any, archive: ZipFile) -> set[tuple[int, int]]:
    """The line and column of each formula that a script wrote, and no spreadsheet has computed since."""
    with closing(openpyxl.load_workbook(path, read_only=True)) as book:
        written = book[sheet.title]
        written.reset_dimensions()
        pairs = (pair for rows in zip(written.rows, sheet.rows) for pair in zip(*rows))
        results = [result for formula, result in pairs if formula.data_type == "f"]
    # XlsxWriter stores 0 for every result, and asks the next program to compute them all.
    if not any(cell.value for cell in results) and b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml"):
        return {(cell.row, cell.column) for cell in results}
    return {(cell.row, cell.column) for cell in results if cell.value is None and cell.data_type != "str"}
