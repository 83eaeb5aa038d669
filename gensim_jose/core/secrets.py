"""The one place that hides a URL's password and signature, in names, messages and logs.

It imports nothing heavy, because the command line's parser uses it.
"""

from __future__ import annotations

import contextlib
import logging
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple
from urllib.parse import quote, unquote

URL_START = re.compile(r"[A-Za-z][\w+.-]+://")
# In these, a question mark is a letter of the key.
KEY_SCHEMES = ("s3", "s3a", "s3n", "s3u", "gs", "gcs", "azure", "hdfs", "viewfs")

# A password may hold a slash, as AWS's do. Digits before a slash are a port, except on S3.
_LOGIN = re.compile(r"(?:[^/:?]*:(?!\d+[/?])[^@]*@)?(?:[^/?]*@)?")
_S3_LOGIN = re.compile(r"(?:[^/:]*:[^@]*@)?(?:[^/]*@)?")
_QUERY = re.compile(r"\?[\w-]+=[^\s'\")]*")
_SECRET_PARAMETER = re.compile("pass|secret|token|auth|cookie|key", re.IGNORECASE)
_LIBRARIES = ("smart_open", "urllib3", "botocore")


class Url(NamedTuple):
    scheme: str
    login: str  # with its @
    place: str
    query: str  # with its ? or #

    @classmethod
    def split(cls, text: str) -> Url:
        scheme, _, rest = text.partition("://")
        match = (_S3_LOGIN if scheme.startswith("s3") else _LOGIN).match(rest)
        login = match[0] if match else ""
        rest = rest.removeprefix(login)
        query = _QUERY.search(rest) if scheme in KEY_SCHEMES else re.search("[?#]", rest)
        end = query.start() if query else len(rest)
        return cls(scheme, login, rest[:end], rest[end:])

    def __str__(self) -> str:
        return f"{self.scheme}://{self.place}"


def redact(message: str) -> str:
    """Take the login and the query out of every URL in a message."""

    def shown(match: re.Match[str]) -> str:
        return f"{Url.split(match[1])}{match[2]}"

    return re.sub(rf"({URL_START.pattern}\S*?)([.,;:'\")]*(?!\S))", shown, message)


def _secrets_among(parameters: Mapping[str, object]) -> Iterator[str]:
    for name, value in parameters.items():
        if isinstance(value, Mapping):
            yield from _secrets_among(value)
        elif isinstance(value, str) and _SECRET_PARAMETER.search(str(name)):
            yield from (value.strip(), *value.split()[1:])  # as in "Bearer TOKEN"


class Secrets(logging.Filter):
    """What one URL and its transport's parameters hold, however a library may quote it."""

    def __init__(self, url: str, parameters: Mapping[str, object] | None) -> None:
        super().__init__()
        _, login, _, query = Url.split(url)
        user, _, password = login.removesuffix("@").partition(":")
        values = [pair.partition("=")[2] or pair for pair in query[1:].split("&")]
        found = [password or user, *re.split("[/?#@:]", password)]
        found += [value for value in values if len(value) > 3]
        found += _secrets_among(parameters or {})
        spellings = {
            spelling
            for secret in filter(None, found)
            for spelling in (secret, unquote(secret), quote(secret, safe=""))
        }
        # A short one counts only as a whole word, or it would garble the message.
        self._patterns = [
            re.escape(secret) if len(secret) > 5 else rf"(?<!\w){re.escape(secret)}(?!\w)"
            for secret in sorted(spellings, key=len, reverse=True)
        ]

    def hide(self, message: str) -> str:
        # A redirect may have led to a signature that the URL itself does not hold.
        message = _QUERY.sub("", redact(message))
        for pattern in self._patterns:
            message = re.sub(pattern, "***", message)
        return message

    def are_in(self, error: BaseException | None) -> bool:
        """Whether an error, or any that it was raised from, may show one."""
        while error is not None and not self._patterns:
            if self.hide(str(error)) != str(error):
                return True
            error = error.__cause__ or error.__context__
        return bool(self._patterns)

    def filter(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = self.hide(record.getMessage()), None
        if record.exc_info and self.are_in(record.exc_info[1]):
            record.exc_info = None
        return True

    @contextlib.contextmanager
    def kept_from_logs(self) -> Iterator[None]:
        """The transports log whole URLs when debugging. A filter acts on one logger only."""
        names = [
            name for name in list(logging.root.manager.loggerDict) if name.startswith(_LIBRARIES)
        ]
        loggers = [logging.getLogger(name) for name in names]
        for logger in loggers:
            logger.addFilter(self)
        try:
            yield
        finally:
            for logger in loggers:
                logger.removeFilter(self)
