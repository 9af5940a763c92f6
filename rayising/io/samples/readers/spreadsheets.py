"""Excel and OpenDocument spreadsheets, through calamine."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from rayising.engine.storage import Location
from rayising.io.libraries import chosen_table, local_path, optional, parsing
from rayising.io.options import Options
from rayising.io.samples.cells import Cells, FrameCells, Table, as_batch, as_text, frame_rows
from rayising.io.samples.codings import AnyCoding
from rayising.io.text.layout import JUDGED_ROWS, find_layout
from rayising.io.text.records import Record


def read(file: Location, options: Options) -> Table:
    """A sheet is laid out like a text file, with titles and a header. Row numbers are the sheet's own."""
    calamine = optional("python_calamine", "excel")
    with local_path(file) as path, parsing("spreadsheet"), calamine.load_workbook(path) as book:
        names = [about.name for about in book.sheets_metadata if about.typ == calamine.SheetTypeEnum.WorkSheet]
        wanted = [name for name in names if name == options.table] or names
        loaded = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in wanted}
        sheets = {name: sheet for name, sheet in loaded.items() if sheet.height}
        sheet = sheets[chosen_table(list(sheets), options.table, "sheet")]
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    skipped = options.skip or 0
    filled = ((at, row) for at, row in enumerate(rows[skipped:]) if not _is_blank(row))
    end = max((at for at, _ in islice(filled, JUDGED_ROWS)), default=-1) + 1
    head = [Record(at, [as_text(cell).strip() for cell in row]) for at, row in enumerate(rows[skipped : skipped + end])]
    layout = find_layout(head, ",", AnyCoding(options), options, skipped)
    step = frame_rows(len(layout.header.names))

    def cells(start: int) -> Cells:
        stop = min(start + step, len(rows))
        kept = [at for at in range(start, stop) if layout.keeps_blank_rows or not _is_blank(rows[at])]
        columns = list(zip(*map(rows.__getitem__, kept), strict=True)) or [()] * len(rows[0])
        return FrameCells(as_batch(columns), np.array(kept, np.int64) + 1)

    batches: Iterator[Callable[[], Cells]]
    batches = (partial(cells, start) for start in range(skipped + layout.first_line, len(rows), step))
    return Table(layout.header, batches, layout.notes, is_text=True)


def _is_blank(row: list[Any]) -> bool:
    return row[-1] in (None, "") and row.count(None) + row.count("") == len(row)
