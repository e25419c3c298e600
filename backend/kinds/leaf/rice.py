"""The rice classes, with default words for the field app.

The advice names no doses, which depend on the soil, the season and what is sold nearby. Curators add those.
These are the default classes, so a campaign of another crop may keep them: a step that suits only rice must say so.
"""

from django.utils.translation import gettext_noop as _

# By code: name, symptoms, advice.
CLASSES = {
    "healthy": (
        _("Healthy"),
        _("Leaves are evenly green, with no spots or stripes."),
        _("No extra fertiliser is needed. Keep to your usual plan."),
    ),
    "nitrogen": (
        _("Nitrogen"),
        _("Older leaves turn pale, then yellow from the tip. Plants are short, with few tillers."),
        _(
            "Top-dress with urea or another nitrogen fertiliser, in small doses. On rice, give them at tillering and "
            "as panicles form. Too much brings pests and lodging."
        ),
    ),
    "phosphorus": (
        _("Phosphorus"),
        _("Leaves are narrow, upright and dark green, sometimes purplish. Plants are stunted, with few tillers."),
        _(
            "Work phosphate fertiliser or manure into the soil before the next planting. On rice, it helps little "
            "once tillering is over."
        ),
    ),
    "potassium": (
        _("Potassium"),
        _("Older leaves turn yellow-brown at the tip and along the edges, often with rusty spots."),
        _("Apply potash. On rice, do so by the time that panicles form, and return the straw after harvest."),
    ),
    "calcium": (
        _("Calcium"),
        _("Tips of the youngest leaves turn white, roll and die."),
        _("This is rare, so test the soil first. Use lime on acid soil, and gypsum on alkaline or sodic soil."),
    ),
    "magnesium": (
        _("Magnesium"),
        _("Older leaves turn orange-yellow between green veins, and may droop."),
        _("Apply magnesium sulphate, or dolomite on acid soil. Avoid heavy doses of potash."),
    ),
    "sulphur": (
        _("Sulphur"),
        _("The whole plant is pale, the youngest leaves most of all."),
        _("Give part of the nitrogen as ammonium sulphate, or apply gypsum. Do not burn the straw."),
    ),
    "iron": (
        _("Iron"),
        _("New leaves turn yellow between the veins, then almost white. Seen mostly in dry or alkaline fields."),
        _("Add compost. A weak ferrous sulphate spray helps meanwhile. On paddy rice, keep the field flooded."),
    ),
    "manganese": (
        _("Manganese"),
        _("Young leaves turn grey-green between the veins from the tip down, then get dark brown spots."),
        _("Spray with manganese sulphate, add manure, and avoid liming. This is rare in flooded rice."),
    ),
    "zinc": (
        _("Zinc"),
        _("Dusty brown spots and pale midribs appear two to four weeks after planting. Growth is patchy."),
        _("Apply zinc sulphate, and next season at planting. On paddy rice, first drain the field for a few days."),
    ),
    "silicon": (
        _("Silicon"),
        _("Leaves are soft and droop. Plants fall over easily, and get more blast and brown spot."),
        _("Return straw and husk ash to the field, or apply calcium silicate. Avoid too much nitrogen."),
    ),
}
TERM_TEXTS = {code: {"symptoms": symptoms, "advice": advice} for code, (name, symptoms, advice) in CLASSES.items()}
