"""Field names and their header synonyms in English and the main European languages.

The lists need not be exhaustive: a `hint_pattern` match suffices if the column's values also match.
"""

from dataclasses import dataclass

from leafsim.vehicles import schema as col

ADVERT_DATE = "advert_date"  # dates an advertised price, and is never evidence of a sale
ASKING_PRICE = "asking_price"
IDENTIFIER = "reference"
STATUS = "status"
VAT = "vat"
# Valid values of ROLE in `--column ROLE=HEADER`.
SELECTABLE_FIELDS = (
    *col.ATTRIBUTES, col.PRICE, col.SALE_DATE, ADVERT_DATE, col.TRIM, ASKING_PRICE, col.STOCK_DATE,
    IDENTIFIER, STATUS, col.SALE_TYPE, col.PURCHASE_PRICE, col.PREPARATION_COST, VAT,
)  # fmt: skip

# Fields for which an ambiguous mapping raises an error.
KEY_FIELDS = (col.PRICE, col.MODEL, col.YEAR, col.MILEAGE)

# Fields that are inferred but not selectable, like those in `col.ID_COLUMNS`.
TITLE = "title"  # full vehicle description; the fallback for a missing or incomplete model column
DISCOUNTED_PRICE = "discount"  # a feed's reduced price, blank for undiscounted vehicles


@dataclass(frozen=True)
class HeaderPatterns:
    """The header synonyms and token patterns of one field."""

    synonyms: str  # comma-separated complete headers, in descending priority
    hint_pattern: str = ""  # regex for tokens that suggest the field
    exclusion_pattern: str = ""  # regex for tokens that exclude the field


SOLD_PRICE_HEADERS = (
    "sold price, sold for, price sold, hammer price, invoice price, sale price, selling price, sales price, "
    "sale amount, final price, verkaufspreis, prix de vente, precio de venta, prezzo di vendita, verkoopprijs, "
    "cena sprzedaży, preço de venda, sold"
)
GENERIC_DATE_HEADERS = "date, datum, fecha, data"  # these do not identify the event
# The end of an auction or a listing, which is a sale date only if something else shows a sale.
CLOSING_DATE_HEADERS = (
    "auction date, date ended, end date, ended, ended at, auction end, auction end date, closing date"
)
_PUBLICATION_DATE_HEADERS = (
    "listed on, date listed, listed date, listed at, listing date, advert date, ad date, date advertised, "
    "publish date, published date, date published, published, published at, publication date, date posted, posted, "
    "posted date, posted on, posted at, posting date"
)
DESCRIPTION_HEADERS = (
    "vehicle, vehicle description, make model, make and model, car, car name, vehicle name, ad title, description, "
    "fahrzeug, bezeichnung, véhicule, désignation, vehículo, descripción, veicolo, descrizione, voertuig, "
    "omschrijving, pojazd, cars, vehicles"
)
DAY_COUNT_HEADERS = (
    "days in stock, days on lot, days on forecourt, stock days, days held, days to sell, stock age, standtage"
)

_PRICE_PATTERN = r"\w*(?:price|preis|prijs|pris)|prix|precio|prezzo|preco|cena"
_PURCHASE_PATTERN = r"purchased?|bought|buy|buying|ek|einkauf\w*|achat|inkoop\w*"
_OTHER_AMOUNT_PATTERN = (
    rf"{_PURCHASE_PATTERN}|costs?|new|neu\w*|original|msrp|rrp|p11d|vat|tax|trade|cap|glass\w*|guide|book|market|reserve|"
    "monthly|month|weekly|finance|deposit|previous|old|was|difference|diff|change|drop|discount|profit|margin|"
    "estimated?|predicted|warranty|options?|extras|per|type|date|id|no|number"
)
_OTHER_EVENT_PATTERN = (
    r"mot|tax|warranty|service|serviced|expiry|expires|due|insurance|inspection|updated|modified|birth"
)
_SALE_PATTERN = r"sold|sales?|invoiced?|inv|deliver\w*|handover|verkauf\w*|vente|venta|vendita|verkoop\w*"

