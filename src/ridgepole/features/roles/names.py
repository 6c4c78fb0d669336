"""What a column's name hints at. A name is matched as lower-case words with one space between."""

import re
from functools import lru_cache
from typing import Literal

from ridgepole.tables import limits, match_key

# A parcel's number names a property, and a deal's names one sale. A plain id may do either.
Label = Literal["parcel", "deal", "id", "address", "area"]

_NUMBER = "(id|key|no|nr|nbr|num|number|ref|code)"
_THING = (
    "parcel|property|house|home|listing|sale|transaction|record|row|customer|user|person|patient"
    "|order|account|mls"
)
# The identifier of the row's own thing, and of any thing, as in "district id".
OWN_ID = re.compile(
    rf"id|pid|uid|uuid|guid|apn|pin|uprn|parcel|({_THING}) ?(id|key|no|number|ref|code)"
    r"|编号|房源编号"
)
OTHER_ID = re.compile(r"(.* )?(id|uuid|guid|identifier|ref|key)|id .*|.*(编号|编码|編號)")
COUNTER = re.compile(
    r"|order|instant|index|idx|row|rownames?|row (names?|num|no|index)"
    r"|no|nr|num|number|obs|observation|record|serial|(s|sl|sr|serial) ?no|level 0|序号|行号"
)
CODE = re.compile(
    r"(.* )?(zip|zip ?code|zip ?5|post ?code|postal|postal ?code"
    r"|plz|postleitzahl|pincode|fips|geoid|tract|code)|.*(邮编|邮政编码|代码)"
)
PROSE = re.compile(
    r".*(addr|adres|street|stra(ss|ß)e|direcci|\bname\b|title|descr|remark|comment|\bnotes?\b"
    r"|地址|名称|标题).*"
)
# Something that is measured or counted, which is then neither an identifier nor a coordinate.
QUANTITY = re.compile(
    r".*\b(val|value|valuation|assessed|amount|amt|tax|cost|income|total"
    r"|area|size|sq ?ft|count)\b.*"
)
PERSON = re.compile(r".*\b(owner|buyer|seller|vendor|agent|agency|broker|host|grant(or|ee)).*")

_PARCEL = re.compile(
    r"(.* )?(apn|pin|parid|uprn|bbl) ?\d*|pid|parcel|folio"
    rf"|(.* )?(parcel|property|account|roll|folio) ?{_NUMBER}|id parcelle"
)
_DEAL = re.compile(
    r"(.* )?(sale|transaction|listing|mls|record|row|order|deed|document|doc|instrument)"
    rf"( unique)? ?{_NUMBER}\w*|deed|id mutation"
)
_ADDRESS = re.compile(
    r"(?!.*\b(e ?mail|mail(ing)?|owner|buyer|seller|agent|ip|web)\b)"
    r"((.* )?(addr|add?ress?e?|anschrift|direcci[oó]n|endere[cç]o|indirizzo)( .*)?"
    r"|.*(地址|住所|门牌号?|門牌|房号)"
    r"|(street|stra(ss|ß)e)( ?name( .*)?)?|hausnummer|[ps]aon|apt|apartment|unit|suite|block|lot"
    r"|(house|street|apt|apartment|(apartment )?unit|flat|suite|door|block|lot|location)"
    r"( start)? ?(no|nr|nbr|num|number))"
)
_AREA = re.compile(
    r"(?!.*\b(distance|dist|to|type|size|count|population|density|income|score|rating|tax"
    r"|mail(ing)?|owner)\b|.*分[區区])"
    r"((.* )?(neighbou?rhood|nbhd|subdivision|suburb|locality|location|district|borough|ward"
    r"|town(ship)?|city|village|municipality|county|council|region(name)?|province|community"
    r"|society|(market|sub) ?(area|market)|tract|zip ?(code|5)?|post(al)? ?code|plz|postleitzahl"
    r"|pincode|stadt(teil)?|ort|bezirk|gemeinde|quartier|commune|ville|barrio|bairro|ciudad"
    r"|wijk|buurt|gemeente|kommune?|시군구|법정동|район|город)( .*)?"
    r"|.*(区|區|街道|商圈|板块|城市|镇|町|邮编|邮政编码|地区名|町村名))"
)
_LABELS: dict[Label, re.Pattern[str]] = {
    "parcel": _PARCEL,
    "deal": _DEAL,
    "address": _ADDRESS,
    "area": _AREA,
}

