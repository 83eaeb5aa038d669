"""Removal of credentials, such as a URL's password or signature, from messages and logs.

This module must stay quick to import, because the command line's parser uses it.
"""

from __future__ import annotations

import contextlib
import logging
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple
from urllib.parse import quote, unquote

URL_START = re.compile(r"[A-Za-z][\w+.-]+://")
# In URLs of these schemes, a question mark can be part of the object's key.
KEY_SCHEMES = ("s3", "s3a", "s3n", "s3u", "gs", "gcs", "azure", "hdfs", "viewfs")

# A password may contain a slash, as AWS secret keys do. Except on S3, digits between a colon and a
# slash are taken to be a port number and not the start of a password.
_LOGIN = re.compile(r"(?:[^/:?]*:(?!\d+[/?])[^@]*@)?(?:[^/?]*@)?")
_S3_LOGIN = re.compile(r"(?:[^/:]*:[^@]*@)?(?:[^/]*@)?")
_QUERY = re.compile(r"\?[\w-]+=[^\s'\")]*")
_SECRET_PARAMETER = re.compile("pass|secret|token|auth|cookie|key", re.IGNORECASE)
_TRANSPORT_LIBRARIES = ("smart_open", "urllib3", "botocore")


class Url(NamedTuple):
    """The parts of a URL. ``str`` omits the login and the query, which may be secret."""

    scheme: str
    login: str  # "user:password@", or empty
    place: str  # the host and the path
    query: str  # starts with "?" or "#", or is empty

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
    """Remove the login and the query from every URL in a message."""

    def redact_url(match: re.Match[str]) -> str:
        url, trailing_punctuation = match.groups()
        return f"{Url.split(url)}{trailing_punctuation}"

    return re.sub(rf"({URL_START.pattern}\S*?)([.,;:'\")]*(?!\S))", redact_url, message)


def _secret_values(parameters: Mapping[str, object]) -> Iterator[str]:
    """Yield the values of the parameters whose names suggest a secret, at any depth."""
    for name, value in parameters.items():
        if isinstance(value, Mapping):
            yield from _secret_values(value)
        elif isinstance(value, str) and _SECRET_PARAMETER.search(str(name)):
            # Also yield the token alone from a value such as "Bearer TOKEN".
            yield from (value.strip(), *value.split()[1:])


class Secrets(logging.Filter):
    """A filter that hides the secrets of one URL and its transport parameters.

    It finds each secret in its original, percent-encoded and decoded forms.
    """

    def __init__(self, url: str, parameters: Mapping[str, object] | None) -> None:
        super().__init__()
        _, login, _, query = Url.split(url)
        user, _, password = login.removesuffix("@").partition(":")
        query_values = [pair.partition("=")[2] or pair for pair in query[1:].split("&")]
        secrets = [password or user, *re.split("[/?#@:]", password)]
        secrets += [value for value in query_values if len(value) > 3]
        secrets += _secret_values(parameters or {})
        spellings = {
            spelling
            for secret in filter(None, secrets)
            for spelling in (secret, unquote(secret), quote(secret, safe=""))
        }
        # A short secret matches only as a whole word, or hiding it would garble the message.
        self._patterns = [
            re.escape(secret) if len(secret) > 5 else rf"(?<!\w){re.escape(secret)}(?!\w)"
            for secret in sorted(spellings, key=len, reverse=True)
        ]

    def hide(self, message: str) -> str:
        """Return the message without URL logins and queries, and with "***" for each secret."""
        # Remove every query, because a redirect may have added a signature to the URL.
        message = _QUERY.sub("", redact(message))
        for pattern in self._patterns:
            message = re.sub(pattern, "***", message)
        return message

    def may_appear_in(self, error: BaseException | None) -> bool:
        """Return whether the traceback of an exception might reveal a secret.

        This is always true if any secret is known. Otherwise, it is true if ``hide`` would change
        the message of the exception or of any exception in its chain.
        """
        if self._patterns:
            return True
        while error is not None:
            if self.hide(str(error)) != str(error):
                return True
            error = error.__cause__ or error.__context__
        return False

    def filter(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = self.hide(record.getMessage()), None
        if record.exc_info and self.may_appear_in(record.exc_info[1]):
            record.exc_info = None
        return True

    @contextlib.contextmanager
    def filtering_logs(self) -> Iterator[None]:
        """Filter the logs of the transport libraries, which log complete URLs when debugging."""
        # A logger's filter does not apply to its children, so each logger needs the filter.
        names = [
            name
            for name in list(logging.root.manager.loggerDict)
            if name.startswith(_TRANSPORT_LIBRARIES)
        ]
        loggers = [logging.getLogger(name) for name in names]
        for logger in loggers:
            logger.addFilter(self)
        try:
            yield
        finally:
            for logger in loggers:
                logger.removeFilter(self)
