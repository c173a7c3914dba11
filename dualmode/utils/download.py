"""Fetching files into a cache, with a checksum and a progress bar."""

from __future__ import annotations

import hashlib
import os
import shutil
import tarfile
import tempfile
import urllib.parse
import zipfile
from pathlib import Path

from dualmode.io.paths import PathLike, replacing, require_file_name

__all__ = ["get_path_from_url", "get_weights_path_from_url", "is_url"]

WEIGHTS_HOME = os.path.expanduser("~/.cache/paddle/hapi/weights")
DOWNLOAD_RETRY_LIMIT = 3
_TIMEOUT_SECONDS = 60
_CHUNK_BYTES = 1 << 16


def is_url(path: str) -> bool:
    """Whether the text is an HTTP or HTTPS address."""
    return path.startswith(("http://", "https://"))


def md5file(fname: PathLike) -> str:
    """The MD5 sum of a file, in hexadecimal.

    Args:
        fname: The file's path.

    Examples:
        >>> import dualmode as paddle
        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     file = pathlib.Path(folder, "letters.txt")
        ...     _ = file.write_text("abc")
        ...     paddle.dataset.common.md5file(file)
        '900150983cd24fb0d6963f7d28e17f72'
    """
    with open(fname, "rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def cache_path(url: str, folder: PathLike, name: str | None = None) -> Path:
    return Path(folder) / (name or require_file_name(urllib.parse.urlsplit(url).path).name)


def is_cached(path: Path, md5sum: str | None) -> bool:
    return path.is_file() and (md5sum is None or md5file(path) == md5sum.lower())


def _transfer(url: str, path: Path, md5sum: str | None) -> None:
    import urllib.request

    from tqdm import tqdm

    digest = hashlib.md5(usedforsecurity=False)
    with urllib.request.build_opener().open(url, timeout=_TIMEOUT_SECONDS) as response, replacing(path) as file:
        length = response.length
        with tqdm(desc=path.name, total=length, unit="B", unit_scale=True) as progress:
            while chunk := response.read(_CHUNK_BYTES):
                digest.update(chunk)
                progress.update(file.write(chunk))
        if length is not None and file.tell() != length:
            raise OSError(f"only {file.tell()} of {length} bytes arrived")
        if md5sum is not None and digest.hexdigest() != md5sum.lower():
            raise OSError(f"its MD5 sum is {digest.hexdigest()}, not {md5sum}")


def fetch(url: str, path: Path, md5sum: str | None) -> None:
    """Download to `path`, which appears only when the file is whole and has the right sum."""
    from http.client import HTTPException

    if not is_url(url):
        raise ValueError(f"{url!r} is not an http:// or https:// address.")
    for attempt in range(1, DOWNLOAD_RETRY_LIMIT + 1):
        try:
            return _transfer(url, path, md5sum)
        except (OSError, HTTPException) as error:
            if attempt == DOWNLOAD_RETRY_LIMIT:
                raise RuntimeError(
                    f"Cannot download {url}: {error}. Get it another way and put it at {path}."
                ) from error


def _unpack(archive: Path, is_new: bool) -> Path:
    """The archive's one top entry, or else a folder of its name, which appears only when it is complete."""
    with tarfile.open(archive) if tarfile.is_tarfile(archive) else zipfile.ZipFile(archive) as opened:
        names = opened.getnames() if isinstance(opened, tarfile.TarFile) else opened.namelist()
        if outside := [name for name in names if os.path.isabs(name) or ".." in Path(name).parts]:
            raise ValueError(f"{archive} holds {outside[0]!r}, which would be written outside its folder.")
        tops = {top for name in names for top in Path(name).parts[:1]}
        only = tops.pop() if len(tops) == 1 else ""
        target = archive.with_name(only or archive.stem)
        if target == archive:
            target = archive.with_name(f"{archive.name}.unpacked")
        if is_new or not target.exists():
            with tempfile.TemporaryDirectory(dir=archive.parent) as scratch:
                contents = Path(scratch, "contents")
                contents.mkdir()
                if isinstance(opened, tarfile.TarFile):
                    _extract_tar(opened, contents.resolve())
                else:
                    opened.extractall(contents)
                _merge(contents / only, target)
    return target


def _extract_tar(archive: tarfile.TarFile, folder: Path) -> None:
    """Python 3.11.2 has no safe `extractall`. Symbolic links are made last, so that no file is written through one."""
    members = sorted(archive, key=tarfile.TarInfo.issym)
    for member in members:
        path = folder / member.name
        _require_inside(path.parent if member.issym() else path, folder, member)
        (path if member.isdir() else path.parent).mkdir(parents=True, exist_ok=True)
        if member.issym():
            path.symlink_to(member.linkname)
        elif member.islnk():
            _require_inside(folder / member.linkname, folder, member)
            shutil.copy(folder / member.linkname, path)
        elif member.isfile() and (contents := archive.extractfile(member)):
            with path.open("wb") as file:
                shutil.copyfileobj(contents, file)
            path.chmod(member.mode & 0o755 | 0o600)
        elif not member.isdir():
            raise ValueError(f"The archive holds {member.name!r}, which is a device or a pipe.")
    for member in filter(tarfile.TarInfo.issym, members):
        _require_inside(folder / member.name, folder, member)


def _require_inside(path: Path, folder: Path, member: tarfile.TarInfo) -> None:
    if not Path(os.path.realpath(path)).is_relative_to(folder):
        raise ValueError(f"The archive holds {member.name!r}, which leads outside its folder.")


def _merge(source: Path, target: Path) -> None:
    if source.is_dir() and target.is_dir():
        for child in source.iterdir():
            _merge(child, target / child.name)
    else:
        source.replace(target)


def get_path_from_url(
    url: str,
    root_dir: PathLike,
    md5sum: str | None = None,
    check_exist: bool = True,
    decompress: bool = True,
    method: str = "get",
) -> str:
    """Download into `root_dir` unless the file is there, unpack a tar or zip archive, and return the path.

    Args:
        url: Where the file is. Its last part names the copy.
        root_dir: The folder for the copy.
        md5sum: The sum that the file must have. A copy with another is downloaded again.
        check_exist: If False, download even if there is a copy.
        decompress: Unpack an archive, and return the path of its contents.
        method: "get" or "wget", which do the same.

    Examples:
        >>> from dualmode.utils.download import get_path_from_url
        >>> import http.server, pathlib, tempfile, threading
        >>> class Labels(http.server.BaseHTTPRequestHandler):
        ...     def do_GET(self):
        ...         self.send_response(200)
        ...         self.end_headers()
        ...         self.wfile.write(b"cat dog")
        >>> with http.server.HTTPServer(("127.0.0.1", 0), Labels) as server, tempfile.TemporaryDirectory() as folder:
        ...     threading.Thread(target=server.handle_request, daemon=True).start()
        ...     path = get_path_from_url(f"http://127.0.0.1:{server.server_port}/labels.txt", folder)
        ...     pathlib.Path(path).read_text()
        'cat dog'
    """
    if method not in ("get", "wget"):
        raise ValueError(f"method must be 'get' or 'wget', not {method!r}.")
    path = cache_path(url, root_dir)
    if is_new := not (check_exist and is_cached(path, md5sum)):
        fetch(url, path, md5sum)
    if decompress and (tarfile.is_tarfile(path) or zipfile.is_zipfile(path)):
        path = _unpack(path, is_new)
    return str(path)


def get_weights_path_from_url(url: str, md5sum: str | None = None) -> str:
    """`get_path_from_url` into the cache of weights, which Paddle shares."""
    return get_path_from_url(url, WEIGHTS_HOME, md5sum)


def _get_unique_endpoints(trainer_endpoints: list[str]) -> set[str]:
    """The first "host:port" of each host. Toolkits choose by it which of their processes unpacks a download."""
    return set({each.partition(":")[0]: each for each in sorted(trainer_endpoints, reverse=True)}.values())


def _decompress(fname: PathLike) -> str:
    """Unpack a tar or zip archive beside itself. Toolkits import this by name."""
    return str(_unpack(Path(fname), is_new=True))
