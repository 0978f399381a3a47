"""A user's file as bytes or as text."""

from pathlib import Path

from recbole_rmcen.core.errors import UserError

MAX_BYTES = 4 << 30
NAME_THE_ENCODING = "Name its encoding, as in --encoding=cp1252 or --encoding=utf-16."

_BLOCK = 1 << 24
_SAMPLE, _ERROR_OF_AN_ESTIMATE = 1 << 27, 1.1


def read_bytes(path: Path, limit: int | None = None) -> bytes:
    """The content, unpacked if the name ends as a compressed file's does.

    How far the start of a large file unpacks tells the size of the whole, so that one far past
    `limit` is refused without filling the memory first.
    """
    from pandas.io.common import get_handle, infer_compression

    blocks: list[bytes] = []
    limit, packing = limit or MAX_BYTES, infer_compression(path, "infer")
    try:
        size = packed = path.stat().st_size
        with (
            path.open("rb") as file,
            get_handle(file, "rb", compression=packing, is_text=False) as opened,
        ):
            unpacked = 0
            while size <= limit and (block := opened.handle.read(_BLOCK)):
                blocks.append(block)
                size = unpacked = unpacked + len(block)
                if packed and unpacked >= _SAMPLE:
                    size = max(size, int(unpacked * packed / file.tell() / _ERROR_OF_AN_ESTIMATE))
    except Exception as error:  # Each kind of archive has errors of its own.
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"Cannot read {path}: {cause}.") from error
    if size > limit:
        most = f"{limit >> 30} GiB" if limit >> 30 else f"{limit >> 20} MiB"
        raise UserError(f"{path} holds more than {most}, which is the limit.")
    return b"".join(blocks)


def decode(path: Path, content: bytes, encoding: str, remedy: str) -> str:
    """Text with Unix line ends and no byte order marks.

    A data set's files often come from several sources, and a UTF-8 one read in another's encoding
    would get other ids without an error. So `encoding` is for the files that are not UTF-8.
    """
    nul = ""
    for name in dict.fromkeys(["utf-8", encoding]):
        try:
            text = content.decode(name)
        except UnicodeError:
            continue
        except LookupError as error:
            raise UserError(f"Unknown encoding {encoding!r}.") from error
        if "\0" not in text:
            if "\r" in text:
                text = text.replace("\r\n", "\n").replace("\r", "\n")
            return text.removeprefix("\ufeff").replace("\n\ufeff", "\n")
        if text.count("\0") < len(text) / 10:  # UTF-16 that is read as UTF-8 has far more.
            line = text.count("\n", 0, text.index("\0")) + 1
            nul = f" Its line {line} holds a NUL character; remove it if the rest is text."
    raise UserError(f"{path} is not {encoding.upper()} text. {remedy}{nul}")


def read_text(
    path: Path, encoding: str = "utf-8", remedy: str = "Save it as UTF-8.", limit: int | None = None
) -> str:
    return decode(path, read_bytes(path, limit), encoding, remedy)
