"""Drawing a table as inline SVG: stacked bars, and perhaps a line."""

import math
import textwrap
from typing import Any

from babel.numbers import format_compact_decimal
from django.template.loader import render_to_string
from django.utils.translation import get_language

from reports import display
from reports.shapes import Cell, Chart, Column, Row, Table

WIDTH, LEFT, TOP, BOTTOM = 1000, 70, 10, 200
MOST_LABELS = 13
LETTER_WIDTH = 7


def draw(chart: Chart, table: Table) -> str:
    """The rows must be in one currency. With nothing but zeros there is no chart."""
    rows, bars = list(table.rows), [table.column(key) for key in chart.bars]
    line = table.column(chart.line) if chart.line else None
    extremes = [sum(side(row[bar.key], 0) for bar in bars) for row in rows for side in (min, max)]
    extremes += [row[line.key] for row in rows] if line else []
    if not any(extremes):
        return ""
    unit = 100 if bars[0].cell is Cell.MONEY else 1
    ticks = _ticks(min(extremes), max(extremes), unit)
    slot, labels = (WIDTH - LEFT) / len(rows), table.column(chart.labels)
    width = min(slot * 0.62, 90)

    def y(value: int) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (value - ticks[0]) / (ticks[-1] - ticks[0]), 1)

    def hint(column: Column, row: Row) -> str:
        return f"{display.text(labels, row)} · {column.label}: {display.text(column, row)}"

    boxes: list[dict[str, Any]] = []
    dots, captions, every = [], [], math.ceil(len(rows) / MOST_LABELS)
    for index, row in enumerate(rows):
        middle, reach = round(LEFT + slot * (index + 0.5), 1), {True: 0, False: 0}
        for bar in bars:
            value = row[bar.key]
            start = reach[value > 0]
            reach[value > 0] += value
            top, bottom = sorted([y(start), y(start + value)])
            box = {"x": round(middle - width / 2, 1), "y": top, "height": round(bottom - top, 1)}
            boxes += [{**box, "key": bar.key, "hint": hint(bar, row)}] if value else []
        if line:
            dots.append({"x": middle, "y": y(row[line.key]), "hint": hint(line, row)})
        if index % every == 0:
            letters = int(slot * every / LETTER_WIDTH) + 1
            lines = textwrap.wrap(display.text(labels, row), letters, max_lines=2, placeholder="…")
            captions += [
                {"x": middle, "y": BOTTOM + 18 + 14 * n, "text": text} for n, text in enumerate(lines)
            ]
    grid = [
        {
            "y": y(tick),
            "text": format_compact_decimal(tick // unit, locale=get_language()[:2], fraction_digits=1),
            "zero": not tick,
        }
        for tick in ticks
    ]
    shapes = {"grid": grid, "boxes": boxes, "dots": dots, "captions": captions, "bar_width": round(width, 1)}
    return render_to_string(
        "reports/chart.html", {**shapes, "bars": bars, "line": line, "left": LEFT, "right": WIDTH}
    )


def _ticks(least: int, most: int, unit: int) -> range:
    """Round marks that take in zero and both extremes."""
    least, most = min(least, 0), max(most, 0)
    power = 10 ** (len(str(max((most - least) // 5, unit))) - 1)
    step = next(power * times for times in (1, 2, 5, 10) if power * times * 5 >= most - least - 4)
    return range(least // step * step, most + step, step)
