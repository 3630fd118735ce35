"""From the text of a model file to a checked SBML Level 3 document, without reaching any other file or host."""

import re
import subprocess
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any
from xml.parsers import expat

import libsbml

from phosflow.models.core.errors import ModelError

MAX_CHARACTERS = 20_000_000
MAX_ELEMENTS = {"species": 5_000, "reaction": 20_000, "parameter": 50_000, "functionDefinition": 2_000}
MAX_DEPTH = 100
MAX_TERMS = 2_000_000
ANTIMONY_SECONDS = 10
UNSUPPORTED = {
    "algebraicRule": "an algebraic rule. Solve it for one variable, and write it as an assignment rule",
    "externalModelDefinition": "an external model definition. Flatten the model into one file",
    "submodel": "a submodel of the comp package. Flatten the model into one file",
}

# Antimony's parser keeps global state, and can crash or run for ever on a small file, so it gets its own process.
TRANSLATE = """
import sys, antimony
if antimony.loadAntimonyString(sys.stdin.buffer.read().decode()) < 0:
    sys.stdout.buffer.write(antimony.getLastError().encode(errors="replace"))
    sys.exit(3)
sys.stdout.buffer.write(antimony.getSBMLString(antimony.getMainModuleName()).encode())
"""
IMPORT_STAND_IN = "qxqmportqxq"


def read_document(text: str) -> Any:
    """SBML of any level, or Antimony, as Level 3 Version 2 with every local parameter made global."""
    if len(text) > MAX_CHARACTERS:
        raise ModelError(f"The model is past the limit of {MAX_CHARACTERS:,} characters. Simulate a part of it.")
    if "\0" in text:
        raise ModelError("The model is not text. Give an SBML or Antimony file, unpacked, and state its encoding.")
    text = text.lstrip("\ufeff \t\r\n")
    sbml = re.sub(r"^<\?xml[^>]*\?>", "", text if text.startswith("<") else _from_antimony(text))
    _screen_xml(sbml)
    document = libsbml.readSBMLFromString('<?xml version="1.0" encoding="UTF-8"?>' + sbml)
    _refuse_errors(document)
    if document.getModel() is None:
        raise ModelError("The file holds no model. Check that it is the right file.")
    _screen_mathematics(document.getModel())
    for category in ("UNITS_CONSISTENCY", "MODELING_PRACTICE", "SBO_CONSISTENCY", "OVERDETERMINED_MODEL"):
        document.setConsistencyChecks(getattr(libsbml, f"LIBSBML_CAT_{category}"), False)
    document.checkConsistency()
    _refuse_errors(document)
    promotion = libsbml.ConversionProperties()
    promotion.addOption("promoteLocalParameters", True)
    if document.convert(promotion) != libsbml.LIBSBML_OPERATION_SUCCESS or not document.setLevelAndVersion(3, 2, False):
        raise ModelError("The model cannot be converted to SBML Level 3 Version 2. Export it at that level.")
    return document


