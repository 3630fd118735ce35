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
from phosflow.tasks.report.charts import CONFIG
from phosflow.tasks.report.datasets import dataset_listings
from phosflow.tasks.report.packing import Packer
from phosflow.tasks.report.references import cited_in
from phosflow.tasks.report.section import section_of
from phosflow.tasks.report.study import StoredStudy
from phosflow.tasks.report.tables import fitted, listings_of

LEADING_KINDS = ("differential", "kinase_activity", "dose_response", "targets", "enrichment", "logic", "target_test")
MOST_HEADLINES = 4
SCRIPTS = ("store", "tables", "figures", "plots", "lookup", "page")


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
        sections, of_runs = {}, {}
        for name, run in stored.runs.items():
            sections[name] = section_of(run, stored.study.report)
            of_runs[name] = listings_of(name, run, sections[name])
            sections[name].ranked.clear()
            run.release()
        appendix = Appendix(stored)
        listings = fitted(
            of_runs
            | {("part", "data"): [each for name in stored.study.datasets for each in dataset_listings(stored, name)]}
            | {("part", part): getattr(appendix, part)() for part in ("quality", "dropped", "provenance")}
        )
        packer = Packer(each.frame for group in listings.values() for each in group)
        own = "".join(_asset(f"scripts/{name}.js") for name in SCRIPTS)
        scripts = [library.result(), f'(() => {{\n"use strict";\n{own}}})();']
    # The first analysis of each kind goes before the second of any.
    kinds = [run.kind for run in stored.runs.values()]
    interest = {
        name: (kinds[:place].count(kind) > 0, (*LEADING_KINDS, kind).index(kind))
        for place, (name, kind) in enumerate(zip(stored.runs, kinds, strict=True))
    }
    of_data = [doubt for name, run in stored.runs.items() if run.kind == "explore" for doubt in sections[name].doubts]
    telling = sorted(
        (name for name, each in sections.items() if each.findings or each.doubts), key=interest.__getitem__
    )
    methods = " ".join(dict.fromkeys(sentence for section in sections.values() for sentence in section.methods))
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["script_data"] = _as_script_data
    return environment.from_string(_asset("page.html")).render(
        name=stored.study.name,
        is_simulated=stored.study.report.simulated,
        settings=stored.study.report.model_dump() | {"texts": packer.packed_texts(), "config": CONFIG},
        packer=packer,
        written=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        version=version("phosflow"),
        gaps=[stored.without_folders(gap) for gap in stored.gaps],
        sections=sections,
        runs=stored.runs,
        headlines=telling[:MOST_HEADLINES],
        others=telling[MOST_HEADLINES:],
        listings=listings,
        appendix=appendix,
        warnings=[*dict.fromkeys(of_data), *appendix.warnings()],
        methods=methods,
        references=cited_in(methods),
        policy=_policy(scripts),
        scripts=scripts,
        style=_asset("page.css"),
    )
