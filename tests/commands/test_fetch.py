import hashlib
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest

from phosflow.schemas.errors import DownloadError
from phosflow.tasks.commands.fetch import fetch_biomodel, fetch_omnipath
from phosflow.tasks.core import download
from support.manual import documented, typed
from support.small_study import MEASUREMENTS
from support.vendor_files import PRIORS

TABLE = PRIORS["omnipath"].encode()
SBML = b"""<?xml version="1.0" encoding="UTF-8"?>
<sbml xmlns="http://www.sbml.org/sbml/level2/version4" level="2" version="4"><model id="m">
<listOfCompartments><compartment id="c" size="1"/></listOfCompartments>
<listOfSpecies><species id="A" compartment="c" initialAmount="1"/></listOfSpecies>
<listOfReactions><reaction id="r" reversible="false"><listOfReactants><speciesReference species="A"/></listOfReactants>
<kineticLaw><math xmlns="http://www.w3.org/1998/Math/MathML"><ci>A</ci></math></kineticLaw></reaction></listOfReactions>
</model></sbml>"""


class Handler(BaseHTTPRequestHandler):
    """Gives the server's `replies` in turn, and the last from then on."""

    def do_GET(self):
        self.server.asked.append(self.path)
        status, body, *headers = self.server.replies[min(len(self.server.asked), len(self.server.replies)) - 1]
        if status is None:
            time.sleep(0.5)
            return
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | dict(headers)).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(download, "PAUSES", (0, 0, 0))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.asked, served.url = [], f"http://127.0.0.1:{served.server_port}"
        threading.Thread(target=served.serve_forever, args=(0.01,)).start()
        yield served
        served.shutdown()


def test_omnipath_is_asked_as_documented_and_its_table_is_a_prior(lab, server):
    server.replies = [(503, b""), (200, TABLE)]
    done = lab.command("fetch", "omnipath", "--license", "academic", "--server", server.url)
    assert (done.returncode, done.stdout) == (0, "omnipath_human.tsv\n")
    asked = urlsplit(server.asked[-1])
    assert asked.path == "/enzsub"
    assert (
        parse_qs(asked.query).items()
        >= {"organisms": ["9606"], "license": ["academic"], "genesymbols": ["yes"]}.items()
    )
    lab.run({"name": "s", "priors": {"p": "omnipath_human.tsv"}})
    assert lab.sql("SELECT site, organism FROM latest.prior_edges").rows() == [("AKT1_S473", "human")]


def test_the_manuals_downloads(lab, server, monkeypatch):
    monkeypatch.chdir(lab.folder)
    server.replies = [(200, TABLE.replace(b"9606", b"10090")), (200, b'{"main": [{"name": "m.xml"}]}'), (200, SBML)]
    typed([*documented("docs/formats.md", "phosflow fetch omnipath"), "--server", server.url])
    typed([*documented("docs/formats.md", "phosflow fetch biomodels"), "--server", server.url])
    assert sorted(path.name for path in lab.folder.iterdir()) == ["BIOMD0000000019.xml", "omnipath_mouse.tsv"]


@pytest.mark.parametrize(
    ("reply", "message", "n_requests"),
    [
        ((200, b"Something is not entirely good:\n\n ==> Unknown argument: `x`"), "Unknown argument: `x`", 1),
        ((404, b"No such path: enzsub"), "404", 1),
        ((500, b""), "500", 4),
        ((200, TABLE, ("Content-Length", 10**6)), "could not be fetched", 4),
        ((200, b"<html>Down for maintenance</html>"), "no usable prior", 1),
        ((200, TABLE.partition(b"\n")[0]), "no rows", 1),
        ((302, b"", ("Location", "/again")), "redirects", 21),
        ((302, b"", ("Location", "http://localhost:{port}/plain")), "not an https address", 1),
        ((None, b""), "timed out", 4),
    ],
)
def test_a_failed_download_replaces_nothing(lab, server, monkeypatch, reply, message, n_requests):
    monkeypatch.setattr(download, "TIMEOUT", httpx.Timeout(0.2 if reply[0] is None else 30))
    server.replies = [(*reply[:2], *((name, str(value).format(port=server.server_port)) for name, value in reply[2:]))]
    earlier = lab.write("prior.tsv", "earlier")
    with pytest.raises(DownloadError, match=message):
        fetch_omnipath("human", "academic", earlier, server.url)
    assert [(path.name, path.read_text()) for path in lab.folder.iterdir()] == [("prior.tsv", "earlier")]
    assert len(server.asked) == n_requests


def test_a_biomodel(lab, server):
    listed = (200, b'{"additional": [{"name": "other.xml"}], "main": [{"name": "Smith 2020.xml"}]}')
    server.replies = [listed, (200, SBML), listed, (200, b"<html>Not found</html>")]
    path = fetch_biomodel("BIOMD0000000019", lab.folder / "m.xml", server.url)
    assert server.asked == [
        "/model/files/BIOMD0000000019?format=json",
        "/model/download/BIOMD0000000019?filename=Smith%202020.xml",
    ]
    for model, message in (
        ("BIOMD0000000020", "no usable ode_model"),
        ("BIOMD0000000021", "no main file"),
        ("../x", "no BioModels id"),
    ):
        with pytest.raises(DownloadError, match=message):
            fetch_biomodel(model, path, server.url)
    assert path.read_bytes() == SBML


def test_a_study_fetches_an_input_once_and_only_if_its_checksum_is_right(lab, server):
    server.replies = [(200, b"other data"), (200, MEASUREMENTS.encode())]
    entry = {
        "path": "data/m.csv",
        "url": server.url,
        "sha256": hashlib.sha256(MEASUREMENTS.encode()).hexdigest(),
        "scale": "log2",
    }
    study = {"name": "s", "datasets": {"d": {"measurements": entry}}}
    assert "not the study's" in lab.fail(study)
    assert [lab.run(study)["d"].status for _ in range(2)] == ["ingested", "unchanged"]
    assert len(server.asked) == 2
