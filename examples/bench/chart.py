"""The results as an SVG: a small bar chart for each time that librdd and a peer both have."""

from html import escape

from table import quantity

COLOURS = {"librdd": "#1a9e6e", "Baseline": "#9aa5b4", "DuckDB": "#e6b800", "Spark": "#e0702b",
           "Spark DataFrame": "#e0702b"}
COLUMNS, PANEL_WIDTH, LABEL_WIDTH, BAR_WIDTH, ROW, MARGIN = 3, 320, 112, 130, 18, 16


def panel(measure, values, left, top):
    yield f'<text x="{left}" y="{top + 12}" font-weight="bold">{escape(measure)}</text>'
    for row, (system, value) in enumerate(values.items(), 1):
        y = top + row * ROW
        width = max(1, BAR_WIDTH * value / max(values.values()))
        yield (f'<text x="{left}" y="{y + 12}">{system}</text>'
               f'<rect x="{left + LABEL_WIDTH}" y="{y + 1}" width="{width:.1f}" height="{ROW - 4}" '
               f'fill="{COLOURS[system]}"/>'
               f'<text x="{left + LABEL_WIDTH + width + 5:.1f}" y="{y + 12}">'
               f'{quantity(value, "s")}</text>')


def comparisons(results):
    for section in results["sections"].values():
        for measure, figure in section["figures"].items():
            values = {name: figure["values"][name] for name in COLOURS if name in figure["values"]}
            if figure["unit"] == "s" and len(values) > 1:
                yield measure, values


def render(results):
    panels = list(comparisons(results))
    caption = f"Time on {results['machine']}, at scale {results['scale']:g}. Shorter is better."
    shapes = [f'<text x="{MARGIN}" y="{MARGIN + 8}" fill="#5d6877">{escape(caption)}</text>']
    top = MARGIN + ROW + 6
    for first in range(0, len(panels), COLUMNS):
        row = panels[first:first + COLUMNS]
        for column, (measure, values) in enumerate(row):
            shapes += panel(measure, values, MARGIN + column * PANEL_WIDTH, top)
        top += (max(len(values) for _, values in row) + 2) * ROW
    width = 2 * MARGIN + COLUMNS * PANEL_WIDTH
    return (f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{top}" '
            f'viewBox="0 0 {width} {top}" font-family="Helvetica,Arial,sans-serif" font-size="12" '
            'fill="#1c2430">\n<rect width="100%" height="100%" fill="#fff"/>\n'
            + "\n".join(shapes) + "\n</svg>\n")
