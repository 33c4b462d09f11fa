"""Draws the README's chart from the first table of docs/performance.md, so that the figures stand once."""

import re

WIDTH, LABEL, LONGEST, ROW = 720, 120, 480, 24
STYLE = (
    "text{font:14px system-ui,sans-serif;fill:#1f2328}.title{font-weight:600}"
    ".bar{fill:#afb8c1}.Streams{fill:#0969da}.page{fill:#fff}"
)


def speed_chart(page):
    table = re.search(r"(?:^\|.*\n)+", page, re.MULTILINE)[0]
    titles, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in table.splitlines())
    shapes, top = [], 8
    for column, title in enumerate(titles[1:], 1):
        if "key" not in title:
            continue
        rates = {row[0]: int(rate[0].replace(",", "")) for row in rows if (rate := re.match(r"\d[\d,]*", row[column]))}
        shapes.append(f'<text class="title" x="12" y="{top + 18}">{title}: events a second on one core</text>')
        for name, rate in rates.items():
            top, length = top + ROW, max(1, LONGEST * rate // max(rates.values()))
            kind = name if name == "Streams" else "bar"
            shapes += [
                f'<text x="12" y="{top + 18}">{name}</text>',
                f'<rect class="{kind}" x="{LABEL}" y="{top + 4}" width="{length}" height="18"/>',
                f'<text x="{LABEL + length + 8}" y="{top + 18}">{rate:,}</text>',
            ]
        top += ROW + 12
    frame = f'<style>{STYLE}</style><rect class="page" width="100%" height="100%" rx="6"/>'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{top}">', frame, *shapes, "</svg>\n"]
    )
