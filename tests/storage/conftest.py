"""Real servers, on loopback."""

import gzip
import os
import sys
import textwrap
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from helpers import write_lines


@pytest.fixture(scope="module")
def s3():
    boto3 = pytest.importorskip("boto3")
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    client = boto3.client(
        "s3",
        endpoint_url=f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        aws_access_key_id="dummy",
        aws_secret_access_key="dummy",
        region_name="us-east-1",
    )
    client.create_bucket(Bucket="bucket")
    yield client
    server.stop()


@pytest.fixture
def http(tmp_path):
    """Serves tmp_path. A path under /cut/ promises the whole file and sends half."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            file = tmp_path / self.path.partition("?")[0].rpartition("/")[2]
            if not file.exists():
                self.send_error(404)
                return
            data = file.read_bytes()
            self.send_response(200)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data[: len(data) // 2] if "/cut/" in self.path else data)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.requests = f"http://127.0.0.1:{server.server_port}", requests
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def corpus(documents, tmp_path):
    data = write_lines(tmp_path / "corpus.txt", documents).read_bytes()
    (tmp_path / "corpus.txt.gz").write_bytes(gzip.compress(data))
    return data


@pytest.fixture
def aws_settings(s3, monkeypatch):
    boto3 = pytest.importorskip("boto3")

    for name, value in {
        "AWS_ENDPOINT_URL": s3.meta.endpoint_url,
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(boto3, "DEFAULT_SESSION", None)


@pytest.fixture
def ftp(tmp_path):
    """Serves tmp_path/ftp. It breaks off the transfer of a file whose name starts with cut."""
    pytest.importorskip("pyftpdlib")
    from pyftpdlib.authorizers import DummyAuthorizer
    from pyftpdlib.filesystems import AbstractedFS
    from pyftpdlib.handlers import FTPHandler
    from pyftpdlib.ioloop import IOLoop
    from pyftpdlib.servers import FTPServer

    class Failing:
        def __init__(self, file):
            self.file, self.name, self.close, self.closed = file, file.name, file.close, False

        def read(self, size):
            if self.file.tell():
                raise OSError(5, "the disk failed")
            return self.file.read(900)

        def write(self, data):
            raise OSError(28, "the disk is full")

    class Files(AbstractedFS):
        def open(self, name, mode):
            file = super().open(name, mode)
            return Failing(file) if os.path.basename(name).startswith("cut") else file

        def rename(self, source, target):
            """A name that starts with windows is not renamed over, as on that system's servers."""
            if os.path.basename(target).startswith("windows") and os.path.exists(target):
                raise FileExistsError(17, "the file exists")
            super().rename(source, target)

        def remove(self, path):
            if os.path.basename(path).startswith("windows-undeletable"):
                raise PermissionError(13, "the file may not be deleted")
            super().remove(path)

        def chdir(self, path):
            """The inherited one changes the process's folder, under the running test."""
            os.listdir(path)
            self.cwd = self.fs2ftp(path)

    class Handler(FTPHandler):
        authorizer, abstracted_fs = DummyAuthorizer(), Files
        use_sendfile, auth_failed_timeout = False, 0.001

        def ftp_RNTO(self, path):
            """Hangs up once the file windows-cut has been moved aside for its replacement."""
            is_aside = path.endswith("windows-cut") and not os.path.exists(path)
            if is_aside and self._rnfr.endswith(".partial"):
                return self.close()
            return super().ftp_RNTO(path)

    (folder := tmp_path / "ftp").mkdir()
    Handler.authorizer.add_user("user", "hunter2", str(folder), perm="elradfmw")
    server, stop = FTPServer(("127.0.0.1", 0), Handler, ioloop=IOLoop()), threading.Event()

    def serve():
        while not stop.is_set():
            server.ioloop.loop(0.01, blocking=False)
        server.close_all()

    (thread := threading.Thread(target=serve)).start()
    yield SimpleNamespace(url=f"ftp://user:hunter2@127.0.0.1:{server.address[1]}", folder=folder)
    stop.set()
    thread.join()


@pytest.fixture
def hdfs(tmp_path, monkeypatch):
    """A mock of the command, over tmp_path. It fails halfway with a name that starts with cut."""
    if sys.platform == "win32":
        pytest.skip("needs sh, which runs the mock of hdfs")
    (folder := tmp_path / "bin").mkdir()
    script = f"""\
        #!/bin/sh
        for name; do :; done
        file={tmp_path}$name
        case "$2 $name" in
            "-cat /cut"*) head -c 900 "$file"; exit 1;;
            "-cat "*) cat "$file";;
            "-put /cut"*) cat >/dev/null; exit 1;;
            *) mkdir -p "$(dirname "$file")"; cat >"$file";;
        esac
    """
    (folder / "hdfs").write_text(textwrap.dedent(script))
    (folder / "hdfs").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("LC_ALL", "C")
