"""The forms on which a curator uploads a file, and then corrects how it is read."""

from collections.abc import Iterator
from typing import Any, cast

from django import forms
from django.http import HttpRequest, QueryDict

from backend.curation.admin.forms import CampaignForm
from backend.curation.imports.requests import LAB_SHEET
from backend.curation.imports.uploads import Preview
from backend.curation.models import Import, Upload
from backend.kinds import KINDS, kind_choices
from backend.kinds.imports.items import ImportOptions
from backend.kinds.spectrum import SPECTRUM
from backend.labels.models import LabBatch
from backend.observations.models import CODE_LENGTH, SoilState
from backend.soilmaps.models import POINT_ROLES
from ml.io.account import ColumnJson, QuestionJson, RoleJson
from ml.io.columns import ATTRIBUTE, IGNORE
from ml.io.text import normalise_heading
from ml.spectra.readers.units import AXES, QUANTITIES

MAX_EDITABLE_COLUMNS = 300  # each has two fields, and Django accepts 1,000
SPECTRUM_FIELDS = ("prefix", "quantity", "axis_unit", "instrument", "soil_state")
UPLOAD_LABELS = {
    "leaf": "Leaf photos",
    "profile": "Soil pit photos or descriptions",
    "spectrum": "Spectra",
    "site": "Sites with a soil class or values",
    LAB_SHEET: "Lab results",
}


def _list_upload_kinds() -> list[tuple[str, str]]:
    return [(name, UPLOAD_LABELS.get(name, label)) for name, label in [*kind_choices(), (LAB_SHEET, "")]]


def _build_choice_field(values: list[str], help_text: str) -> forms.ChoiceField:
    return forms.ChoiceField(choices=[(value, value) for value in ["", *values]], required=False, help_text=help_text)


class UploadForm(CampaignForm):
    kind = forms.ChoiceField(choices=_list_upload_kinds, label="Kind of data")
    file = forms.FileField(
        max_length=255,
        help_text="A table as CSV or xlsx, a file of points, or a zip with photos, scans or a shapefile. Up to 200 MB.",
    )

    def __init__(self, request: HttpRequest, fixed_kind: str = "") -> None:
        super().__init__(request, request.POST or None, request.FILES or None)
        if fixed_kind:
            self.fields["kind"] = forms.CharField(initial=fixed_kind, disabled=True, widget=forms.HiddenInput)
            self.fields["file"].help_text = "CSV or xlsx, with a column of sample codes."

    def clean(self) -> dict[str, Any]:
        upload = self.cleaned_data.get("file")
        kind = self.cleaned_data.get("kind")
        if upload and kind in KINDS:
            KINDS[kind].importer.validate_upload(upload.name)
        return self.cleaned_data


