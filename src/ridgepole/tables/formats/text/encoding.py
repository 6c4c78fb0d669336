"""Which encoding a text file has: chardet's answer, if it is sure enough of one."""

import re
from collections.abc import Iterator
from itertools import islice

from ridgepole.errors import Option, Remedy, RidgepoleError

UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
# What Windows saves CSV in. One that is left out here would be misread as another.
CODE_PAGES = ("gb18030", "big5", "cp949", "cp932", "cp874", *(f"cp{n}" for n in range(1250, 1258)))
# chardet's confidence is low for lists of names. On such tables, no wrong answer reached these.
SURE = 0.05
SURE_OF_GBK = 0.02
BLOCKS_SEARCHED = 16

# Digits and ASCII say nothing of a language. Nor do € ’ – £ ¥ ° ² ½ or a hard space, by themselves.
_SIGNS = rb"\x80\x85\x91-\x97\xa0\xa3\xa5\xb0\xb2\xb3\xbc-\xbe"
_TELLING = re.compile(rb"[^\0-\x7f%b]|[%b]{3}" % (_SIGNS, _SIGNS))
_WORD = re.compile(rb"(?:[\x80-\xff][0-9@]?|[A-\x7f])++")  # a digit or @ may be a second byte


def find_encoding(name: str, byte_blocks: Iterator[bytes], remembered: str | None) -> str:
    """`remembered` is that of a model's training table, and stands where no answer is sure."""
    sample = _sample(byte_blocks)
    if sample is None:
        return "utf-8"
    import chardet

    found = chardet.detect(
        sample,
        include_encodings=UNICODE + CODE_PAGES,
        compat_names=False,
        empty_input_encoding=remembered or "cp1252",
    )
    encoding = found["encoding"]
    if encoding is None:
        raise RidgepoleError(
            f"{name} is not a table: it is not text, a workbook or Parquet.",
            Remedy(" If it is, pass ", Option("encoding"), "."),
        )
    if found["confidence"] >= (SURE_OF_GBK if encoding == "gb18030" else SURE):
        return "utf-8" if encoding == "ascii" else encoding
    # A few Western accents earn no confidence. They are right, unless it is UTF-8 with a bad byte.
    western = sample.decode(encoding, "replace") == sample.decode("cp1252", "replace")
    usual = remembered or ("cp1252" if western else None)
    has_utf8 = not sample.decode("utf-8", "ignore").isascii()
    if usual and not (usual.startswith("cp125") and has_utf8):
        return usual
    advice = "cp1252 for western Europe and the Americas, or cp1250, cp1251, gbk or big5"
    option = Option("encoding", choices=("cp1252", "cp1250", "cp1251", "gbk", "big5"), shown=advice)
    raise RidgepoleError(
        f"{name} is not UTF-8 throughout, and its words do not show which encoding it has.\n"
        "Save it as UTF-8",
        Remedy(", or pass ", option),
        ".",
    )


def _sample(byte_blocks: Iterator[bytes]) -> bytes | None:
    """The distinct words beyond ASCII in the first block that has any. None if all is ASCII."""
    searched = islice(byte_blocks, BLOCKS_SEARCHED)
    block = next((block for block in searched if not block.isascii() or b"\0" in block), None)
    if block is None or block.isascii() or b"\0" in block[:4096]:  # zeros are UTF-16's, or binary
        return block
    rest_of_last_word = re.split(rb"[\0-/]", next(byte_blocks, b""), maxsplit=1)[0]
    words = dict.fromkeys(_WORD.findall(block + rest_of_last_word))
    telling = list(filter(_TELLING.search, words))
    return b" ".join(telling) + b"\n" if telling else b""


def not_encoded(where: str, encoding: str) -> RidgepoleError:
    option = Option("encoding", choices=("utf-8", "gbk", "cp1252"), shown="utf-8, gbk or cp1252")
    way_out = Remedy(" Pass its encoding, such as ", option, ".")
    return RidgepoleError(f"{where} is not {encoding} text.", way_out)
