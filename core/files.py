"""Files that people hand in: their bytes, and their text."""

from pathlib import Path

import chardet

MEGABYTE = 1024 * 1024


class UnreadableFile(ValueError):
    """The file as a whole cannot be used. The message names the cause; `row` is where it lies, if known."""

    def __init__(self, message: str, row: int | None = None) -> None:
        super().__init__(message)
        self.row = row


def read_bytes(path: Path, *, max_bytes: int) -> bytes:
    """Read one byte past the limit at most, whatever the path points at."""
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise UnreadableFile(f"Cannot read {path}: {error.strerror}.") from error
    check_size(data, max_bytes=max_bytes)
    return data


def check_size(data: bytes, *, max_bytes: int) -> None:
    if len(data) > max_bytes:
        raise UnreadableFile(f"The file is over the limit of {max_bytes / MEGABYTE:g} MB. Split it up.")


def to_text(data: bytes) -> str:
    """Decode UTF-8, UTF-16, Windows-1251 or DOS text exactly, or refuse it."""
    encoding = chardet.detect(
        data,
        include_encodings=["utf-8", "utf-8-sig", "utf-16", "cp1251", "cp866"],
        no_match_encoding="cp1251",
        max_bytes=len(data) + 1,
    )["encoding"]
    if encoding is None:
        raise UnreadableFile("This is not a text file: it holds binary data, such as NUL bytes.")
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        raise UnreadableFile(f"The text is damaged at byte {error.start}. Save it again as UTF-8.") from error
