"""Reads and writes remote files with smart_open, and adds checks for truncated transfers."""

from __future__ import annotations

import contextlib
import ftplib
import importlib
import logging
import os
import posixpath
import secrets
import shutil
import ssl
import stat
import subprocess
from collections.abc import Iterator
from typing import IO, Any

from gensim_jose.storage.locations import Location, TransportParams, extended

logger = logging.getLogger(__name__)

_FTP, _SSH, _HDFS = ("ftp", "ftps"), ("sftp", "scp", "ssh"), ("hdfs", "viewfs")
_COPY_BYTES = 1 << 22


def _smart_open() -> Any:
    """Import smart_open on first use. It imports every cloud client, which is slow."""
    return importlib.import_module("smart_open")


def _scheme(url: Location) -> str:
    return os.fspath(url).partition("://")[0]


def _path(url: Location) -> str:
    return str(_smart_open().parse_uri(os.fspath(url)).uri_path)


def _open(url: Location, mode: str, params: TransportParams) -> Any:
    """Open a URL without smart_open's compression, which ``files`` applies itself."""
    if _scheme(url) in _HDFS and not shutil.which("hdfs"):
        raise OSError("the command hdfs is not on the PATH")
    options = {"compression": "disable", "transport_params": dict(params or {})}
    return _smart_open().open(os.fspath(url), mode, **options)


def _check_hdfs(process: subprocess.Popen[bytes] | None) -> None:
    """Raise if the ``hdfs`` command failed.

    smart_open 7, the last version for Python 3.9, ignores the exit status.
    """
    if process and (status := process.wait()):
        raise OSError(f"the command hdfs failed with exit status {status}")


@contextlib.contextmanager
def downloading(url: Location, params: TransportParams) -> Iterator[IO[bytes]]:
    """Open a URL for reading. If the block reads to the end, check that nothing was cut off."""
    with _open(url, "rb", params) as stream:
        yield stream
        if stream.read(1):
            return
        if _scheme(url) in _FTP:  # only the control connection reports a failed transfer
            if isinstance(stream.socket, ssl.SSLSocket):
                with contextlib.suppress(OSError):
                    stream.socket.unwrap()
            stream.conn.voidresp()
        elif _scheme(url) in _HDFS:
            _check_hdfs(stream._sub)  # noqa: SLF001
        elif (size := getattr(stream, "content_length", 0)) > 0 and stream.tell() < size:
            raise EOFError(f"the connection closed after {stream.tell()} of {size} bytes")


@contextlib.contextmanager
def _ftp_connection(url: Location, params: TransportParams) -> Iterator[ftplib.FTP]:
    """Yield an FTP or FTPS connection that is logged in."""
    parts = _smart_open().parse_uri(os.fspath(url))
    options = importlib.import_module("smart_open.ftp").convert_transport_params_to_args(
        dict(params or {})
    )
    if is_secure := parts.scheme == "ftps":
        options["context"] = ssl.create_default_context()
    with contextlib.closing((ftplib.FTP_TLS if is_secure else ftplib.FTP)(**options)) as ftp:
        ftp.connect(parts.host, parts.port)
        ftp.login(parts.user, parts.password)
        if isinstance(ftp, ftplib.FTP_TLS):
            ftp.prot_p()
        yield ftp


def _replace_by_ftp(ftp: ftplib.FTP, new: str, target: str, backup: str) -> None:
    """Rename `new` to `target`, which may exist. On failure, the old file may be at `backup`."""
    try:
        ftp.rename(new, target)
        return
    except ftplib.error_perm as refusal:
        try:
            ftp.size(target)
        except ftplib.error_perm:  # The target is not a file, so the refusal has another cause.
            raise refusal from None
    # Servers on Windows do not rename over a file, so the old one is moved aside first.
    ftp.rename(target, backup)
    try:
        ftp.rename(new, target)
    except ftplib.all_errors as error:
        cause = str(error) or "the connection was closed"
        raise OSError(f"{cause} (if the file is now missing, rename {backup} to it)") from error
    try:
        ftp.delete(backup)
    except ftplib.all_errors as error:
        logger.warning(
            "%s was written, but %s could not be deleted: %s", target, backup, str(error)
        )


