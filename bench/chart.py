#!/usr/bin/env python3
"""Draws the ratios in the results of run.py as a small SVG bar chart."""

import argparse
import json
import math
from html import escape
from pathlib import Path

from harness import Report

LABELS, BARS, NOTES, ROW, TOP = 290, 330, 190, 22, 46
STYLE = ("text{font:12px sans-serif;fill:#24292f}.note{fill:#57606a}line{stroke:#d0d7de}"
         ".work{fill:#0969da}.whole{fill:#9cc7f5}")


def text(x: float, y: float, words: str, anchor: str = "start", kind: str = "plain") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" class="{kind}">{escape(words)}</text>'


def bar(x: float, y: float, width: float, height: float, kind: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.0f}" width="{width:.1f}" height="{height}" class="{kind}"/>'


def draw(cases: list[Report]) -> str:
    """The scale is logarithmic and bars start at 1x, so a case that a peer wins points left."""
    ratios = [case[figure]["ratio"] for case in cases for figure in ("work", "whole")]
    low, high = min(0, math.floor(math.log2(min(ratios)))), max(1, math.ceil(math.log2(max(ratios))))
    width, bottom = LABELS + BARS + NOTES, TOP + ROW * len(cases)

    def place(ratio: float) -> float:
        return LABELS + BARS * (math.log2(ratio) - low) / (high - low)

    machine = f"{cases[0]['processor']}, {cases[0]['cores']} cores"
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 24}">',
             f'<style>{STYLE}</style><rect width="100%" height="100%" fill="#fff"/>',
             text(10, 18, f"Speed against the fastest peer ({machine})"),
             bar(LABELS, 27, 10, 10, "work"), text(LABELS + 15, 36, "work alone"),
             bar(LABELS + 100, 27, 10, 10, "whole"), text(LABELS + 115, 36, "whole command")]
    for power in range(low, high + 1):
        x = place(2.0**power)
        parts += [f'<line x1="{x:.1f}" x2="{x:.1f}" y1="{TOP}" y2="{bottom}"/>',
                  text(x, bottom + 15, f"{2.0**power:g}x", "middle", "note")]
    for index, case in enumerate(cases):
        y = TOP + ROW * index
        for figure, top, height in (("work", 2, 11), ("whole", 13, 5)):
            left, right = sorted((place(1), place(case[figure]["ratio"])))
            parts.append(bar(left, y + top, right - left, height, figure))
        note = f"{case['work']['ratio']:.1f}x {case['work']['peer']}"
        parts += [text(LABELS - 8, y + 14, case["name"], "end"),
                  text(LABELS + BARS + 8, y + 14, note, kind="note")]
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("chart", type=Path)
    parser.add_argument("--prefix", default="W", help="draw the cases whose name starts so (default: W)")
    options = parser.parse_args()
    cases = [case for case in json.loads(options.results.read_text())["cases"]
             if case["name"].startswith(options.prefix) and case["work"]]
    if not cases:
        parser.error(f"{options.results} has no ratio for a case that starts with '{options.prefix}'")
    options.chart.write_text(draw(sorted(cases, key=lambda case: str(case["workload"]))))


if __name__ == "__main__":
    main()
