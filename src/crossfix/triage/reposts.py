"""Find the earlier photo that a picture repeats."""

from array import array
from collections import Counter
from collections.abc import Hashable
from threading import Lock

import faiss
import numpy as np

from crossfix.triage.fingerprint import MAX_KEYPOINTS, Fingerprint, unbundle
from crossfix.triage.overlay import same_picture

_HAMMING_RADIUS = 11  # two codes are looked up as a match when fewer bits than this differ
_MIN_MATCHES = 3
_SHORTLIST = 10


class Reposts[Key: Hashable]:
    """An index of fingerprints, in the order in which they were added. Threads can share it.

    Keypoints are looked up in hash tables, and only the few photos that share most are compared.
    """

    def __init__(self) -> None:
        self._index = faiss.IndexBinaryMultiHash(64, 4, 16)
        self._keys: dict[bytes, Key] = {}
        self._fingerprints: list[bytes] = []
        self._owners = array("i")  # for each keypoint in the index, the number of its photo
        self._lock = Lock()

    def add(self, key: Key, fingerprint: bytes) -> None:
        """Remember a photo. Add reposts too, since a crop of a crop may be far from the original.

        Args:
            key: What `original_of` returns for this photo.
            fingerprint: The fingerprint from its assessment.

        Raises:
            FingerprintError: The fingerprint is damaged.
        """
        parts = {part: Fingerprint.parse(part).codes for part in unbundle(bytes(fingerprint))}
        with self._lock:
            for part, codes in parts.items():
                if part not in self._keys:
                    self._index.add(codes)
                    self._owners.extend([len(self._fingerprints)] * len(codes))
                    self._fingerprints.append(part)
                    self._keys[part] = key

    def original_of(self, fingerprint: bytes) -> Key | None:
        """Find the first photo added that shows the same picture. Ask before adding this one.

        A video repeats an earlier file if at least half of its fingerprinted frames do, so that a
        channel's opening titles do not join all of its videos.

        Args:
            fingerprint: The fingerprint from an assessment.

        Returns:
            The key of that photo, or None.

        Raises:
            FingerprintError: The fingerprint is damaged.
        """
        parts = unbundle(bytes(fingerprint))
        votes = Counter(key for key in map(self._first_match, parts) if key is not None)
        return next((key for key, count in votes.most_common(1) if 2 * count >= len(parts)), None)

    def _first_match(self, part: bytes) -> Key | None:
        sought = Fingerprint.parse(part)
        for stored in self._shortlist(sought):
            if same_picture(sought, Fingerprint.parse(stored)):
                return self._keys[stored]
        return self._keys.get(part)  # a blank picture has no keypoints

    def _shortlist(self, sought: Fingerprint) -> list[bytes]:
        """The stored fingerprints that are worth comparing in full, oldest first."""
        with self._lock:
            starts, _, matches = self._index.range_search(sought.codes, _HAMMING_RADIUS)
            owners = np.frombuffer(self._owners, np.intc)[matches]
        keypoints = np.repeat(np.arange(len(sought.codes)), np.diff(starts).astype(int))
        owners, keypoints = np.divmod(
            np.unique(owners.astype(int) * MAX_KEYPOINTS + keypoints), MAX_KEYPOINTS
        )
        photos, which, counts = np.unique(owners, return_inverse=True, return_counts=True)
        # A keypoint that many photos have, such as a letter or a logo, says little about each.
        weights = np.bincount(which, 1 / np.bincount(keypoints)[keypoints])
        ranked = np.argsort(-weights, kind="stable")
        likeliest = ranked[counts[ranked] >= _MIN_MATCHES][:_SHORTLIST]
        # The original of a photo that went viral need not be the likeliest among its copies.
        earliest = np.flatnonzero(counts >= 3 * _MIN_MATCHES)[:_SHORTLIST]
        return [self._fingerprints[photo] for photo in photos[np.union1d(likeliest, earliest)]]
