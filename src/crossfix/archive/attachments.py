"""A layer's attached pictures, downloaded once each."""

import re
from pathlib import Path

from crossfix.archive.service import BadToken, Json, Service
from crossfix.errors import ServiceError
from crossfix.files import replacing
from crossfix.work import log, progress

_BATCH = 25  # features a request, since a long answer is cut short without notice
_GIVE_UP = 10  # failures in a row


def download(
    service: Service, url: str, layer: Json, features: list[int], folder: Path
) -> dict[int, list[Path]]:
    """Each feature's files. Those that an earlier run finished are not fetched again.

    A file that fails is named in a warning and still listed, so that a later run fills it in.
    """
    wanted = [
        (feature, info)
        for feature, infos in _listed(service, url, layer, features).items()
        for info in sorted(infos, key=lambda info: int(info["id"]))
        if (info.get("contentType") or "image/").startswith(("image/", "application/octet"))
    ]
    paths: dict[int, list[Path]] = {}
    failures = 0
    for feature, info in progress(wanted, len(wanted), "Downloading"):
        number = int(info["id"])
        path = folder / f"{feature}_{number}_{safe_name(str(info.get('name')))}"
        paths.setdefault(feature, []).append(path)
        try:
            _save(service, f"{url}/{feature}/attachments/{number}", path, info.get("size"))
            failures = 0
        except ServiceError as error:
            failures += 1
            if isinstance(error, BadToken) or failures == _GIVE_UP:
                raise
            log.warning("%s is missing. %s", path.name, error)
    return paths


def safe_name(name: str) -> str:
    """A plain file name on any system, whatever the server called it."""
    return re.sub(r"[^\w.-]+", "_", name, flags=re.ASCII)[-80:].strip("._") or "photo"


def _listed(service: Service, url: str, layer: Json, features: list[int]) -> dict[int, list[Json]]:
    listed: dict[int, list[Json]] = {}
    abilities = layer | (layer.get("advancedQueryCapabilities") or {})
    if abilities.get("supportsQueryAttachments"):
        for start in range(0, len(features), _BATCH):
            ids = ",".join(map(str, features[start : start + _BATCH]))
            for group in service.ask(f"{url}/queryAttachments", objectIds=ids)["attachmentGroups"]:
                listed[int(group["parentObjectId"])] = group["attachmentInfos"]
    for feature in features:
        if feature not in listed:
            listed[feature] = service.ask(f"{url}/{feature}/attachments")["attachmentInfos"]
    return listed


def _save(service: Service, url: str, path: Path, size: int | None) -> None:
    if path.is_file() and (not size or path.stat().st_size == size):
        return
    content = service.fetch(url)
    if len(content) < (size or 1):
        raise ServiceError(f"{url} was cut short: run the import again.")
    with replacing(path) as scratch:
        scratch.write_bytes(content)