def _upload_by_ftp(source: IO[bytes], url: Location, ending: str, params: TransportParams) -> None:
    """Upload under a temporary name with this `ending`, and rename. If `ending` is "", append."""
    target = _path(url)
    new, backup = target + ending, f"{target}{ending}.old"
    with _ftp_connection(url, params) as ftp:
        if not ending:
            ftp.storbinary(f"APPE {target}", source)
            return
        try:
            ftp.storbinary(f"STOR {new}", source)
            _replace_by_ftp(ftp, new, target, backup)
        except BaseException:
            # The first connection may be broken, so clean up on a new one.
            with contextlib.suppress(*ftplib.all_errors), _ftp_connection(url, params) as cleanup:
                with contextlib.suppress(ftplib.error_perm):  # There may be no backup.
                    cleanup.rename(backup, target)
                cleanup.delete(new)
            raise


def _temporary_ending() -> str:
    return f".{secrets.token_hex(4)}.partial"


def upload(source: IO[bytes], url: Location, mode: str, params: TransportParams) -> None:
    """Upload `source`, so that a failure leaves any old file intact. `mode` is "wb" or "ab".

    Object stores and HDFS commit only complete uploads. With FTP and SFTP, the data is uploaded
    under a temporary name and then renamed, unless it is appended.
    """
    is_renamed = mode == "wb" and _scheme(url) in _FTP + _SSH
    ending = _temporary_ending() if is_renamed else ""
    if _scheme(url) in _FTP:
        return _upload_by_ftp(source, url, ending, params)
    if mode == "wb" and _scheme(url) == "webhdfs":
        check_target(url, params)
    with _open(extended(url, ending) if ending else url, mode, params) as stream:
        process = getattr(stream, "_sub", None) if _scheme(url) in _HDFS else None
        if is_renamed:  # copy the old file's mode before others could read any data
            with contextlib.suppress(FileNotFoundError):
                stream.chmod(stat.S_IMODE(stream.sftp.stat(_path(url)).st_mode))
        try:
            shutil.copyfileobj(source, stream, _COPY_BYTES)
        except BaseException:
            if process:  # otherwise smart_open 7 would commit the partial file
                process.kill()
            raise
        if is_renamed:
            stream.flush()
            stream.sftp.posix_rename(_path(url) + ending, _path(url))
    _check_hdfs(process)


def classify_error(error: BaseException | None) -> type[OSError]:
    """Return FileNotFoundError, PermissionError or OSError, whichever a transport's error means."""
    while error is not None:
        response = getattr(error, "response", None)
        statuses = [getattr(error, "code", None)]
        statuses += [getattr(source, "status_code", None) for source in (error, response)]
        if isinstance(response, dict):  # boto3
            statuses.append(response.get("ResponseMetadata", {}).get("HTTPStatusCode"))
        is_absent = isinstance(error, ftplib.error_perm) and str(error).startswith("550")
        if is_absent or 404 in statuses or type(error).__name__.endswith("NotFoundError"):
            return FileNotFoundError
        if isinstance(error, PermissionError) or 403 in statuses:
            return PermissionError
        error = error.__cause__ or getattr(error, "backend_error", None)
    return OSError


def is_absent_on_hdfs(url: Location) -> bool:
    """Return whether `url` is an HDFS file that does not exist.

    The ``hdfs`` command has the same exit status for every failure, so this reads its message.
    """
    if _scheme(url) not in _HDFS or not shutil.which("hdfs"):
        return False
    command = ["hdfs", "dfs", "-cat", _path(url)]
    result = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    return b"No such file or directory" in result.stderr


def check_target(url: Location, params: TransportParams) -> None:
    """Raise if an upload is certain to fail or could truncate the old file. Nothing is changed."""
    if _scheme(url) in ("http", "https"):
        raise OSError("HTTP is read-only")
    if _scheme(url).startswith("s3"):
        stream = _open(url, "wb", params)  # this begins a multipart upload
        with contextlib.suppress(Exception):  # the user may be allowed to write, but not to abort
            stream.terminate()
    elif _scheme(url) in _FTP:
        with _ftp_connection(url, params) as ftp:
            ftp.cwd(posixpath.dirname(_path(url)))
    elif _scheme(url) in _SSH:
        ending = _temporary_ending()
        with _open(extended(url, ending), "wb", params) as stream:
            stream.sftp.remove(_path(url) + ending)
    else:
        try:
            with _open(url, "rb", params) as stream:  # reading shows that the login works
                if _scheme(url) == "webhdfs" and stream.read(1):
                    raise OSError("WebHDFS cannot replace a file safely; delete the old one first")
        except Exception as error:
            if classify_error(error) is OSError:
                raise
