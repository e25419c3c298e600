"""Synthetic XLSForms."""

from tests.support.form_exports import make_workbook

SURVEY_HEADER = ["type", "name", "label::English (en)", "label::French", "relevant", "constraint", "required"]
SURVEY_ROWS = [
    ["start", "start"],
    ["geopoint", "gps", "Position", "Position"],
    ["image", "photo", "Photo", "Photo"],
    ["select_one yes_no", "fertilised", "Fertilised?", "Fertilisé ?", "", "", "yes"],
    ["begin_group", "inputs", "Inputs", "Intrants", "${fertilised} = 'yes'"],
    ["select_multiple fertiliser", "products", "Which products?", "Quels produits ?"],
    ["integer", "bags", "How many bags?", "Combien de sacs ?", "selected(${products}, 'urea')", ". > 0 and . <= 20"],
    ["end_group"],
    ["date", "sown", "Sown on", "Semé le", "${photo} != ''"],
    ["geoshape", "outline", "Field outline", "Contour"],
    ["audio", "interview", "Interview", "Entretien"],
    ["begin_repeat", "pests", "Pests", "Ravageurs"],
    ["text", "pest", "Pest", "Ravageur"],
    ["integer", "pest_count", "Count", "Nombre"],
    ["end_repeat"],
]
CHOICE_ROWS = [
    ["list_name", "name", "label::English (en)", "label::French"],
    ["yes_no", "yes", "Yes", "Oui"],
    ["yes_no", "no", "No", "Non"],
    ["fertiliser", "urea", "Urea, 46%", "Urée"],
    ["fertiliser", "npk", "NPK blend", "Mélange NPK"],
]


def make_xlsform(survey_rows=(SURVEY_HEADER, *SURVEY_ROWS), choice_rows=CHOICE_ROWS):
    return make_workbook({"survey": survey_rows, "choices": choice_rows})
