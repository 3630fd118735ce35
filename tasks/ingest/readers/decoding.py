"""The one place where a file's bytes become text."""

from codecs import BOM_UTF8

from charset_normalizer import CharsetMatch, from_bytes

from phosflow.schemas.errors import InputError

# What Excel, R and instruments write. Left to choose among all code pages, the library misreads short tables.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def _reading(content: bytes, encoding: str | None) -> CharsetMatch:
    """Use the study's `encoding`, or else detect it. Unicode goes first, as nearly any bytes are valid cp1252."""
    allowed = [encoding.removesuffix("-sig")] if encoding else ENCODINGS
    readings = from_bytes(content, cp_isolation=allowed, threshold=float("inf"), preemptive_behaviour=False)
    try:
        return min(readings, key=lambda each: each.encoding == "cp1252")
    except ValueError:
        raise InputError(
            f"The file is not {encoding or 'UTF-8, UTF-16 or Windows (cp1252)'} text.",
            "Save it as CSV UTF-8, or state its encoding in the study, as `encoding: shift_jis`.",
        ) from None


def decoded(content: bytes, encoding: str | None) -> str:
    return str(_reading(content, encoding)).removeprefix("\ufeff")


def as_utf8(content: bytes, encoding: str | None) -> bytes:
    """A large table is not copied if it is UTF-8 already."""
    reading = _reading(content, encoding)
    return (content if reading.encoding == "utf_8" else str(reading).encode()).removeprefix(BOM_UTF8)
