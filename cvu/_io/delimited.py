"""Text with separators between its columns. pandas parses it, once its header is found and its quotes are checked."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from cvu._io.cells import MAX_COLUMNS, Forms, fit
from cvu._io.errors import InputError

TITLE_LINES = 50
_NUMBER = re.compile(rb" *[-+]?[0-9][0-9.,eE+-]* *")


class Delimited:
    def __init__(self, path: Path, content: bytes, forms: Forms) -> None:
        with io.TextIOWrapper(io.BytesIO(content), "utf-8") as text:
            lines = [text.readline(1 << 20) for _ in range(TITLE_LINES)]
        self.path, (self.header, self.separator, self.start) = path, _find_header(path, lines, forms)
        n_cells = len(self.header)
        while self.header and not self.header[-1].strip():
            self.header.pop()
        if len(self.header) > MAX_COLUMNS:
            raise InputError(f"{path} has {len(self.header):,} columns, and the limit is {MAX_COLUMNS:,}.")

        # pandas pads short rows and cuts long ones to its first line. Two spare columns show what it would cut.
        numbers = self.separator.join(map(str, range(len(self.header) + 2)))
        self.content = f"{numbers}\n".encode() + memoryview(content)[len("".join(lines[: self.start - 1]).encode()) :]
        if fit(self.header, forms) and b'"' in content:
            self.content = b"".join(self._with_stray_quotes_as_text(n_cells))

    def chunks(self, columns: Sequence[int], size: int) -> Iterator[pd.DataFrame]:
        """The columns at these positions as text, `size` rows at a time, and indexed by line."""
        width = len(self.header)
        options = {"dtype": str, "na_filter": False, "skipinitialspace": True, "skip_blank_lines": False}
        for rows in pd.read_csv(
            io.BytesIO(self.content),
            sep=self.separator,
            usecols=[*columns, width, width + 1],
            index_col=False,
            chunksize=size,
            **options,
        ):
            rows.index += self.start
            beyond = rows.pop(str(width)) + rows.pop(str(width + 1))
            if len(too_long := rows.index[beyond.str.strip() != ""]):
                row_names = " If the rows begin with row names, as R's write.table saves them, give row.names = FALSE."
                raise InputError(
                    f"{self.path}, line {too_long[0]} has {width + 1} fields or more, and the header has {width}. "
                    f"Put quotes around text or numbers that contain {self.separator!r}."
                    + (row_names if too_long[0] == self.start + 1 else "")
                )
            rows = rows.loc[self.start + 1 :, [*map(str, columns)]]
            # The parser's buffers are up to twice too large. For a long chunk, a copy that fits is worth its time.
            yield rows.apply(lambda column: column.str.strip()) if len(rows) > 1000 else rows

    def _with_stray_quotes_as_text(self, n_cells: int) -> Iterator[bytes]:
        """The content, in pieces. To pandas, any quote that begins a cell runs on to the next, over any rows.

        Here a quote that does not enclose a whole cell is text, provided that its line then fits the header.
        """
        content, separator = self.content, self.separator.encode()
        mark = re.escape(separator)
        quoted = rb' *"[^"]*(?:""[^"]*)*" *'
        cell = rb'(?:%b|(?! *")[^%b\n]*)' % (quoted, mark)
        row = rb"(?:%b%b)*%b$" % (cell, mark, cell)
        on_one_line = row.replace(b'[^"]', rb'[^"\n]')
        odd_line = re.compile(rb'\n(?=[^"\n]*")(?!%b)(.*)' % on_one_line, re.MULTILINE)
        any_row = re.compile(row, re.MULTILINE)

        done, position, long_rows = 0, 0, []
        while line := odd_line.search(content, position):
            if long_row := any_row.match(content, line.start(1)):
                long_rows.append(long_row)
                position = long_row.end()
                continue
            cells = re.findall(rb"(?:(%b)|([^%b]*))%b" % (quoted, mark, mark), line[1] + separator)
            is_cut_off = line.end() == len(content) and line[1].count(b'"') % 2
            if len(cells) > n_cells or is_cut_off:
                raise self._refusal(line.start(1), "has a quote that does not enclose a whole cell")
            yield content[done : line.start(1)]
            yield separator.join(whole or b'"%b"' % text.replace(b'"', b'""') for whole, text in cells)
            done = position = line.end()

        # Two stray quotes can also pair up. Among many true cells of several lines, a few look like that by chance.
        suspects = [long_row for long_row in long_rows if _joins_two_rows(long_row[0], separator)]
        if suspects and 2 * len(suspects) >= len(long_rows):
            raise self._refusal(suspects[0].start(), "has a quote that runs on over lines which look like rows")
        yield content[done:]

    def _refusal(self, position: int, fault: str) -> InputError:
        line = self.start - 1 + self.content.count(b"\n", 0, position)
        return InputError(
            f"{self.path}, line {line} {fault}. If the quote is part of the text, double it and put its cell in "
            "quotes. Or save the table as .jsonl or .xlsx."
        )


def _joins_two_rows(long_row: bytes, separator: bytes) -> bool:
    """Whether its first and last lines are built alike: with numbers in the same columns, or else as many cells."""
    first, *_, last = (line.rstrip(separator).split(separator) for line in long_row.split(b"\n"))
    above, below = ({k for k, cell in enumerate(cells) if _NUMBER.fullmatch(cell)} for cells in (first, last))
    if not above | below:
        return len(first) == len(last) > 1
    return above == below or (len(first) == len(last) and bool(above & below))  # some numbers may be optional


def _find_header(path: Path, lines: list[str], forms: Forms) -> tuple[list[str], str, int]:
    """The names, the separator and the line that give most of the required names."""
    if path.suffix.lower() == ".json" and "".join(lines).lstrip().startswith(("[", "{")):
        raise InputError(f"{path} is one JSON document. Save it as CSV, or as .jsonl with a record on each line.")
    options = []
    for start in range(len(lines)):
        for separator in ",;\t|":
            options.append((_first_row(lines[start:], separator), separator, start + 1))
            if fit(options[-1][0], forms) == 1:
                return options[-1]
    if any(fit(line.replace('"', "").split(), forms) == 1 for line in lines):
        raise InputError(f"{path} has spaces between its columns. Save it with commas or tabs, as R's write.csv does.")
    return max(options, key=lambda option: fit(option[0], forms))


def _first_row(lines: list[str], separator: str) -> list[str]:
    """A heading in quotes may have several lines."""
    try:
        return next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), [])
    except csv.Error:  # a stray quote, or a cell that is too long for a heading
        return [cell.strip(' "\n') for cell in lines[0].split(separator)]
