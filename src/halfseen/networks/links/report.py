"""The report on missing links."""

from halfseen.networks.blocks.report import add_structure
from halfseen.networks.evaluation.report import add_recovery
from halfseen.networks.links.findings import Findings
from halfseen.networks.links.reasons import explain
from halfseen.report.page import Page

_ROWS = 20


def links_report(findings: Findings, name: str) -> str:
    graph, table, check = findings.model.graph_, findings.table, findings.check
    page, count = Page(f"Missing links in {name}", graph.describe()), table.height
    expected = float(table["probability"].sum())
    figures = [
        (f"{expected:,.{int(expected < 10)}f}", f"links expected among these {count:,} pairs")
    ]
    if check and count:
        ours, simple = check.table["average_precision"][:2]
        figures += [
            (
                f"{check.expected_precision(graph, count):.0%}",
                f"precision to expect in the top {count:,}, measured on hidden pairs",
            ),
            (
                f"{ours:.2g}",
                f"average precision on hidden pairs; resource allocation gets {simple:.2g}",
            ),
        ]
    page.headline(*figures)
    page.section("The likeliest links", findings.basis())
    best = table.sort("probability", descending=True, maintain_order=True).head(_ROWS)
    page.table(explain(best, findings.blocks).select("source", "target", "probability", "reason"))
    if count > _ROWS:
        page.text(f"The first {_ROWS} of {count:,}. With --reasons, the table explains them all.")
    if check:
        add_recovery(page, check, [findings.model_name, *check.table["model"][1:]])
    add_structure(page, findings.blocks)
    return page.html()
