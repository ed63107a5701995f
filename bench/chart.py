"""`python -m bench.chart` draws the README's chart from bench/results.json."""

import json

from bench.rig import ROOT

GROUPS = {
    "The whole fast loop's fold, on one worker": {
        "product": "contextloop",
        "release": "contextloop 0.1.0",
        "quix": "Quix Streams",
        "faust": "Stock Faust (at-least-once)",
    },
    "A small fold": {"engine": "contextloop's engine", "kafka_streams": "Kafka Streams (Java)"},
}
_LEFT, _BARS, _ROW = 210, 360, 28


def draw(results):
    shapes, y = [], 8
    for title, systems in GROUPS.items():
        y += _ROW
        shapes.append(f'<text x="16" y="{y}" font-weight="600">{title}: events a second, catching up</text>')
        rates = {name: results[f"{system}_catch_up_events_per_second"] for system, name in systems.items()}
        for name, rate in rates.items():
            y += _ROW
            width = _BARS * rate / max(rates.values())
            colour = "#2563eb" if name.startswith("contextloop") else "#9ca3af"
            shapes += [
                f'<text x="{_LEFT - 10}" y="{y}" text-anchor="end">{name}</text>',
                f'<rect x="{_LEFT}" y="{y - 14}" width="{width:.0f}" height="18" rx="2" fill="{colour}"/>',
                f'<text x="{_LEFT + width + 8:.0f}" y="{y}">{round(rate, -2):,.0f}</text>',
            ]
        y += _ROW // 2
    frame = f'viewBox="0 0 660 {y + 8}" width="660" font-family="sans-serif" font-size="14" fill="#111827"'
    background = '<rect width="100%" height="100%" rx="6" fill="#ffffff"/>'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', background, *shapes, "</svg>\n"])


if __name__ == "__main__":
    figures = json.loads((ROOT / "bench" / "results.json").read_text())
    (ROOT / "docs" / "images" / "throughput.svg").write_text(draw(figures))
