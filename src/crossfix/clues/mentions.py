"""Find the phrases of a text that are names on a map, and describe how each is written.

The description is a list of named features. Their fitted weights say how far a phrase is to be
believed: "Church" counts for little alone, and for much in "at 17th and Church St".
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from crossfix.clues import vocabulary as words
from crossfix.clues.tokens import Token
from crossfix.clues.weights import weigh
from crossfix.osm.features import NameType
from crossfix.osm.gazetteer import Entry, Gazetteer
from crossfix.osm.names import DIRECTIONS, ORDINALS, STREET_TYPES, Form

LINES = NameType.STREET, NameType.ROUTE, NameType.WATERWAY

_HOPELESS = -5.0  # log-odds below which a sense is dropped
_LONGEST_NAME = 8  # words
_NOTHING = Token("", "", False, 0, 0, "|", starts_sentence=True)
_PADDING = [_NOTHING] * 12


class Sense(NamedTuple):
    """One thing that a phrase may mean."""

    entry: Entry
    features: list[str]


@dataclass
class Mention:
    """A phrase that may name something on the map. It spans the tokens `first` to `last`."""

    first: int
    last: int
    senses: list[Sense]
    relation: str = "plain"  # how the spot lies to it: see `clues.Clue`
    bearing: complex = 0  # the direction from it to the spot, as east + north * 1j
    features: list[str] = field(default_factory=list)  # those that all its senses share

    @property
    def line(self) -> Entry | None:
        """The street, route or waterway that it may mean."""
        return next((entry for entry, _ in self.senses if entry.type in LINES), None)


class _Match(NamedTuple):
    last: int
    key: str
    respelling: str  # "", "misspelt" or "abbreviated"


class Text(list[Token]):
    """The tokens of one text, padded so that they can be indexed a little past either end."""

    def __init__(self, tokens: Sequence[Token]) -> None:
        super().__init__([*tokens, *_PADDING])
        self.tokens = tokens
        inner = [
            token.text
            for token in tokens
            if token.is_common and (token.text.islower() or not token.starts_sentence)
        ]
        lower = sum(word.islower() for word in inner)
        # Capitals mean nothing in a text that is all in lower case, upper case or title case.
        self.has_lower_case = lower >= 0.4 * len(inner)
        self.has_capitals = any(not token.text.islower() for token in tokens[1:])

    def is_proper(self, index: int) -> bool:
        """Tell whether a word has a capital that only a name would have."""
        token = self[index]
        is_capital = token.text[:1].isupper() and token.text != "I"
        return is_capital and self.has_lower_case and not token.starts_sentence

    def before(self, index: int) -> str:
        """Give the word before this one in its sentence, passing over an article."""
        index -= self[index - 1].word in words.ARTICLES and not self[index].starts_sentence
        return "" if self[index].starts_sentence else self[index - 1].word

    def after(self, index: int) -> str:
        """Give the next word, unless punctuation comes first."""
        return self[index + 1].word if self[index + 1].gap in ("", "-") else ""


def find_mentions(text: Text, gazetteer: Gazetteer) -> list[Mention]:
    """Find the longest name at each word, from left to right."""
    mentions, last = [], -1
    for first, token in enumerate(text.tokens):
        if first <= last or (token.is_common and not _may_start_name(text, first, gazetteer)):
            continue
        matches = list(_matches(text, first, first, "", "", gazetteer))
        matches.sort(key=lambda match: (-match.last, bool(match.respelling)))
        for end, alternatives in groupby(matches, lambda match: match.last):
            if senses := _best_senses(text, first, alternatives, gazetteer):
                mentions.append(Mention(first, last := end, senses))
                break
    return mentions


def _may_start_name(text: Text, index: int, gazetteer: Gazetteer) -> bool:
    """Rule out most everyday words quickly."""
    word = text[index].word
    is_key, continues = gazetteer.probe(word)
    if is_key or word in words.CATEGORIES or word in words.CATEGORY_STARTS:
        return True
    return continues and (
        not text[index + 1].text.islower()
        or not text[index + 1].is_common
        or any(gazetteer.probe(f"{word} {text[index + 1].word}"))
    )


def unknown_streets(text: Text, mentions: Sequence[Mention]) -> int:
    """Count the phrases such as "Tidwell Rd" or "FM 762" that are not on the map."""
    known = {
        index
        for mention in mentions
        if any(entry.form == Form.FULL for entry, _ in mention.senses)
        for index in range(mention.first, mention.last + 1)
    }
    return sum(
        (not token.is_common and token.text[0].isupper() and text.after(index) in words.ROAD_WORDS)
        or (token.word in words.ROUTE_PREFIXES and text.after(index).isdigit())
        for index, token in enumerate(text.tokens)
        if index not in known
    )


def _matches(
    text: Text, first: int, index: int, start: str, respelling: str, gazetteer: Gazetteer
) -> Iterator[_Match]:
    """Yield the keys that begin with `start` and go on with the token at `index`."""
    token = text[index]
    if start and not _joins(text, first, index):
        return
    spellings = [(token.word, respelling)]
    if not respelling and (not token.is_common or (start and text.is_proper(index))):
        spellings += _respellings(text, index, start, gazetteer)
    for word, how in spellings:
        key = start + word
        is_key, continues = gazetteer.probe(key)
        if is_key or key in words.CATEGORIES:
            yield _Match(index, key, how)
        if continues or key in words.CATEGORY_STARTS:
            yield from _matches(text, first, index + 1, f"{key} ", how, gazetteer)


def _joins(text: Text, first: int, index: int) -> bool:
    """Tell whether a token can belong to the same name as the one before it."""
    token = text[index]
    if index - first >= _LONGEST_NAME:
        return False
    if token.word in DIRECTIONS and text.after(index) in ("of", "side", "end", "corner"):
        return text.is_proper(index) and token.gap == ""  # not in "on Elm St north of the park"
    return token.gap in ("", "-", "'", "+") or (token.gap == "," and token.text in words.QUADRANTS)


def _respellings(text: Text, index: int, start: str, gazetteer: Gazetteer) -> list[tuple[str, str]]:
    """Give the names that an uncommon word may be short for, or a slip for."""
    token = text[index]
    word, has_type = token.word, text.after(index) in STREET_TYPES
    if not word.isalpha() or word in STREET_TYPES:
        return []
    if word in words.STATES and (has_type or (token.text.isupper() and text.has_lower_case)):
        return [(words.STATES[word], "abbreviated")]
    is_placed = text.before(index) in words.NAME_LEADS or text.after(index) in words.JOINERS
    if not (start or has_type or is_placed or text.is_proper(index)):
        return []
    found = []
    if 3 <= len(word) <= 5 and (has_type or text.is_proper(index) or _opens_junction(text, index)):
        found += [(other, "abbreviated") for other in gazetteer.completions(word)]
    if len(word) > 4 and (has_type or not any(gazetteer.probe(start + word))):
        found += [(other, "misspelt") for other in gazetteer.corrections(word)]
    if start and len(word) > 4:
        found += [(street_type, "misspelt") for street_type in words.misspelt_types(word)]
    return found


def _opens_junction(text: Text, index: int) -> bool:
    """Tell whether a word stands as "Lex" does in "Lex and 34th"."""
    return text[index].text.istitle() and text.after(index) in words.JOINERS


def _best_senses(
    text: Text, first: int, matches: Iterable[_Match], gazetteer: Gazetteer
) -> list[Sense]:
    """Give the senses of a phrase. A respelling counts unless the phrase is a name as it stands."""
    senses: list[Sense] = []
    for match in matches:
        if any(entry.form == Form.FULL or entry.type in LINES for entry, _ in senses):
            break
        senses += _senses(text, first, match, gazetteer)
    return senses


def _senses(text: Text, first: int, match: _Match, gazetteer: Gazetteer) -> list[Sense]:
    tokens = text.tokens[first : match.last + 1]
    if _is_no_name(text, first, match.last):
        return []
    is_plain = all(token.is_common or token.word.isdigit() for token in tokens)
    could_be_name = not is_plain or _stands_out(text, first, match.last)
    categories = words.CATEGORIES.get(match.key, ())
    entries = [
        entry
        for key in (match.key, *categories)
        for entry in gazetteer.entries(key)
        if entry.type == NameType.CATEGORY or (key == match.key and could_be_name)
        if entry.form != Form.INITIALS or (tokens[0].text.isupper() and not is_plain)
        if not (entry.type == NameType.CATEGORY and match.respelling)
    ]
    if not entries:
        return []
    written = _writing_features(text, first, match)
    has_street = any(entry.type == NameType.STREET and entry.form == Form.FULL for entry in entries)
    has_category = any(entry.type == NameType.CATEGORY for entry in entries)
    senses = []
    for entry in entries:
        if entry.type == NameType.CATEGORY:
            has_article = words.ARTICLES & {text[first - 1].word, text[first - 2].word}
            extra = ["category after an article"] if has_article else []
            senses.append(Sense(entry, ["category", *extra]))
            continue
        features = [f"{entry.type}:{entry.form.name.lower()}", *written]
        if entry.type in LINES:
            features += _street_features(text, first, match.last)
        elif has_street:
            features.append("also a street")
        if has_category and not (entry.type in LINES and tokens[0].text.istitle()):
            features.append("also a category")
        if weigh(features) > _HOPELESS:
            senses.append(Sense(entry, features))
    return senses


def _is_no_name(text: Text, first: int, last: int) -> bool:
    """Rule out "3 blocks", "second time", "U-turn", "N/S", and "north" for N Street."""
    token, following = text[last], text[last + 1]
    if token.word.isdigit():
        is_street = text.after(last) == "block" and token.text[-2:] in words.ORDINAL_ENDINGS
        return text.after(last) in words.UNITS and not is_street
    if first < last:
        return False
    if len(token.text) > 1:
        return token.word in words.TRAVEL
    across = following if following.gap == "/" else text[last - 1] if token.gap == "/" else token
    is_heading = token.word + across.word in ("ns", "sn", "ew", "we", "nb", "sb", "eb", "wb")
    is_prefix = following.start == token.end + 1 and following.gap == "-"
    return is_heading or text.after(last) in words.UNITS or (is_prefix and following.text.isalpha())


def _stands_out(text: Text, first: int, last: int) -> bool:
    """Tell whether everyday words or a number are written or placed as a name would be."""
    if last > first or text.is_proper(first) or text[first].text[-2:] in words.ORDINAL_ENDINGS:
        return text[first].word not in words.ARTICLES or text[first].text == "A"
    if text[first].word in words.NEVER_ALONE and text[first].text != "I":
        return False
    is_joined = text.before(first) in words.JOINERS or text.after(last) in words.JOINERS
    return (
        is_joined
        or text.before(first) in words.AT | words.LOOSE_JOINERS
        or "/" in (text[first].gap, text[last + 1].gap)
    )


def _writing_features(text: Text, first: int, match: _Match) -> list[str]:
    last, tokens = match.last, text.tokens[first : match.last + 1]
    single, head = first == last, tokens[0]
    is_proper = text.is_proper(first) or (not single and text.is_proper(last))
    is_common = all(token.is_common for token in tokens)
    is_ordinal = head.word.isdigit() and not head.text.isdigit()
    conditions = {
        match.respelling: bool(match.respelling),
        "several words": not single,
        "three words": last - first >= 2,
        "capital": is_proper,
        "no capital": text.has_capitals
        and all(t.text.islower() for t in tokens)
        and not is_ordinal,
        "common word": is_common and single,
        "common words": is_common and not single,
        "letter": single and len(head.text) == 1 and head.text.isalpha(),
        "number": single and head.text.isdigit(),
        "ordinal": is_ordinal and head.text.lower() not in ORDINALS,
        "after a preposition": text.before(first) in words.NAME_LEADS,
        "after an article": text[first - 1].word in words.ARTICLES,
        "follows a name": not head.gap and text.is_proper(first - 1),
        "precedes a name": text.after(last) not in STREET_TYPES | DIRECTIONS
        and not text[last + 1].gap
        and text.is_proper(last + 1),
    }
    return [name for name, holds in conditions.items() if holds]


def _street_features(text: Text, first: int, last: int) -> list[str]:
    conditions = {
        "with its type": last > first
        and any(text[index].word in STREET_TYPES for index in range(first + 1, last + 1)),
        "beside a joiner": first == last
        and bool(words.JOINERS & {text.before(first), text.after(last)})
        and not text[first].text.islower(),
        "with another type": text.after(last) in words.ROAD_WORDS,
        "with another direction": text[last + 1].text in words.QUADRANTS,
    }
    return [name for name, holds in conditions.items() if holds]
