"""The soil ranges and advice rules that every campaign starts with. The rules only withhold advice.

The ranges are general ones for topsoil. A local calibration is better, so curators can edit them.
"""

from typing import Any, NamedTuple

from django.utils.translation import gettext_noop as _

NRCS = "USDA NRCS (1998), Soil Quality Indicators: pH"
DERIVED_PH = f"{NRCS}, less the usual difference from pH in water"
TANDON = "After Tandon (2005) and Havlin et al. (1999), in doi:10.1186/s41610-019-0104-9, table 9"
DERIVED_K = f"{TANDON}, for exchangeable K"
HAVLIN = "After Havlin et al. (1999), in doi:10.1186/s41610-019-0104-9, table 12"
FOUMBAN = "The class with no limitation in doi:10.1155/2022/7889430, table 3"
NORTHERN_IRELAND = "Index 2 in Northern Ireland's Statutory Rule 2019/81, schedule 5, with mg/l read as mg/kg"
RUTGERS = "Rutgers Soil Testing Laboratory, Relative Levels of Nutrients: the optimum, at 2 lb/acre to 1 mg/kg"
DERIVED_BRAY = "The Mehlich-3 limits, converted by Ohio State University's equation: -8.08 + 0.832 x"


class DefaultRange(NamedTuple):
    property: str
    name: str
    analyte: str
    unit: str
    low_below: float | None
    high_above: float | None
    source: str


class DefaultRule(NamedTuple):
    class_code: str
    analyte: str
    comparison: str
    text: str


_PH = _("pH (low means acid)")
RANGES = (
    DefaultRange("ph", _PH, "ph", "", 5.5, 7.8, NRCS),
    DefaultRange("ph_unstated", _PH, "ph", "", 5.5, 7.8, f"{NRCS}, for pH in water"),
    DefaultRange("ph_cacl2", _PH, "ph", "", 4.8, 7.1, DERIVED_PH),
    DefaultRange("ph_kcl", _PH, "ph", "", 4.5, 6.8, DERIVED_PH),
    DefaultRange("soc", _("Organic carbon"), "", "%", 0.6, 0.8, TANDON),
    DefaultRange("som", _("Organic matter"), "", "%", 1, 1.4, f"{TANDON}, as 1.72 times the carbon"),
    DefaultRange("n", _("Nitrogen"), "", "%", 0.08, None, FOUMBAN),
    DefaultRange("olsen_p", _("Phosphorus"), "p", "mg/kg", 16, 25, NORTHERN_IRELAND),
    DefaultRange("bray_p", _("Phosphorus"), "p", "mg/kg", 22, 49, DERIVED_BRAY),
    DefaultRange("mehlich3_p", _("Phosphorus"), "p", "mg/kg", 36, 68, RUTGERS),
    DefaultRange("exchangeable_k", _("Potassium"), "k", "cmol/kg", 0.3, 0.6, TANDON),
    DefaultRange("mehlich3_k", _("Potassium"), "k", "mg/kg", 73, 138, RUTGERS),
    # Unlike those for phosphorus, the usual extractants for potassium give similar results.
    DefaultRange("extractable_k", _("Potassium"), "k", "mg/kg", 117, 235, DERIVED_K),
    DefaultRange("available_k", _("Potassium"), "k", "mg/kg", 117, 235, DERIVED_K),
    DefaultRange("k", _("Potassium"), "k", "mg/kg", 117, 235, DERIVED_K),
    DefaultRange("exchangeable_ca", _("Calcium"), "ca", "cmol/kg", 5, 10, TANDON),
    DefaultRange("mehlich3_ca", _("Calcium"), "ca", "mg/kg", 700, 895, RUTGERS),
    DefaultRange("exchangeable_mg", _("Magnesium"), "mg", "cmol/kg", 1.5, 3, TANDON),
    DefaultRange("mehlich3_mg", _("Magnesium"), "mg", "mg/kg", 72, 147, RUTGERS),
    DefaultRange("dtpa_zn", _("Zinc"), "zn", "mg/kg", 1, None, HAVLIN),
    DefaultRange("mehlich3_zn", _("Zinc"), "zn", "mg/kg", 1, 50, RUTGERS),
    DefaultRange("dtpa_fe", _("Iron"), "fe", "mg/kg", 4.5, None, HAVLIN),
    DefaultRange("mehlich3_fe", _("Iron"), "fe", "mg/kg", 50, 100, RUTGERS),
    DefaultRange("dtpa_mn", _("Manganese"), "mn", "mg/kg", 1, None, HAVLIN),
    DefaultRange("dtpa_cu", _("Copper"), "cu", "mg/kg", 0.6, None, HAVLIN),
    DefaultRange("mehlich3_cu", _("Copper"), "cu", "mg/kg", 0.5, 20, RUTGERS),
    DefaultRange("mehlich3_b", _("Boron"), "b", "mg/kg", 0.5, 20, RUTGERS),
    DefaultRange("cec", _("Ability to hold nutrients"), "", "cmol/kg", 15, 25, TANDON),
    DefaultRange("base_saturation", _("Base saturation"), "", "%", 60, None, FOUMBAN),
)

