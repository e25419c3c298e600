"""The standard soil properties. A property is an analyte with a fraction: the part of it that a method measures.

Spellings and patterns apply to headings in snake case.
"""

from dataclasses import dataclass

from backend.kinds.vocabulary import Property

UNSTATED_MEDIUM = "medium not stated"
UNSTATED_PH = Property("ph_unstated", f"pH, {UNSTATED_MEDIUM}", "")


@dataclass(frozen=True)
class Fraction:
    """An extractant or a part of an analyte, whose results cannot be compared with those of another."""

    code: str
    name: str
    pattern: str


@dataclass(frozen=True)
class Analyte:
    property: Property  # if no fraction is named
    spellings: str  # separated by spaces
    fractions: tuple[Fraction, ...] = ()  # the first that matches applies, so the most specific comes first
    symbol: str = ""  # of a nutrient, whose result means little without its fraction


TOTAL = Fraction("total", "Total", "total|tot")
EXCHANGEABLE = Fraction(
    "exchangeable",
    "Exchangeable",
    "exchangeable|exch?|ex|nh4_?o?ac|amm(onium)?_acetate|bacl2|cohex|cobalt_?hexamine",
)
_AVAILABLE = Fraction("available", "Available", "(plant_)?available|avail|avl?")
_EXTRACTABLE = Fraction("extractable", "Extractable", "extractable|extr?")
_SOLUBLE = Fraction("soluble", "Soluble", "(water_)?soluble|water|h2o|saturated_paste")
_ORGANIC = Fraction("organic", "Organic", "organic|org")
_INORGANIC = Fraction("inorganic", "Inorganic", "inorganic|inorg")
_EXTRACTANTS = (
    Fraction("olsen", "Olsen", "olsen(_s)?|iso_11263"),
    Fraction("colwell", "Colwell", "colwell"),
    Fraction("bray2", "Bray-2", "bray_?(no_|p_?)?(2|ii)"),
    Fraction("bray", "Bray", "bray(_kurtz)?(_?(no_|p_?)?(1|i))?"),
    Fraction("mehlich3_colorimetric", "Mehlich-3 colorimetric", "mehlich_?(3|iii)_colou?rimetric"),
    Fraction("mehlich3", "Mehlich-3", "(mehlich|meh|mel|m)_?(3|iii)"),
    Fraction("mehlich1", "Mehlich-1", "(mehlich|meh)_?(1|i)"),
    Fraction("mehlich", "Mehlich", "mehlich"),
    Fraction("morgan", "Morgan", "morgan"),
    Fraction("truog", "Truog", "truog"),
    Fraction("resin", "Resin", "resin"),
    Fraction("lactate", "Lactate", "(ammonium_)?lactate|egner(_riehm)?"),
    Fraction("dtpa", "DTPA", "dtpa"),
    Fraction("edta", "EDTA", "edta"),
    Fraction("hot_water", "Hot-water", "hot_water(_soluble)?|hws"),
    Fraction("oxalate", "Oxalate", "(ammonium_)?oxalate|ox"),
    Fraction("dithionite", "Dithionite", "dithionite(_citrate)?|dith|dcb|cbd"),
    Fraction("aqua_regia", "Aqua regia", "aqua_?regia"),
    Fraction("cacl2", "CaCl2", "cacl2"),
)
_NUTRIENT_FRACTIONS = (*_EXTRACTANTS, EXCHANGEABLE, _SOLUBLE, _ORGANIC, _INORGANIC, TOTAL, _AVAILABLE, _EXTRACTABLE)
_ORGANIC_POOLS = (
    Fraction("microbial", "Microbial", "microbial(_biomass)?"),
    Fraction("dissolved", "Dissolved", "dissolved|(hot_)?water_(soluble|extractable)"),
    Fraction("particulate", "Particulate", "particulate|pom"),
    Fraction("mineral_associated", "Mineral-associated", "mineral_associated|maom"),
)
_CARBON_POOLS = (*_ORGANIC_POOLS, Fraction("labile", "Labile", "labile|active|permanganate(_oxidi[sz]able)?|poxc"))
_NITROGEN_FRACTIONS = (
    Fraction("nitrate", "Nitrate", "nitrates?|no_?3"),
    Fraction("nitrite", "Nitrite", "nitrite|no_?2"),
    Fraction("ammonium", "Ammonium", "ammonium|ammonia(cal)?|nh_?[34]"),
    *_ORGANIC_POOLS,
    Fraction("mineralisable", "Mineralisable", "(potentially_)?minerali[sz]able"),
    Fraction("mineral", "Mineral", "mineral|inorganic|min"),
    Fraction("available", "Available", f"{_AVAILABLE.pattern}|(alkali_)?hydroly[sz]able|kmno4|permanganate"),
    _SOLUBLE,
    _ORGANIC,
    TOTAL,
    Fraction("extractable", "Extractable", f"{_EXTRACTABLE.pattern}|kcl"),
)
_SIZE_CLASSES = (
    Fraction("very_fine", "Very fine", "very_fine"),
    Fraction("very_coarse", "Very coarse", "very_coarse"),
    Fraction("fine", "Fine", "fine(?!_earth)"),
    Fraction("medium", "Medium", "medium"),
    Fraction("coarse", "Coarse", "coarse"),
    Fraction("dispersible", "Dispersible", "(water_)?dispersible"),
)
BY_MASS = Fraction("mass", "By mass", "(by_)?(mass|weight)|wt|w_w|gravimetric")