HEADER_PATTERNS = {
    col.PRICE: HeaderPatterns(
        f"{SOLD_PRICE_HEADERS}, price, preis, vk preis, prix, precio, prezzo, prijs, cena, preço, pris, hinta, amount",
        hint_pattern=_PRICE_PATTERN,
        exclusion_pattern=rf"{_OTHER_AMOUNT_PATTERN}|asking|advert\w*|web|internet|retail|list|listed|screen|forecourt",
    ),
    ASKING_PRICE: HeaderPatterns(
        "asking price, asking, advertised price, advert price, web price, internet price, forecourt price, "
        "screen price, retail price, listed price, listing price, sticker price, our price, all in price, list price, "
        "retail, angebotspreis, prix affiché, vraagprijs",
        hint_pattern=r"asking|(?:advert\w*|ad|web|website|online|internet|retail|screen|forecourt) price",
        exclusion_pattern=_OTHER_AMOUNT_PATTERN,
    ),
    col.MAKE: HeaderPatterns(
        "make, brand, manufacturer, cap man, marque, marke, hersteller, marca, merk, marka, marka pojazdu, märke, "
        "mærke, merke, značka, fabrikat, maker, mfr, oem"
    ),
    col.MODEL: HeaderPatterns(
        "range, model range, model, cap mod, modell, modèle, modelo, modello, model pojazdu, malli",
        hint_pattern=r"\w*model\w*|^(?:typ|type|tipo)$|series|nameplate",
        exclusion_pattern=r"year|yr|ano|code|id|no|number|body|fuel|engine|drive|sale|colou?r",
    ),
    TITLE: HeaderPatterns(
        DESCRIPTION_HEADERS, hint_pattern=r"title|name|desc|description|heading|titel|titre|titulo|titolo"
    ),
    col.TRIM: HeaderPatterns(
        "derivative, cap der, trim, sub title, variant, version, trim level, spec, ausstattung, variante, finition, "
        "acabado, allestimento, versione, uitvoering, wersja, versão, model",
        hint_pattern=r"deriv\w*|variant|version|trim",
        exclusion_pattern="interior|colou?r|code|id",
    ),
    col.YEAR: HeaderPatterns(
        "year, model year, reg year, reg yr, registration year, year of registration, year of manufacture, mfg year, "
        "yr, yom, first registered, first registration, first reg, 1st reg, registration date, reg date, date of reg, "
        "date of registration, date of first registration, date first registered, date registered, registered, "
        "baujahr, erstzulassung, ez, jahr, année, année modèle, mise en circulation, date de mise en circulation, "
        "millésime, año, anno, immatricolazione, fecha de matriculación, matriculación, bouwjaar, jaar, "
        "rok produkcji, rok, rok výroby, årsmodell, år, årgang, plate, registration, reg",
        hint_pattern=r"year|yr|reg|regd|regist\w+|dor|built|manufactured?|ano|anno|annee|\w*jahr|\w*jaar|rok|\w*matric\w+",
        exclusion_pattern=rf"{_OTHER_EVENT_PATTERN}|{_SALE_PATTERN}|{_PURCHASE_PATTERN}|stock|listed|posted|financial|fiscal",
    ),
    col.MILEAGE: HeaderPatterns(
        "mileage, odometer, miles, km, kms, odo, milage, kilometres, kilometers, kms driven, km driven, "
        "kilometers driven, odometer reading, recorded mileage, kilometerstand, km stand, laufleistung, kilometer, "
        "kilométrage, kilometraje, kilómetros, chilometraggio, chilometri, tellerstand, przebieg, quilómetros, "
        "quilometragem, miltal, mil, mätarställning",
        hint_pattern=r"mile?age|miles|mls|kms?|odo\w*|(?:k|ch|qu)ilomet\w+",
        exclusion_pattern=rf"{_OTHER_EVENT_PATTERN}|{_PRICE_PATTERN}|"
        "range|annual|per|mpg|co2|limit|allowance|from|away|id|ref|stock|code|zip",
    ),
    col.TRANSMISSION: HeaderPatterns(
        "transmission, gearbox, trans, gear, getriebe, boîte, boîte de vitesses, boîte de vitesse, cambio, "
        "transmisión, transmissie, versnellingsbak, skrzynia biegów, skrzynia, caixa, växellåda"
    ),
    col.FUEL: HeaderPatterns(
        "fuel, fuel type, kraftstoff, kraftstoffart, treibstoff, carburant, énergie, combustible, carburante, "
        "alimentazione, brandstof, rodzaj paliwa, paliwo, combustível, bränsle, palivo"
    ),
    col.ENGINE_SIZE: HeaderPatterns(
        "engine size, engine capacity, engine volume, engine v, engine cc, cc, ccm, displacement, engine, litres, "
        "hubraum, cylindrée, cilindrada, cilindrata, cilinderinhoud, motorinhoud, pojemność skokowa, pojemność, motor",
        hint_pattern="engine?|eng|motor|cc|displacement",
        exclusion_pattern="power|hp|bhp|kw|torque|no|number|code|cylinders?|consumption|boot|tank",
    ),
    col.SALE_DATE: HeaderPatterns(
        "sale date, date sold, sold date, sold on, sold at, date of sale, sales date, invoice date, inv date, "
        "date invoiced, sold, deal date, delivery date, verkaufsdatum, verkauft am, date de vente, fecha de venta, "
        "fecha venta, data di vendita, data vendita, verkoopdatum, data sprzedaży, data de venda, rechnungsdatum, "
        f"factuurdatum, date out, {CLOSING_DATE_HEADERS}, {GENERIC_DATE_HEADERS}",
        hint_pattern=_SALE_PATTERN,
        exclusion_pattern=rf"{_OTHER_EVENT_PATTERN}|{_PURCHASE_PATTERN}|{_PRICE_PATTERN}|"
        "supplier|expected|estimated|effective|(?:for|on) sale",
    ),
    ADVERT_DATE: HeaderPatterns(
        # A price holds on the date that it was observed, so that date ranks above the publication date.
        "date scraped, scraped at, scrape date, date crawled, crawled at, last seen, snapshot date, "
        f"{_PUBLICATION_DATE_HEADERS}",
        hint_pattern=r"advert\w*|listed|listing|post(?:ed|ing)|publi[sc]\w+|scrap(?:ed?|ing)|crawl\w*",
        exclusion_pattern=rf"{_OTHER_EVENT_PATTERN}|{_SALE_PATTERN}|{_PRICE_PATTERN}|end|ended|id|days|age",
    ),
    col.STOCK_DATE: HeaderPatterns(
        "stock date, in stock since, in stock, date in stock, date in, stock in date, date first on lot, "
        "purchase date, date purchased, date acquired, acquired, arrived, date added, "
        f"eingangsdatum, date d'entrée, {_PUBLICATION_DATE_HEADERS}, {DAY_COUNT_HEADERS}",
        hint_pattern=rf"stock|stocked|listed|listing|advert\w*|posted|published|arriv\w+|{_PURCHASE_PATTERN}",
        exclusion_pattern=_OTHER_EVENT_PATTERN,
    ),
    col.STOCK_NUMBER: HeaderPatterns(
        "stock number, stock no, stock num, stock id, stock ref, stock code, stock, stk no, stk, stockbook no, "
        "reference, ref, ref no, vehicle id, listing id, advert id, ad id, offer id, id"
    ),
    col.REGISTRATION: HeaderPatterns(
        "registration, reg, reg no, reg number, registration no, registration number, vrm, vrn, plate, number plate, "
        "licence plate, license plate, rego, kennzeichen, immatriculation, matrícula, targa, kenteken"
    ),
    col.VIN: HeaderPatterns("vin, vin no, vin number, chassis, chassis no, chassis number, fahrgestellnummer"),
    STATUS: HeaderPatterns(
        "status, sale status, deal status, invoice status, stock status, order status, availability",
        hint_pattern=r"\w*status|state|stage|type|outcome|result|statut|estado|stato",
        exclusion_pattern=rf"{_OTHER_EVENT_PATTERN}|finance|payment|pay|title|v5c?|hpi|prep|valet|gap|plan|source|history",
    ),
    col.SALE_TYPE: HeaderPatterns(
        "sale type, sales type, type of sale, deal type, sale channel, sales channel, channel, retail trade, "
        "trade retail, disposal, disposal type",
        hint_pattern="type|channel|category",
        exclusion_pattern=rf"{_PURCHASE_PATTERN}|source|supplier|seller",
    ),
    col.PURCHASE_PRICE: HeaderPatterns(
        "purchase price, cost price, bought for, buy price, price in, purchase cost, cost, stand in value, siv, "
        "einkaufspreis, prix d'achat, inkoopprijs",
        hint_pattern=_PURCHASE_PATTERN,
        exclusion_pattern="vat|fees?|date|no|number|id|ref|order|mileage|miles|km",
    ),
    col.PREPARATION_COST: HeaderPatterns(
        "preparation, prep, prep cost, prep costs, reconditioning, recon, refurb",
        hint_pattern=r"prep|preparation|recon|reconditioning|refurb\w*",
        exclusion_pattern="days|hours|date|vat",
    ),
}
