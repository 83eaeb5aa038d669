"""Lists the files in a local folder or an S3 folder."""

from __future__ import annotations

import os
import re
from pathlib import Path

import smart_open

from gensim_jose.storage import files
from gensim_jose.storage.locations import Location, TransportParams, display_name, local_path

_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx"}
# The paths of transaction logs, and the kind of table that each indicates.
_TABLE_LOGS = {
    "_delta_log/": "a Delta Lake table",
    r"metadata/[^/]*\.metadata\.json": "an Iceberg table",
    r"\.hoodie/": "a Hudi table",
    "_spark_metadata/": "the output of a Spark stream",
}


def _is_wanted(name: str) -> bool:
    """Return False for hidden files, Office's lock files, and the operating system's own files."""
    return not name.startswith((".", "~$")) and name.lower() not in _SYSTEM_FILES


def _refuse_transaction_log(folder: Location, name: str) -> None:
    """Raise ValueError if the path `name` is part of a transaction log, such as Delta Lake's.

    The files of such a table include deleted and outdated rows, which only the log identifies.
    """
    for pattern, kind in _TABLE_LOGS.items():
        if re.search(rf"(^|/){pattern}", name):
            raise ValueError(
                f"{display_name(folder)} is {kind}, whose files may have deleted and outdated "
                "rows. Read it with its own library, and pass the data frame or save it as Parquet."
            )


def _raise(error: OSError) -> None:
    raise error


def _local_listing(root: Path) -> dict[str, str]:
    """Return the files under `root`, keyed by relative path.

    A link to a folder is skipped if its target is inside `root`, is an ancestor of `root`, or has
    already been visited. This avoids duplicates and cycles.
    """
    listing, visited = {}, {root.resolve(), *root.resolve().parents}
    for folder, subfolders, names in os.walk(root, onerror=_raise, followlinks=True):
        for name in [*names, *(f"{subfolder}/" for subfolder in subfolders)]:
            _refuse_transaction_log(root, f"{os.path.basename(folder)}/{name}")
        for name in sorted(subfolders):
            real = Path(folder, name).resolve()
            is_alias = Path(folder, name).is_symlink() and root.resolve() in real.parents
            if is_alias or real in visited or not _is_wanted(name):
                subfolders.remove(name)
            else:
                visited.add(real)
        paths = (Path(folder, name) for name in filter(_is_wanted, names))
        listing.update({path.relative_to(root).as_posix(): str(path) for path in paths})
    return listing


def _s3_listing(location: str, params: TransportParams) -> dict[str, str]:
    """Return the URLs of the objects under an S3 prefix, keyed by relative path."""
    import boto3

    url, params = smart_open.parse_uri(location), params or {}
    login = {"aws_access_key_id": url.access_id, "aws_secret_access_key": url.access_secret}
    options = login | params.get("client_kwargs", {}).get("S3.Client", {})
    paginator = (params.get("client") or boto3.client("s3", **options)).get_paginator(
        "list_objects_v2"
    )
    pages = paginator.paginate(Bucket=url.bucket_id, Prefix=url.key_id)
    keys = (item["Key"] for page in pages for item in page.get("Contents", ()))
    names = [key.removeprefix(url.key_id) for key in keys if not key.endswith("/")]
    return {name: location + name for name in names}


def folder_listing(location: Location, params: TransportParams = None) -> dict[str, str] | None:
    """Return a folder's files, keyed and sorted by relative path, or None if it is not a folder."""
    path, text = local_path(location), os.fspath(location)
    if path and path.is_dir():
        listing = _local_listing(path)
    elif path or not text.endswith("/"):
        return None
    elif text.startswith("s3://"):
        with files.reporting_failures(location, params):
            objects = _s3_listing(text, params)
        for name in objects:
            _refuse_transaction_log(location, name)
        listing = {
            name: url for name, url in objects.items() if all(map(_is_wanted, name.split("/")))
        }
    else:
        raise ValueError(f"{display_name(location)}: only local and s3:// folders can be listed")
    if not listing:
        raise ValueError(f"the folder {display_name(location)} has no files")
    return dict(sorted(listing.items()))