# Each nutrient's symbol, and its other spellings.
_NUTRIENTS = {
    "P": "phosphorus phosphorous",
    "K": "potassium",
    "Ca": "calcium",
    "Mg": "magnesium",
    "Na": "sodium",
    "Al": "aluminium aluminum",
    "S": "sulphur sulfur",
    "Zn": "zinc",
    "Cu": "copper",
    "Fe": "iron",
    "Mn": "manganese",
    "B": "boron",
    "Mo": "molybdenum",
    "P2O5": "",
    "K2O": "",
}
# The mass of one centimole of charge: 10 times the atomic mass, over the valence.
MG_PER_CMOL = {"k": 390.98, "ca": 200.39, "mg": 121.53, "na": 229.90, "al": 89.94}

ANALYTES = (
    Analyte(Property("clay", "Clay", "%"), "clay", _SIZE_CLASSES),
    Analyte(Property("silt", "Silt", "%"), "silt", _SIZE_CLASSES),
    Analyte(Property("sand", "Sand", "%"), "sand", _SIZE_CLASSES),
    Analyte(Property("soc", "SOC", "%"), "soc oc toc corg orgc", _CARBON_POOLS),
    Analyte(Property("som", "Organic matter", "%"), "som om organic_matter org_matter", _CARBON_POOLS),
    Analyte(Property("total_c", "Total carbon", "%"), "tc ctot"),
    Analyte(Property("c", "Carbon", "%"), "c carbon", (*_CARBON_POOLS, _INORGANIC, _ORGANIC, TOTAL), "C"),
    Analyte(Property("n", "Total nitrogen", "g/kg"), "n tn ntot tkn nitrogen", _NITROGEN_FRACTIONS),
    Analyte(Property("nitrate", "Nitrate", "mg/kg"), "nitrate nitrates no3"),
    Analyte(Property("ammonium", "Ammonium", "mg/kg"), "ammonium nh4"),
    Analyte(
        Property("caco3", "CaCO3", "%"),
        "caco3 ca_co3 ca_co_3 caco_3 carbonate carbonates calcium_carbonate",
        (Fraction("active", "Active", "active"),),
    ),
    Analyte(
        Property("cec", "CEC", "cmol/kg"),
        "cec cation_exchange_capacity",
        (Fraction("effective", "Effective", "effective|eff"), Fraction("clay", "Clay", "clay")),
    ),
    Analyte(Property("ecec", "Effective CEC", "cmol/kg"), "ecec"),
    Analyte(Property("acidity", "Acidity", "cmol/kg"), "acidity", (EXCHANGEABLE,)),
    Analyte(Property("base_saturation", "Base saturation", "%"), "base_saturation base_sat bs"),
    Analyte(
        Property("ec", "EC", "dS/m"),
        "ec conductivity electrical_conductivity electric_conductivity elec_cond",
        (Fraction("paste", "Saturated paste", "(sat(urated|uration)?_)?paste|sat(urated|uration)?_extract"),),
    ),
    Analyte(Property("ece", "EC of saturated paste", "dS/m"), "ece"),
    Analyte(Property("bulk_density", "Bulk density", "g/cm3"), "bulk_density bulk_dens bulkdensity bd bdod db"),
    Analyte(
        Property("coarse_fragments", "Coarse fragments", "%"),
        "coarse_fragments coarse_fragment coarse_frag rock_fragments coarse cf cfvo gravel",
        (BY_MASS,),
    ),
    *(
        Analyte(Property(symbol.lower(), symbol, "mg/kg"), f"{symbol.lower()} {spellings}", _NUTRIENT_FRACTIONS, symbol)
        for symbol, spellings in _NUTRIENTS.items()
    ),
)
ANALYTES_BY_CODE = {analyte.property.code: analyte for analyte in ANALYTES}
PH_PROPERTIES = (
    Property("ph", "pH in water", ""),
    Property("ph_cacl2", "pH in CaCl2", ""),
    Property("ph_kcl", "pH in KCl", ""),
)
# The fractions that are analytes in their own right, by the codes of the analyte and the fraction.
_ALIASES = {
    ("c", "organic"): "soc",
    ("c", "total"): "total_c",
    ("n", "total"): "n",
    ("cec", "effective"): "ecec",
    ("ec", "paste"): "ece",
}


def get_property(analyte: Analyte, fraction: Fraction | None) -> Property:
    """Return the standard property for `fraction` of `analyte`."""
    base = analyte.property
    if fraction is None:
        return base
    if alias := _ALIASES.get((base.code, fraction.code)):
        return ANALYTES_BY_CODE[alias].property
    if base.code in ("c", "soc") and fraction in _CARBON_POOLS:
        return Property(f"{fraction.code}_c", f"{fraction.name} C", "mg/kg")
    if base.code == "n":
        return Property(f"{fraction.code}_n", f"{fraction.name} N", "mg/kg")
    if fraction is EXCHANGEABLE and not analyte.symbol:
        return Property(f"{fraction.code}_{base.code}", f"{fraction.name} {base.code}", base.unit)
    if not analyte.symbol:
        return Property(f"{base.code}_{fraction.code}", f"{base.name} ({fraction.name.lower()})", base.unit)
    unit = "cmol/kg" if fraction is EXCHANGEABLE and base.code in MG_PER_CMOL else base.unit
    return Property(f"{fraction.code}_{base.code}", f"{fraction.name} {analyte.symbol}", unit)


STANDARD_PROPERTIES = {
    soil_property.code: soil_property
    for soil_property in (
        *PH_PROPERTIES,
        *(get_property(analyte, fraction) for analyte in ANALYTES for fraction in (None, *analyte.fractions)),
    )
}
