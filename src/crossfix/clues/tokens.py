"""Split a caption into words, and take out its links, handles and coordinates."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.resources import files
from typing import NamedTuple

from crossfix.errors import PositionError
from crossfix.geo import Position
from crossfix.geo.parse import parse_pasted
from crossfix.osm.gazetteer import Gazetteer
from crossfix.osm.names import STREET_TYPES, WORD, standard_word

MAX_CHARACTERS = 3000  # of one text; the rest is not read

# Everyday English, whose words are seldom names even where a map holds them as names.
COMMON_WORDS = frozenset(
    files("crossfix.clues").joinpath("common_words.txt").read_text(encoding="utf-8").split()
)

_MAY_HAVE_EXTRAS = re.compile(r"[@\[&:°º+]|\.\w|\d{4}")  # a quick test before the slower patterns
_LINK = re.compile(r"(?:https?://|geo:|www\.)\S+|(?<![\w.-])[\w.-]+\.(?:com|org|net|gov|uk)\b\S*")
_HANDLE = re.compile(r"(?<![\w.])@[^\W\d]\w*|\[\w+\]")
_ESCAPED_AMPERSAND = re.compile(r"& ?amp ?;")
_CAMEL_CASE = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SENTENCE_END = re.compile(r"[.!?:;\n|•]")
_ANGLE = r"""\d{1,3} ?[°º] ?(?:\d{1,2}(?:\.\d+)? ?['′’] ?(?:\d{1,2}(?:\.\d+)? ?(?:["″”]|'') ?)?)"""
_DECIMAL = r"[-−+]?\d{1,3}\.\d{3,12} ?°? ?"
_COORDINATE_FORMS = (
    rf"(?:{_ANGLE}|{_DECIMAL})[NS][,;/]? *(?:{_ANGLE}|{_DECIMAL})[EW]\b",
    rf"(?i:lat(?:itude)?[:= ]*)?(?:[NS] ?)?{_DECIMAL}[,;/ ] *"
    rf"(?i:lo?ng?(?:itude)?[:= ]*)?(?:[EW] ?)?{_DECIMAL}",
    r"\d{1,2}[C-X] ?[A-Z]{2} ?\d{4,5} ?\d{4,5}\b",  # USNG
    r"[2-9CFGHJMPQRVWX]{8}\+[2-9CFGHJMPQRVWX]{2,3}\b",  # a plus code
)
_COORDINATES = re.compile(rf"(?<![\w.])(?:{'|'.join(_COORDINATE_FORMS)})")
_LONGEST_HASHTAG = 40


class Token(NamedTuple):
    """One word of a text."""

    text: str
    word: str  # its standard spelling
    is_common: bool
    start: int
    end: int
    gap: str  # the punctuation before it, without spaces
    starts_sentence: bool


class Pasted(NamedTuple):
    """Coordinates or a map link in a text."""

    text: str
    position: Position
    is_view_centre: bool


def without_extras(text: str) -> tuple[str, list[Pasted]]:
    """Blank out a text's links, handles and coordinates, and give the positions among them.

    Every word keeps its place in the text. No link is opened.
    """
    taken = []

    def blank(found: re.Match[str]) -> str:
        taken.append(found[0].rstrip(".,) "))
        return "|".ljust(len(found[0]))

    if _MAY_HAVE_EXTRAS.search(text):
        for pattern in _LINK, _HANDLE, _COORDINATES:
            text = pattern.sub(blank, text)
        text = _ESCAPED_AMPERSAND.sub(lambda found: "&".ljust(len(found[0])), text)
    positions = []
    for part in taken:
        if not part.startswith(("@", "[")):
            with suppress(PositionError):
                positions.append(Pasted(part, *parse_pasted(part)))
    return text, [pasted for pasted in positions if pasted.position.lat or pasted.position.lon]


def tokenize(text: str, gazetteer: Gazetteer) -> list[Token]:
    """Split a text into tokens. The map is needed to split a hashtag that has no capitals."""
    tokens: list[Token] = []
    previous_end = 0
    for start, end in _word_spans(text, gazetteer):
        written, gap = text[start:end], text[previous_end:start].replace(" ", "")
        if gap and gap[0] == "." and tokens and _is_abbreviation(tokens[-1]):
            gap = gap[1:]
        starts_sentence = not tokens or bool(gap and _SENTENCE_END.search(gap))
        tokens.append(Token(written, *_spelling(written), start, end, gap, starts_sentence))
        previous_end = end
    return tokens


@lru_cache(maxsize=50_000)
def _spelling(written: str) -> tuple[str, bool]:
    plain = written.lower().replace("'", "").replace("’", "")
    return standard_word(written), plain in COMMON_WORDS


def _is_abbreviation(token: Token) -> bool:
    is_short = len(token.text) <= 4 and not token.text.islower()
    return not token.is_common and (is_short or token.text.lower() in STREET_TYPES)


def _word_spans(text: str, gazetteer: Gazetteer) -> Iterable[tuple[int, int]]:
    words = WORD.finditer(text)
    return _split_hashtags(text, words, gazetteer) if "#" in text else map(re.Match.span, words)


def _split_hashtags(
    text: str, words: Iterable[re.Match[str]], gazetteer: Gazetteer
) -> Iterator[tuple[int, int]]:
    hashtag_end = -1
    for found in words:
        start, end = found.span()
        if start != hashtag_end and "#" not in text[max(0, start - 2) : start]:
            yield start, end
            continue
        hashtag_end = end
        for length in _hashtag_lengths(found[0], gazetteer):
            yield start, start + length
            start += length


def _hashtag_lengths(tag: str, gazetteer: Gazetteer) -> list[int]:
    """Give the lengths of the words in "MainStreet" or "mainstreet"."""
    if gazetteer.probe(standard_word(tag))[0] or len(tag) > _LONGEST_HASHTAG:
        return [len(tag)]
    parts = _CAMEL_CASE.findall(tag)
    if len(parts) > 1 and "".join(parts) == tag:
        return [len(part) for part in parts]
    return _split_name(tag, "", gazetteer) or [len(tag)]


def _split_name(letters: str, before: str, gazetteer: Gazetteer) -> list[int]:
    """Split letters into the rest of a name that starts with `before`, and at most one word."""
    for length in range(len(letters), 1 if before else 2, -1):
        key = f"{before}{standard_word(letters[:length])}"
        is_key, continues = gazetteer.probe(key)
        rest = letters[length:]
        if continues and rest and (lengths := _split_name(rest, f"{key} ", gazetteer)):
            return [length, *lengths]
        if is_key and not rest:
            return [length]
        if is_key and length + len(before) > 4 and len(rest) > 3 and rest.lower() in COMMON_WORDS:
            return [length, len(rest)]
    return []