def _from_antimony(text: str) -> str:
    if re.search(r'^\s*import\s*"', text, re.MULTILINE):
        raise ModelError("The model imports another file, which is not allowed. Paste that file's text into it.")
    # The parser never sees the keyword, however it is placed; names that contain it get it back.
    hidden = text.replace("import", IMPORT_STAND_IN).encode() + b"\n"
    command = [sys.executable, "-P", "-c", TRANSLATE]
    try:
        done = subprocess.run(command, input=hidden, capture_output=True, timeout=ANTIMONY_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise ModelError(f"Antimony did not read the model in {ANTIMONY_SECONDS} s. Give it as flat SBML.") from None
    answer = done.stdout.decode(errors="replace").replace(IMPORT_STAND_IN, "import")
    if done.returncode == 3:
        raise ModelError(f"The file is neither SBML nor valid Antimony: {' '.join(answer.split()):.400}")
    if done.returncode or not answer:
        raise ModelError("Antimony could not translate the model. Simplify its longest formulas, or give it as SBML.")
    return answer


def _screen_xml(sbml: str) -> None:
    """Refuse what libSBML should never be shown: entities, deep nesting, huge lists, other files."""
    depth, counts = 0, dict.fromkeys(MAX_ELEMENTS, 0)

    def refuse_doctype(*_: Any) -> None:
        raise ModelError("The file has a DOCTYPE, which can declare entities and name other files. Remove it.")

    def enter(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        name = tag.rpartition(":")[2]
        if depth > MAX_DEPTH:
            raise ModelError(f"The file is nested over {MAX_DEPTH} levels deep. Split its formulas into rules.")
        if depth == 1 and name != "sbml":
            raise ModelError(f"The file is XML, but its root is <{name:.40}>, not <sbml>. Export the model as SBML.")
        if name in UNSUPPORTED:
            raise ModelError(f"The model has {UNSUPPORTED[name]}.")
        if name == "csymbol" and attributes.get("definitionURL", "").strip().endswith("/delay"):
            raise ModelError("The model uses the delay function, which is not supported. Use a chain of steps.")
        if name == "reaction" and attributes.get("fast", "").strip() in ("true", "1"):
            raise ModelError(f"The reaction {attributes.get('id')!r} is marked fast. Give it large rate constants.")
        if name in counts:
            counts[name] += 1
            if counts[name] > MAX_ELEMENTS[name]:
                raise ModelError(f"The model is past the limit of {MAX_ELEMENTS[name]:,} <{name}> elements.")
        for key, value in attributes.items() if depth == 1 else ():
            package, _, suffix = key.partition(":")
            if suffix == "required" and value.strip() in ("true", "1") and package != "comp":
                raise ModelError(f"The model needs the SBML package {package!r}. Export it as core SBML.")

    def leave(_: str) -> None:
        nonlocal depth
        depth -= 1

    parser = expat.ParserCreate()
    parser.StartDoctypeDeclHandler, parser.StartElementHandler, parser.EndElementHandler = refuse_doctype, enter, leave
    try:
        parser.Parse(sbml, True)
    except expat.ExpatError as error:
        raise ModelError(f"The file is not well-formed XML: {error}. Export the model again.") from None


def _refuse_errors(document: Any) -> None:
    for error in map(document.getError, range(document.getNumErrors())):
        if error.getSeverity() >= libsbml.LIBSBML_SEV_ERROR:
            detail = error.getMessage().strip().splitlines()[-1].strip()
            raise ModelError(f"The SBML is not valid, at line {error.getLine()}: {error.getShortMessage()}. {detail}")


def terms_of(formula: Any) -> Iterator[Any]:
    """Every node of a formula, which may be absent."""
    waiting = [] if formula is None else [formula]
    for term in waiting:
        waiting.extend(map(term.getChild, range(term.getNumChildren())))
        yield term


def names_in(formula: Any) -> list[str]:
    """The symbols and functions that a formula names, with repeats."""
    return [term.getName() for term in terms_of(formula) if term.getType() in (libsbml.AST_NAME, libsbml.AST_FUNCTION)]


def _screen_mathematics(model: Any) -> None:
    """Refuse formulas that would be enormous once the solvers write out their rules and functions in full."""
    uses: dict[str, list[str]] = {}
    for function in model.getListOfFunctionDefinitions():
        calls = (term for term in terms_of(function.getMath()) if term.getType() == libsbml.AST_FUNCTION)
        uses[function.getId()] = [call.getName() for call in calls]
    for rule in model.getListOfRules():
        uses[rule.getVariable() + "'" * rule.isRate()] = names_in(rule.getMath())
    for assignment in model.getListOfInitialAssignments():
        uses[assignment.getSymbol()] = names_in(assignment.getMath())
    for reaction in model.getListOfReactions():
        if (law := reaction.getKineticLaw()) is not None:
            local = {law.getParameter(index).getId() for index in range(law.getNumParameters())}
            uses[reaction.getId()] = [name for name in names_in(law.getMath()) if name not in local]
    sizes: dict[str, int] = {}
    depths: dict[str, int] = {}
    try:
        for name in TopologicalSorter(uses).static_order():
            sizes[name] = 1 + sum(sizes[used] for used in uses.get(name, ()))
            depths[name] = 1 + max((depths[used] for used in uses.get(name, ())), default=0)
            if sizes[name] > MAX_TERMS or depths[name] > MAX_DEPTH:
                raise ModelError(
                    f"Written out, {name!r} has over {MAX_TERMS:,} terms or {MAX_DEPTH} levels. Simplify it."
                )
    except CycleError as cycle:
        raise ModelError(
            f"These definitions depend on each other in a circle: {' -> '.join(cycle.args[1]):.200}. Change one "
            "of them."
        ) from None
