"""The columns that say which property a row is, and where. They are known by name, whether or not a model uses them."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import Literal

from ridgepole.features.columns.schema import level_key
from ridgepole.features.roles.names import COUNTER, OTHER_ID, OWN_ID, is_sale_date, spaced
from ridgepole.tables import MISSING_WORDS

# A parcel's number names a property, and a deal's names one sale. A plain id may do either.
Label = Literal["parcel", "deal", "id", "address", "area"]

_NUMBER = "(id|key|no|nr|nbr|num|number|ref|code)"
_PARCEL = re.compile(rf"apn|pin|pid|parid|uprn|bbl|parcel|folio|(.* )?(parcel|property|account|roll|folio) ?{_NUMBER}")
_DEAL = re.compile(rf"(.* )?(sale|transaction|listing|mls|record|row|order|deed|document)( unique)? ?{_NUMBER}\w*")
_ADDRESS = re.compile(
    r"(?!.*\b(e ?mail|mail(ing)?|owner|buyer|seller|agent|ip|web)\b)"
    r"((.* )?(addr|add?ress?e?|anschrift|direcci[oó]n|endere[cç]o|indirizzo)( .*)?|.*(地址|住所|门牌号?|房号)"
    rf"|(street|stra(ss|ß)e)( ?name)?|hausnummer|[ps]aon|apt|apartment|unit|suite|block|lot"
    rf"|(house|street|apt|apartment|unit|flat|suite|door|block|lot) ?{_NUMBER})"
)
_AREA = re.compile(
    r"(?!.*\b(distance|dist|to|type|size|count|population|density|income|score|rating|tax|mail(ing)?|owner)\b)"
    r"((.* )?(neighbou?rhood|nbhd|subdivision|suburb|locality|location|district|borough|ward|town(ship)?|city|village"
    r"|municipality|county|council|region(name)?|community|society|(market|sub) ?(area|market)|tract"
    r"|zip ?(code|5)?|post(al)? ?code|plz|postleitzahl|pincode|stadt(teil)?|ort|bezirk|quartier|commune|ville"
    r"|barrio|bairro|ciudad|wijk|buurt)( .*)?|.*(区|區|街道|商圈|板块|城市|镇|町|邮编|邮政编码))"
)
_SHORT = {"street": "st", "avenue": "ave", "av": "ave", "road": "rd", "drive": "dr", "place": "pl", "lane": "ln"}
_SHORT |= {"boulevard": "blvd", "court": "ct", "north": "n", "south": "s", "east": "e", "west": "w"}


@lru_cache(2**12)
def label_of(name: str) -> Label | None:
    words = spaced(name)
    kinds: dict[Label, re.Pattern[str]] = {"parcel": _PARCEL, "deal": _DEAL, "address": _ADDRESS, "area": _AREA}
    if COUNTER.fullmatch(words):
        return None
    named = next((label for label, pattern in kinds.items() if pattern.fullmatch(words)), None)
    return named or ("id" if OWN_ID.fullmatch(words) or OTHER_ID.fullmatch(words) else None)


def labels_among(names: Collection[str], identifiers: Collection[str] = ()) -> dict[str, Label]:
    """`identifiers` are those that training took for such by their values, whatever they are called."""
    found = {name: label_of(name) or ("id" if name in identifiers else None) for name in names}
    with_block = "block" in map(spaced, names)  # without one, a lot is its size
    return {name: label for name, label in found.items() if label and (with_block or spaced(name) != "lot")}


def is_day_of_sale(name: str) -> bool:
    return is_sale_date(name) and bool(re.search("date|datum|fecha|日期|时间", spaced(name)))


def year_and_month(names: Collection[str]) -> tuple[str, ...]:
    """Columns such as YrSold and MoSold; or only the first, or neither."""
    year, month = (
        [name for name in names if is_sale_date(name) and re.search(rf"\b({unit})\b", spaced(name))][:1]
        for unit in ("yr|year", "mo|month")
    )
    return (*year, *month) if year else ()


def label_key(cell: str | None) -> str:
    """The form in which labels match: "12 Oak Street, #4" is "12 OAK ST 4". Empty for a gap."""
    key = level_key(cell)
    if key.isalnum() or key in MISSING_WORDS:
        return "" if key in MISSING_WORDS else key
    words = re.findall(r"[^\W_]+", key)
    return " ".join(_SHORT.get(word, word) for word in words)
