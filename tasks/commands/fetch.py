"""Priors and models from their public sources. None is bundled, since most may not be redistributed."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote, urlencode

from phosflow.schemas.errors import DownloadError, InputError, suggest
from phosflow.schemas.organisms import TAXA, organism_name
from phosflow.schemas.study import InputFile, PriorFile
from phosflow.tasks.core.download import download
from phosflow.tasks.ingest.readers import read_file
from phosflow.tasks.ingest.readers.decoding import decoded

OMNIPATH = "https://omnipathdb.org"
BIOMODELS = "https://www.biomodels.org"
# OmniPath reports a bad argument in the body of a normal reply.
OMNIPATH_REFUSAL = b"Something is not entirely good:"


def _readable_as(role: str, file: InputFile) -> Callable[[bytes], None]:
    def check(content: bytes) -> None:
        if content.startswith(OMNIPATH_REFUSAL):
            reasons = " ".join(decoded(content[len(OMNIPATH_REFUSAL) : 2000], None).split())
            raise DownloadError(f"OmniPath refused the request: {reasons}")
        try:
            read_file(content, role, file)
        except InputError as error:
            raise DownloadError(f"The reply is not a usable {role}, so nothing was replaced: {error.problem}") from None

    return check


def fetch_omnipath(organism: str, licence: str, output: Path | None, server: str | None) -> Path:
    """The enzyme-substrate table, with the sources that `licence` allows."""
    if (name := organism_name(organism)) not in TAXA:
        raise DownloadError(f"OmniPath has no organism {organism!r}. {suggest(name, TAXA)}")
    query = {
        "genesymbols": "yes",
        "organisms": TAXA[name],
        "fields": "sources,references,ncbi_tax_id",
        "license": licence,
    }
    path = output or Path(f"omnipath_{name}.tsv")
    url = f"{(server or OMNIPATH).rstrip('/')}/enzsub?{urlencode(query, safe=',')}"
    download(url, path, check=_readable_as("prior", PriorFile(path=str(path), organism=name)))
    return path


def _main_file(server: str, model: str) -> str:
    """Ask for the name of the model's file, which its submitter chose."""
    with TemporaryDirectory() as folder:
        listing = Path(folder, "files.json")
        download(f"{server}/model/files/{model}?format=json", listing)
        try:
            names = [str(each["name"]) for each in json.loads(listing.read_bytes())["main"]]
            return next((name for name in names if name.lower().endswith((".xml", ".sbml"))), names[0])
        except (ValueError, LookupError, TypeError):
            raise DownloadError(f"BioModels lists no main file for {model}. Nothing was replaced.") from None


def fetch_biomodel(model: str, output: Path | None, server: str | None) -> Path:
    if not re.fullmatch(r"(BIOMD|MODEL)[0-9]{10}", model):
        raise DownloadError(f"{model!r} is not a BioModels id. They look like BIOMD0000000019.")
    path = output or Path(f"{model}.xml")
    server = (server or BIOMODELS).rstrip("/")
    url = f"{server}/model/download/{model}?filename={quote(_main_file(server, model), safe='')}"
    download(url, path, check=_readable_as("ode_model", InputFile(path=str(path))))
    return path
