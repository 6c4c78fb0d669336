"""What a column's name says about it. Names are matched as lower-case words with one space between them."""

import re

from ridgepole.tables import match_key

_THING = "parcel|property|house|home|listing|sale|transaction|record|row|customer|user|person|patient|order|account|mls"
OWN_ID = re.compile(
    rf"id|pid|uid|uuid|guid|apn|pin|uprn|parcel|(({_THING}) ?(id|key|no|number|ref|code))|编号|房源编号"
)
OTHER_ID = re.compile(r"(.* )?(id|uuid|guid|identifier|ref|key)|id .*|.*(编号|编码)")
COUNTER = re.compile(
    r"|order|instant|index|idx|row|rownames?|row (names?|num|no|index)"
    r"|no|nr|num|number|obs|observation|record|serial|(s|sl|sr|serial) ?no|level 0|序号|行号"
)
CODE = re.compile(
    r"(.* )?(zip|zip ?code|zip ?5|post ?code|postal|postal ?code"
    r"|plz|postleitzahl|pincode|fips|geoid|tract|code)|.*(邮编|邮政编码|代码)"
)
PROSE = re.compile(
    r".*(addr|adres|street|stra(ss|ß)e|direcci|\bname\b|title|descr|remark|comment|\bnotes?\b|地址|名称|标题).*"
)
_ESTATE = "property|house|home|land|market|assessed|appraised|appraisal|sale|taxable"
_PRICE = re.compile(
    r"price[s\d]*\b|\bprice|preise?\b|miete\b|prijs\b"
    r"|\b(rents?|prix|loyer|precio|alquiler|prezzo|affitto|pre[cç]o|aluguel|huur|pris|cena|цена|стоимость|аренда)\b"
    rf"|\b({_ESTATE}) ?(val|value|valuation)\b|\bsales? ?(amount|amt)\b|\brental (value|rate)\b"
    r"|(verkehrs|markt|immobilien)wert\b|\bvaleur (fonci[eè]re|v[eé]nale)\b|\bvalor (catastral|de mercado|venal)\b"
    r"|(?<![评評])[价價]|価格|租金|房租|月租|家賃|가격"
)
_OF_A_PRICE = re.compile(
    r"\b(log\d*|ln|change|diff|difference|delta|growth|returns?|index|ratio|range|class|rank|count)\b|涨|跌|指数"
)
_SALE_DATE = re.compile(
    r"date|datum|fecha|日期|.*(sale|sold|transfer|transaction|deed|clos(e|ing)|kauf|vente|venta|mutation|成交|交易).*"
)


def spaced(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", match_key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))))


def is_price(name: str) -> bool:
    """A price, a rent or a property's value; not a figure made from one, such as its logarithm or its change."""
    return bool(_PRICE.search(spaced(name))) and not _OF_A_PRICE.search(spaced(name))


def is_sale_date(name: str) -> bool:
    return bool(_SALE_DATE.fullmatch(spaced(name)))
