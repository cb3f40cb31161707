"""Find the earlier photo that a picture repeats."""

from array import array
from collections.abc import Hashable
from threading import Lock
from typing import Generic, TypeVar

import faiss
import numpy as np

from crossfix.triage.fingerprint import MOST_LANDMARKS, Fingerprint
from crossfix.triage.overlay import same_picture

Key = TypeVar("Key", bound=Hashable)

_NEAR = 11  # two codes are looked up as twins when fewer bits than this differ
_FEWEST_TWINS = 3
_SHORTLIST = 10


class Reposts(Generic[Key]):
    """Photos in the order in which they were added. Safe to share between threads.

    Landmarks are looked up in hash tables, and only the few photos that share most are compared.
    """

    def __init__(self) -> None:
        self._index = faiss.IndexBinaryMultiHash(64, 4, 16)
        self._keys: dict[bytes, Key] = {}
        self._fingerprints: list[bytes] = []
        self._owners = array("i")  # for each landmark in the index, the number of its photo
        self._lock = Lock()

    def add(self, key: Key, fingerprint: bytes) -> None:
        """Remember a photo. Add reposts too: a crop of a crop may be far from the original."""
        codes = Fingerprint.parse(fingerprint := bytes(fingerprint)).codes
        with self._lock:
            if fingerprint not in self._keys:
                self._index.add(codes)
                self._owners.extend([len(self._fingerprints)] * len(codes))
                self._fingerprints.append(fingerprint)
                self._keys[fingerprint] = key

    def original_of(self, fingerprint: bytes) -> Key | None:
        """The key of the first photo added that shows the same picture. Ask before adding it."""
        sought = Fingerprint.parse(fingerprint := bytes(fingerprint))
        for stored in self._shortlist(sought):
            if same_picture(sought, Fingerprint.parse(stored)):
                return self._keys[stored]
        return self._keys.get(fingerprint)  # a blank picture has no landmarks

    def _shortlist(self, sought: Fingerprint) -> list[bytes]:
        with self._lock:
            starts, _, twins = self._index.range_search(sought.codes, _NEAR)
            owners = np.frombuffer(self._owners, np.intc)[twins]
        landmarks = np.repeat(np.arange(len(sought.codes)), np.diff(starts).astype(int))
        owners, landmarks = np.divmod(
            np.unique(owners.astype(int) * MOST_LANDMARKS + landmarks), MOST_LANDMARKS
        )
        photos, which, counts = np.unique(owners, return_inverse=True, return_counts=True)
        # A landmark that many photos have, such as a letter or a logo, says little about each.
        weights = np.bincount(which, 1 / np.bincount(landmarks)[landmarks])
        ranked = np.argsort(-weights, kind="stable")
        likeliest = ranked[counts[ranked] >= _FEWEST_TWINS][:_SHORTLIST]
        # The original of a photo that went viral need not be the likeliest among its copies.
        earliest = np.flatnonzero(counts >= 3 * _FEWEST_TWINS)[:_SHORTLIST]
        return [self._fingerprints[at] for at in photos[np.union1d(likeliest, earliest)]]
