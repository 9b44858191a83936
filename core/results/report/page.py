"""Assembles the HTML page from its template, styles, scripts and content."""

import importlib.util
from importlib import resources
from pathlib import Path

from .content import MOST_LISTED
from .encoding import Json, to_json

_SCRIPTS = "page.js", "charts.js", "curves.js", "slices.js", "runs.js"
_BOKEH_BUNDLES = "bokeh.min.js", "bokeh-api.min.js"


def render_page(content: Json | None, runs: Json | None = None, validation: Json | None = None) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["count"] = "{:,}".format
    slices = content["slices"] if content and content["slices"]["names"] else None
    has_charts = bool(slices or runs)
    return environment.get_template("report.html").render(
        evaluation=content,
        slices=slices,
        runs=runs,
        validation=validation,
        status=_status(content, validation),
        most_listed=MOST_LISTED,
        styles=_asset("report.css"),
        data=to_json({"slices": slices, "runs": runs, "failures": content and content["verdict"]["listed"]["failed"]}),
        scripts=[*_bokeh_scripts(), *map(_asset, _SCRIPTS)] if has_charts else [],
    )


def _status(content: Json | None, validation: Json | None) -> str:
    if validation and not validation["blessed"]:
        return "refused"
    return str(content["verdict"]["status"]) if content else "validated"


def _asset(name: str) -> str:
    return resources.files(f"{__package__}.assets").joinpath(name).read_text(encoding="utf-8")


def _bokeh_scripts() -> list[str]:
    """BokehJS, from the bokeh package. Its Python half is slow to import, and is not needed."""
    spec = importlib.util.find_spec("bokeh")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("the report's charts need the bokeh package: pip install bokeh", name="bokeh")
    folder = Path(spec.origin).parent / "server" / "static" / "js"
    return [(folder / name).read_text(encoding="utf-8") for name in _BOKEH_BUNDLES]