_ESTATE = "property|house|home|land|market|assessed|appraised|appraisal|sale|taxable"
_PRICE = re.compile(
    r"price[s\d]*\b|\bprice|preise?\b|miete\b|prijs\b|(slut|salgs|kjøpe?|købs)pris\b|hinta\b"
    r"|\b(rents?|prix|loyer|precio|alquiler|prezzo|affitto|pre[cç]o|aluguel|huur|koopsom|pris"
    r"|köpeskilling|cena|pre[tț]|fiyat[ıi]?|harga|giá|цена|ціна|стоимость|аренда|τιμή"
    r"|(ال)?سعر|قیمت|מחיר|consideration)\b"
    rf"|\b({_ESTATE}) ?(val|value|valuation)\b"
    r"|\b(sales?|sold|purchase|transfer) ?(amount|amt)\b|\brental (value|rate)\b"
    r"|(verkehrs|markt|immobilien)wert\b|\bvaleur (fonci[eè]re|v[eé]nale)\b"
    r"|\bvalor (catastral|de mercado|de venda|de venta|venal)\b"
    r"|(?<![评評])[价價]|価格|(成交|交易|取引)金[额額]|租金|房租|月租|家賃|賃料"
    r"|가격|(거래|매매|물건|분양) ?(금액|가)|월세|전세가|보증금|ราคา"
)
_MADE_FROM_A_PRICE = re.compile(
    r"\b(log\d*|ln|change|diff|difference|delta|growth|returns?|index|ratio|range|class|rank"
    r"|count)\b|涨|跌|指数|지수"
)
_SALE = re.compile(
    r"date|datum|fecha|日期|(?!.*\b(prev|previous|prior|first)\b)"
    r".*(sale|sold|transfer|transaction|deed|clos(e|ing)|kauf|vente|venta|mutation"
    r"|成交|交易|取引|계약|거래).*"
)
_DATE = re.compile("date|datum|fecha|日期|时间")
# Chinese, Japanese and Korean end a name with its unit. Of several, the last is the finest.
TIME_UNITS = {
    "year": r"\b(sale)?(year|yr|yy|yyyy|jahr|ann[eé]e|año|anno|ano|jaar|rok|год)\b|[年년]份?$",
    "quarter": r"\b(sale)?(quarter|qtr|q|quartal|trimestre|kwartaal|квартал)\b|(季度|四半期|분기)$",
    "month": r"\b(sale)?(month|mnth|mth|mon?|mm|monat|mois|m[eê]se?|maand|месяц)\b|[月월]份?$",
    "week": r"\b(week|wk|woche|kw|semaine|semana|неделя)\b|[周週]$",
    "day": r"\b(sale)?(day|dd|tag|jour|d[ií]a|giorno|dag|день)\b|[日일]$",
    "weekday": r"\b(week ?day|day of( the)? week|dow|wochentag)\b|星期|曜日|요일",
    "hour": r"\b(hour|hr|stunde|heure|hora)\b",
}


@lru_cache(limits.COLUMNS)
def spaced(name: str) -> str:
    """The name as words: "SalePrice_2" becomes "sale price 2"."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", match_key(parted)))


def named_as(name: str, *patterns: re.Pattern[str]) -> bool:
    words = spaced(name)
    return any(pattern.fullmatch(words) for pattern in patterns)


@lru_cache(limits.COLUMNS)
def label_of(name: str) -> Label | None:
    """The kind of label that a column of this name would be, if any."""
    words = spaced(name)
    if COUNTER.fullmatch(words):
        return None
    for label, pattern in _LABELS.items():
        if pattern.fullmatch(words):
            return label
    return "id" if named_as(name, OWN_ID, OTHER_ID) else None


def is_price(name: str) -> bool:
    """Whether it names a price, a rent or a property's value, and not a figure made from one."""
    return bool(_PRICE.search(spaced(name))) and not _MADE_FROM_A_PRICE.search(spaced(name))


def is_sale_date(name: str) -> bool:
    """Whether a time of this name would be the time of the sale."""
    return named_as(name, _SALE)


def is_day_of_sale(name: str) -> bool:
    """Whether the name says that its column holds dates, and that they are the sale's."""
    return is_sale_date(name) and bool(_DATE.search(spaced(name)))


def time_unit_of(name: str) -> str | None:
    """The unit of time that a name mentions. Of several it is the finest, as in "day of year"."""
    mentioned = [unit for unit, words in TIME_UNITS.items() if re.search(words, spaced(name))]
    return mentioned[-1] if mentioned else None