_ACID_SOIL = _("The soil test shows acid soil. Ask an adviser before you buy fertiliser.")
_LOW_NUTRIENT = _("The leaves look healthy, but the soil test is low in a nutrient. Ask an adviser.")
RULES = (
    DefaultRule(
        "potassium", "k", "not_low", _("The soil test shows enough potassium. Ask an adviser about the leaves.")
    ),
    DefaultRule(
        "phosphorus", "p", "not_low", _("The soil test shows enough phosphorus. Ask an adviser about the leaves.")
    ),
    DefaultRule("calcium", "ca", "not_low", _("The soil test shows enough calcium. Ask an adviser about the leaves.")),
    DefaultRule(
        "magnesium", "mg", "not_low", _("The soil test shows enough magnesium. Ask an adviser about the leaves.")
    ),
    DefaultRule("zinc", "zn", "not_low", _("The soil test shows enough zinc. Ask an adviser about the leaves.")),
    DefaultRule("iron", "fe", "not_low", _("The soil test shows enough iron. Ask an adviser about the leaves.")),
    DefaultRule(
        "manganese", "mn", "not_low", _("The soil test shows enough manganese. Ask an adviser about the leaves.")
    ),
    DefaultRule("boron", "b", "not_low", _("The soil test shows enough boron. Ask an adviser about the leaves.")),
    # Acid soil releases these two, up to toxic amounts.
    DefaultRule("iron", "ph", "low", _ACID_SOIL),
    DefaultRule("manganese", "ph", "low", _ACID_SOIL),
    DefaultRule("healthy", "ph", "low", _ACID_SOIL),
    DefaultRule("healthy", "p", "low", _LOW_NUTRIENT),
    DefaultRule("healthy", "k", "low", _LOW_NUTRIENT),
)


def create_defaults(apps: Any, campaign_id: int) -> None:
    """Give a campaign the default ranges and rules. `apps` is the model registry, which may be a migration's."""
    range_model = apps.get_model("places", "SoilRange")
    rule_model = apps.get_model("places", "AdviceRule")
    condition_model = apps.get_model("places", "SoilCondition")
    range_model.objects.bulk_create(range_model(campaign_id=campaign_id, **row._asdict()) for row in RANGES)
    rules = rule_model.objects.bulk_create(
        rule_model(campaign_id=campaign_id, classes=[row.class_code], effect="withhold", text=row.text) for row in RULES
    )
    condition_model.objects.bulk_create(
        condition_model(rule=rule, property=row.analyte, comparison=row.comparison)
        for rule, row in zip(rules, RULES, strict=True)
    )
