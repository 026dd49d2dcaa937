"""The short names that people read."""

import hashlib
import re

from kernelwatch.ingest.identity.cxx import ANONYMOUS, CALL, Path, Term
from kernelwatch.ingest.identity.launchers import functors, is_kokkos_backend

WIDTH = 76
_LITERAL_SUFFIX = re.compile(r"(?<=\d)u?l{0,2}$")


def cxx_label(kernel: Path) -> str:
    functor, *tags = functors(kernel) or [kernel]
    suffix = "".join(f" [{_path(tag, qualified=False)}]" for tag in tags)
    label = _path(functor, qualified=True) + suffix
    return label if len(label) <= WIDTH else fit(_path(functor, qualified=False) + suffix)


def parameter_list(kernel: Path) -> str:
    parameters = kernel[-1].parameters
    return "" if parameters is None else f"({_terms(parameters)})"


def fit(label: str) -> str:
    """One printable line. A label that is cut ends in a digest of the whole, so that it stays distinct."""
    label = " ".join("".join(char if char.isprintable() else " " for char in label).split()) or "unnamed"
    return label if len(label) <= WIDTH else f"{label[: WIDTH - 7]}…~{digest(label)[:5]}"


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=10).hexdigest()


def _path(path: Path, *, qualified: bool) -> str:
    """A lambda is shown as the function that holds it, and its number unless it is the first."""
    named = [part for part in path if part.name not in (ANONYMOUS, CALL) and part.number is None]
    if not qualified:
        # A functor's call operator or nested type says little without its class.
        owned = len(named) > 1 and named[-2].arguments is not None
        named = named[-2:] if owned else named[-1:]
    parts = []
    for segment in named:
        arguments = [term for term in segment.arguments or () if not is_kokkos_backend(term)]
        name = _LITERAL_SUFFIX.sub("", segment.name) if segment.name[:1].isdigit() else segment.name
        parts.append(f"{name}<{_terms(arguments)}>" if arguments else name)
    numbers = [part.number for part in path if part.number is not None]
    while numbers and numbers[0] == 1:
        del numbers[0]
    while numbers and numbers[-1] == 1:
        del numbers[-1]
    text = "::".join(parts) if named else "lambda"
    return f"{text} #{'.'.join(map(str, numbers))}" if numbers else text


def _terms(terms: list[Term]) -> str:
    return ", ".join(map(_term, terms))


def _term(term: Term) -> str:
    words = (item if isinstance(item, str) else _path(item, qualified=False) for item in term)
    return re.sub(r" (?=[*&])|(?<=^[-&]) ", "", " ".join(filter(None, words)))
