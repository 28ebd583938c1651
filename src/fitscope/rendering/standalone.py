"""One HTML file that holds its styles, its figures and Plotly, and asks no network."""

from collections.abc import Mapping
from importlib import resources
from typing import Any

from markupsafe import Markup

from fitscope.charts.theme import Figure
from fitscope.rendering.templates import fill

_SHEETS = ("base", "parts", "tables", "forms", "comparison", "findings", "lines", "run", "report")


def fill_standalone(template: str, figures: Mapping[str, Figure], /, **values: Any) -> str:
    """The template extends standalone.html."""
    folder = resources.files("fitscope.frontend") / "static" / "css"
    styles = "\n".join((folder / f"{name}.css").read_text(encoding="utf-8") for name in _SHEETS)
    plotly = resources.files("plotly") / "package_data" / "plotly.min.js"
    return fill(
        template,
        is_report=True,
        figures=figures,
        styles=Markup(styles),
        plotly=Markup(plotly.read_text(encoding="utf-8").replace("</script", "<\\/script")),
        **values,
    )
