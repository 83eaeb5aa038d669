"""The files in a folder, local or on S3."""

from __future__ import annotations

import os
import re
from collections import deque
from pathlib import Path

import smart_open

from gensim_jose.storage import files
from gensim_jose.storage.locations import Location, TransportParams, display_name, local_path

_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}
_MARK = re.compile(r"_(SUCCESS|metadata|common_metadata|(started|committed)_\d+)|~\$.*")


def _is_wanted(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in _CLUTTER


def _local_listing(root: Path) -> dict[str, str]:
    """Enter each folder once: by its own path if it has one within `root`, else by a link."""
    found = {}
    entered = set(root.resolve().parents)  # a link to one of these leads round in a circle
    waiting = deque([root])
    while waiting:
        folder = waiting.popleft()
        if folder.resolve() in entered:
            continue
        entered.add(folder.resolve())
        with os.scandir(folder) as scan:
            entries = sorted((e for e in scan if _is_wanted(e.name)), key=lambda e: e.name)
        for entry in entries:
            path = folder / entry.name
            if not entry.is_dir():
                found[path.relative_to(root).as_posix()] = str(path)
            elif entry.is_symlink():
                waiting.append(path)
            else:
                waiting.appendleft(path)
    return found


def _s3_listing(location: str, params: TransportParams) -> dict[str, str]:
    import boto3

    url = smart_open.parse_uri(location)
    params = params or {}
    login = {"aws_access_key_id": url.access_id, "aws_secret_access_key": url.access_secret}
    options = {**login, **params.get("client_kwargs", {}).get("S3.Client", {})}
    client = params.get("client") or boto3.client("s3", **options)
    pages = client.get_paginator("list_objects_v2").paginate(
        Bucket=url.bucket_id, Prefix=url.key_id
    )
    keys = (item["Key"] for page in pages for item in page.get("Contents", ()))
    names = [key.removeprefix(url.key_id) for key in keys if not key.endswith("/")]
    return {name: location + name for name in names if all(map(_is_wanted, name.split("/")))}


def folder_listing(location: str, params: TransportParams = None) -> dict[str, str] | None:
    """Return a folder's files by their paths within it, sorted; or None for a file."""
    path = local_path(location)
    if path is not None and path.is_dir() and location != "-":
        found = _local_listing(path)
    elif path is None and location.endswith("/"):
        if not location.startswith("s3://"):
            raise ValueError(
                f"{display_name(location)}: only local and s3:// folders can be listed"
            )
        with files.naming_failures(location, params):
            found = _s3_listing(location, params)
    else:
        return None
    if not found:
        raise ValueError(f"the folder {display_name(location)} has no files")
    return dict(sorted(found.items()))


def table_files(location: Location, params: TransportParams = None) -> list[Location]:
    """Return a file, or a folder's files without such marks as Spark's ``_SUCCESS``."""
    listing = folder_listing(os.fspath(location), params)
    if listing is None:
        return [location]
    return [file for name, file in listing.items() if not _MARK.fullmatch(name.rpartition("/")[2])]
