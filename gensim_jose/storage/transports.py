"""Remote files through smart_open, with the failures that it lets pass turned into errors."""

from __future__ import annotations

import contextlib
import ftplib
import io
import os
import posixpath
import shutil
import ssl
import subprocess
from collections.abc import Iterator
from typing import IO, Any

import smart_open
import smart_open.ftp

from gensim_jose.storage.locations import Location, TransportParams

# An upload to these writes into the old file. Elsewhere it takes its place once complete.
_WRITTEN_IN_PLACE = ("ftp", "ftps", "sftp", "scp", "ssh", "webhdfs")
_HDFS = ("hdfs", "viewfs")
_COPY_BYTES = 1 << 22


def _scheme(url: Location) -> str:
    return os.fspath(url).partition("://")[0]


def writes_in_place(url: Location) -> bool:
    return _scheme(url) in _WRITTEN_IN_PLACE


def open_stored(url: Location, mode: str, params: TransportParams) -> Any:
    """Open a file's bytes as they are stored. Each transport has a class of its own."""
    if _scheme(url) in _HDFS and not shutil.which("hdfs"):
        raise OSError("the command hdfs is not on the PATH")
    return smart_open.open(
        os.fspath(url), mode, compression="disable", transport_params=dict(params or {})
    )


def _confirm_ftp(stored: Any) -> None:
    """The server says only on the control connection whether a transfer was whole."""
    with contextlib.closing(stored.conn):
        stored.orig_close()
        if isinstance(stored.socket, ssl.SSLSocket):
            with contextlib.suppress(OSError):  # the server may have hung up first
                stored.socket.unwrap()
        stored.socket.close()
        stored.conn.voidresp()


def _confirm_hdfs(process: subprocess.Popen[bytes]) -> None:
    if status := process.wait():
        raise OSError(f"the command hdfs failed with exit status {status}")


class Download(io.RawIOBase):
    """Reads a remote file, and raises in place of an end that has come too early."""

    def __init__(self, url: Location, stored: Any) -> None:
        self._scheme, self._stored = _scheme(url), stored
        self._has_ended = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = b"" if self._has_ended else self._stored.read(min(len(buffer), _COPY_BYTES))
        if not data and not self._has_ended:
            self._confirm()
            self._has_ended = True
        buffer[: len(data)] = data
        return len(data)

    def _confirm(self) -> None:
        stored = self._stored
        if self._scheme.startswith("ftp"):
            _confirm_ftp(stored)
        elif self._scheme in _HDFS:
            _confirm_hdfs(stored._sub)  # noqa: SLF001 - smart_open 7.4 does not look
        # smart_open resumes a broken S3 read but not an HTTP one, and under urllib3 1.x
        # a response that ends early looks like the end of the file.
        elif (promised := getattr(stored, "content_length", -1)) > 0 and stored.tell() < promised:
            raise EOFError(f"the connection closed after {stored.tell()} of {promised} bytes")


def upload(source: IO[bytes], url: Location, stored: Any) -> None:
    """Copy into a file that ``open_stored`` opened, close it, and see that it arrived."""
    process = stored._sub if _scheme(url) in _HDFS else None  # noqa: SLF001
    with stored:
        try:
            shutil.copyfileobj(source, stored, _COPY_BYTES)
        except BaseException:
            if process:  # smart_open 7.4 would let it commit the part
                process.kill()
            raise
        if _scheme(url).startswith("ftp"):
            _confirm_ftp(stored)
    if process:
        _confirm_hdfs(process)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or getattr(error, "backend_error", None)


def _status(error: BaseException) -> object:
    """Return the HTTP status, wherever each client library keeps it."""
    response = getattr(error, "response", None)
    if isinstance(response, dict):  # boto3
        return response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    own = getattr(error, "status_code", None) or getattr(error, "code", None)
    return own or getattr(response, "status_code", None)


def kind_of(error: BaseException) -> type[OSError]:
    """Say whether a transport's error means that a file is absent, forbidden or neither."""
    for cause in _causes(error):
        is_absent = (
            isinstance(cause, FileNotFoundError)
            or _status(cause) == 404
            or type(cause).__name__ == "ResourceNotFoundError"  # Azure's may have no status
            or (isinstance(cause, ftplib.error_perm) and str(cause).startswith("550"))
        )
        if is_absent:
            return FileNotFoundError
        if isinstance(cause, PermissionError) or _status(cause) == 403:
            return PermissionError
    return OSError


def hdfs_lacks(url: Location) -> bool:
    """The command ends alike whatever went wrong, so only its words tell."""
    if _scheme(url) not in _HDFS or not shutil.which("hdfs"):
        return False
    command = ["hdfs", "dfs", "-cat", smart_open.parse_uri(os.fspath(url)).uri_path]
    result = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    return b"No such file or directory" in result.stderr


def _enter_ftp_folder(url: Location, params: TransportParams) -> None:
    parts = smart_open.parse_uri(os.fspath(url))
    options = smart_open.ftp.convert_transport_params_to_args(dict(params or {}))
    if parts.scheme == "ftps":
        connection: ftplib.FTP = ftplib.FTP_TLS(context=ssl.create_default_context(), **options)
    else:
        connection = ftplib.FTP(**options)
    with contextlib.closing(connection):
        connection.connect(parts.host, parts.port)
        connection.login(parts.user, parts.password)
        connection.cwd(posixpath.dirname(parts.uri_path))


def try_target(url: Location, params: TransportParams) -> None:
    """Raise if an upload is bound to fail. Nothing is changed."""
    if _scheme(url) in ("http", "https"):
        raise OSError("HTTP is read-only")
    if _scheme(url).startswith("s3"):
        upload = open_stored(url, "wb", params)  # this begins a multipart upload
        with contextlib.suppress(Exception):  # one may be allowed to write, and not to abandon
            upload.terminate()
        return
    if _scheme(url).startswith("ftp"):
        _enter_ftp_folder(url, params)
        return
    # Elsewhere, opening for writing may empty the file. Reading shows that the login works.
    try:
        open_stored(url, "rb", params).close()
    except Exception as error:
        if kind_of(error) is OSError:
            raise
