"""Put the sections, their data, the plotting library and the script into one page."""

import base64
import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import jinja2
import vl_convert

from phosflow.tasks.report.appendix import Appendix
from phosflow.tasks.report.references import cited_in
from phosflow.tasks.report.section import section_of
from phosflow.tasks.report.study import StoredStudy
from phosflow.tasks.report.tables import listings_of

TABLE_CELLS = 500_000
"""For the whole page: about 5 MB."""
LEADING_KINDS = ("targets", "kinase_activity", "logic", "target_test")


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _as_script_data(value: Any) -> str:
    """JSON in which no text can end its script element."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False, ensure_ascii=False).replace("<", "\\u003c")


def _policy(scripts: list[str]) -> str:
    """Only these scripts run, and nothing is fetched from anywhere."""
    digests = (base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts)
    allowed = " ".join(f"'sha256-{digest}'" for digest in digests)
    return f"default-src 'none'; script-src {allowed}; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"


def render_page(stored: StoredStudy) -> str:
    with ThreadPoolExecutor(1) as bundler:
        library = bundler.submit(vl_convert.javascript_bundle)  # type: ignore[call-arg,unused-ignore]
        sections = {name: section_of(run) for name, run in stored.runs.items()}
        cells = TABLE_CELLS // max(1, len(sections))
        listings = {name: listings_of(run, sections[name], cells) for name, run in stored.runs.items()}
        appendix = Appendix(stored)
        scripts = [library.result(), _asset("page.js")]
    methods = " ".join(dict.fromkeys(sentence for section in sections.values() for sentence in section.methods))
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["script_data"] = _as_script_data
    return environment.from_string(_asset("page.html")).render(
        name=stored.study.name,
        is_simulated=stored.study.name.lower().startswith("simulated"),
        written=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        version=version("phosflow"),
        gaps=[stored.without_folders(gap) for gap in stored.gaps],
        sections=sections,
        by_interest=sorted(
            sections, key=lambda name: (*LEADING_KINDS, stored.runs[name].kind).index(stored.runs[name].kind)
        ),
        listings=listings,
        appendix=appendix,
        methods=methods,
        references=cited_in(methods),
        policy=_policy(scripts),
        scripts=scripts,
        style=_asset("page.css"),
    )