class PreviewForm(forms.Form):
    """The options of an upload, a mapping for each of its columns, and the answer to the preview's question.

    The declared fields, except `add_classes`, are named as in `ImportOptions`.
    """

    name = forms.CharField(max_length=200, required=False, help_text="The file's by default.")
    replaces = forms.ChoiceField(required=False, help_text="The import that this file corrects as a whole.")
    encoding = forms.CharField(
        max_length=40, required=False, help_text="If letters look wrong: UTF-8, Windows-1252, GBK or another."
    )
    crs = forms.CharField(
        max_length=2000, required=False, label="Coordinate system", help_text="Of x and y, such as EPSG:32633."
    )
    add_classes = forms.BooleanField(required=False, label="Add unknown classes")
    prefix = forms.CharField(  # type: ignore[assignment]  # the metaclass removes it, so `Form.prefix` stays None
        max_length=20, required=False, help_text="Goes before each sample code."
    )
    quantity = _build_choice_field(list(QUANTITIES), "If the file does not specify it.")
    axis_unit = _build_choice_field(list(AXES), "If the file does not specify it.")
    instrument = forms.CharField(max_length=CODE_LENGTH, required=False, help_text="For rows that name none.")
    soil_state = _build_choice_field(SoilState.values, "For rows that name none.")

    def __init__(self, upload: Upload, preview: Preview, data: QueryDict | None) -> None:
        super().__init__(data, initial=upload.options | {"add_classes": upload.add_classes})
        self.preview = preview
        self.takes_headings = upload.kind in (LAB_SHEET, SPECTRUM.name)  # a property is named by its heading
        cast(forms.ChoiceField, self.fields["replaces"]).choices = [("", "Nothing"), *_list_replaceable(upload)]
        if upload.kind != SPECTRUM.name:
            for name in SPECTRUM_FIELDS:
                del self.fields[name]
        if self.takes_headings or upload.kind in POINT_ROLES:
            del self.fields["add_classes"]
        if upload.kind in POINT_ROLES:  # a layer is immutable
            del self.fields["replaces"]
        self.option_names = list(self.fields)

        self.column_keys = list(dict.fromkeys(column["key"] for column in self._iter_columns()))[:MAX_EDITABLE_COLUMNS]
        roles = [role for account in preview["accounts"][:1] for role in account["roles"]]
        for number, key in enumerate(self.column_keys):
            self._add_column_fields(number, key, roles)
        self.question = next((account["question"] for account in preview["accounts"] if account["question"]), None)
        if self.question and self.question["role"] and self.question["candidates"]:
            self._add_answer_field(self.question, roles)

    def get_option_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in self.option_names]

    def get_column_fields(self, key: str) -> list[forms.BoundField]:
        """Return the fields that map the column `key`: none if it cannot be mapped."""
        if key not in self.column_keys:
            return []
        names = [f"{prefix}_{self.column_keys.index(key)}" for prefix in ("use", "heading")]
        return [self[name] for name in names if name in self.fields]

    def get_options(self) -> ImportOptions:
        options = {name: self.cleaned_data[name] for name in self.option_names if self.cleaned_data[name]}
        options.pop("add_classes", None)
        columns = self._get_columns()
        if "encoding" in self.changed_data:  # the other headings may change with it
            columns = {key: use for key, use in columns.items() if key.isascii()}
        return cast(ImportOptions, options | {"columns": columns})

    def _get_columns(self) -> dict[str, str]:
        columns = {}
        for key in self.column_keys:
            fields = self.get_column_fields(key)
            changed_uses = [self.cleaned_data[field.name] for field in fields if field.name in self.changed_data]
            uses = [*changed_uses, *(self.cleaned_data[field.name] for field in fields)]
            if any(uses) or self._get_previous_use(key) is not None:
                columns[key] = next(filter(None, uses), "")
        if self.question and (answer := self.cleaned_data.get("answer")):
            role = self.question["role"]
            columns = {key: ATTRIBUTE if use == role else use for key, use in columns.items()} | {answer: role}
        return columns

    def _iter_columns(self) -> Iterator[ColumnJson]:
        for account in self.preview["accounts"]:
            for sheet in account["sheets"]:
                yield from (column for column in sheet["columns"] if column["count"] == 1)

    def _get_previous_use(self, key: str) -> str | None:
        """Return the mapping of the column `key` in the preview. A command may have spelled its heading loosely."""
        columns = self.initial.get("columns", {}) | self.preview["columns"]
        loose_columns = {normalise_heading(old): use for old, use in columns.items() if old not in self.column_keys}
        return columns.get(key, loose_columns.get(normalise_heading(key)))

    def _add_column_fields(self, number: int, key: str, roles: list[RoleJson]) -> None:
        choices = {"": "Automatic", **{role["name"]: role["label"] for role in roles}}
        choices |= {ATTRIBUTE: "Keep as an attribute", IGNORE: "Ignore"}
        use = self._get_previous_use(key) or ""
        if self.takes_headings:
            attributes = {"placeholder": "or as a heading", "aria-label": f"Another heading for {key}"}
            heading = "" if use in choices else use
            self.fields[f"heading_{number}"] = forms.CharField(
                max_length=200, required=False, initial=heading, widget=forms.TextInput(attributes)
            )
            use = "" if heading else use
        choices.setdefault(use, use)
        self.fields[f"use_{number}"] = forms.ChoiceField(
            choices=choices, required=False, initial=use, widget=forms.Select({"aria-label": f"Read {key} as"})
        )

    def _add_answer_field(self, question: QuestionJson, roles: list[RoleJson]) -> None:
        label = next((role["label"] for role in roles if role["name"] == question["role"]), question["role"])
        self.fields["answer"] = forms.ChoiceField(
            choices=[(key, key) for key in question["candidates"]],
            required=False,
            label=f'Which column is "{label}"?',
            widget=forms.RadioSelect,
        )


def _list_replaceable(upload: Upload) -> list[tuple[int, str]]:
    rows: list[LabBatch | Import]
    if upload.kind == LAB_SHEET:
        rows = list(upload.campaign.lab_batches.filter(state=LabBatch.State.IN_FORCE).order_by("-id"))
    else:
        rows = list(upload.campaign.imports.filter(kind=upload.kind, state=Import.State.IN_FORCE).order_by("-id"))
    return [(row.pk, f"{row.name}, {row.created_at:%-d %b %Y} (ID {row.pk})") for row in rows]
