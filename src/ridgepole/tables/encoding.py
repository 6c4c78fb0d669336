"""Which encoding a text file has: chardet's answer, if it is sure enough of one."""

import re
from collections.abc import Iterator
from itertools import islice

from ridgepole.errors import RidgepoleError

UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
# What Windows saves CSV in. One that is left out here would be misread as another.
CODE_PAGES = ("gb18030", "big5", "cp949", "cp932", "cp874", *(f"cp{page}" for page in range(1250, 1258)))
# chardet's confidence is low for mere lists of names. In trials on such tables, no wrong answer reached these.
SURE, SURE_OF_GBK = 0.05, 0.02
# Digits and ASCII say nothing of a language, and nor do the signs € ’ – £ ¥ ° ² ½ or a hard space, by themselves.
_SIGNS = rb"\x80\x85\x91-\x97\xa0\xa3\xa5\xb0\xb2\xb3\xbc-\xbe"
_WORD = re.compile(rb"(?:[\x80-\xff][0-9@]?|[A-\x7f])++")  # a digit or @ may be a character's second byte
_TELLING = re.compile(rb"[^\0-\x7f%b]|[%b]{3}" % (_SIGNS, _SIGNS))


def find_encoding(name: str, byte_blocks: Iterator[bytes], remembered: str | None) -> str:
    """`remembered` is that of a model's training table, and stands where there is no sure answer."""
    sample = next((block for block in islice(byte_blocks, 16) if not block.isascii() or b"\0" in block), None)
    if sample is None:  # there is nothing to ask about
        return "utf-8"
    import chardet

    if not sample.isascii() and b"\0" not in sample[:4096]:
        sample += re.split(rb"[\0-/]", next(byte_blocks, b""), maxsplit=1)[0]  # the rest of its last word
        words = list(filter(_TELLING.search, dict.fromkeys(_WORD.findall(sample))))
        sample = b" ".join(words) + b"\n" if words else b""
    found = chardet.detect(
        sample, include_encodings=UNICODE + CODE_PAGES, compat_names=False, empty_input_encoding=remembered or "cp1252"
    )
    encoding = found["encoding"]
    if encoding is None:
        raise RidgepoleError(
            f"{name} is not a table: it is not text, a workbook or Parquet. If it is, pass --encoding."
        )
    if found["confidence"] >= (SURE_OF_GBK if encoding == "gb18030" else SURE):
        return "utf-8" if encoding == "ascii" else encoding
    # A few Western accents never earn any confidence. They are right, unless they are UTF-8 with a bad byte in it.
    western = sample.decode(encoding, "replace") == sample.decode("cp1252", "replace")
    usual = remembered or ("cp1252" if western else None)
    if usual and (not usual.startswith("cp125") or sample.decode("utf-8", "ignore").isascii()):
        return usual
    raise RidgepoleError(
        f"{name} is not UTF-8 throughout, and its words do not show which encoding it has.\n"
        "Save it as UTF-8, or pass --encoding: cp1252 for western Europe and the Americas, cp1250, cp1251, gbk or big5."
    )
