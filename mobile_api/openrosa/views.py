"""The OpenRosa endpoints. The token is a part of the URL."""

import hashlib
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any
from xml.etree.ElementTree import Element, SubElement

from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import UploadedFile
from django.http import Http404, HttpRequest, HttpResponse
from django.http.multipartparser import MultiPartParserError
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt

from backend.campaigns.models import Member
from backend.campaigns.permissions import Action, has_permission
from backend.campaigns.questions.built_in_rows import FORM_KINDS
from backend.campaigns.questions.xforms import build_form, build_forms
from backend.core.languages import negotiate_language, override_language
from backend.observations.models import Observation
from backend.observations.services import can_change_place, record_place
from backend.observations.submission import ErasedError, Submission, submit_observation
from mobile_api.authentication import authenticate_token
from mobile_api.errors import handle_exception
from mobile_api.openrosa.instances import MAX_XML_BYTES, Instance, parse_instance
from mobile_api.openrosa.responses import OPENROSA_HEADERS, build_message_response, build_xml_response
from mobile_api.origins import get_origin
from mobile_api.serializers.submissions import MetadataSerializer
from mobile_api.views.base import validate_data

MAX_FILE_NAME_LENGTH = 255
UNPREFIXED_ERROR_KEYS = ("detail", "non_field_errors", "file", "id")  # these name no field of the form

type View = Callable[..., HttpResponse]


def openrosa_view(view: View) -> View:
    """Pass the token's member to `view`, activate the phone's language, and convert errors to OpenRosa responses."""

    @csrf_exempt
    @wraps(view)
    def wrapper(request: HttpRequest, token: str, **kwargs: Any) -> HttpResponse:
        try:
            with override_language(negotiate_language(request)):
                member = authenticate_token(request, token)
                if not member or not has_permission(member, Action.SUBMIT):
                    text = _("This phone's access has ended. Your forms stay on it. Ask for a new code.")
                    return build_message_response(text, 403)  # after a 401, Collect would ask for a password
                return view(request, member, **kwargs)
        except ErasedError as error:
            return build_message_response(str(error), 201)  # after any other status, Collect would retry forever
        except MultiPartParserError as error:
            return build_message_response(str(error), 400)
        except Exception as error:
            error_response = handle_exception(error, {})
            if error_response is None:
                raise
            return build_message_response(_format_errors(error_response.data), error_response.status_code)

    return wrapper


def _format_errors(errors: Mapping[str, str | list[str]]) -> str:
    """Join the messages of a JSON error response into one text."""
    parts = []
    for key, messages in errors.items():
        text = messages if isinstance(messages, str) else " ".join(messages)
        parts.append(text if key in UNPREFIXED_ERROR_KEYS else f"{key}: {text}")
    return " ".join(parts)


@openrosa_view
def list_forms(request: HttpRequest, member: Member) -> HttpResponse:
    base_url = get_origin(request) + request.path.removesuffix("formList")
    root = Element("xforms", xmlns="http://openrosa.org/xforms/xformsList")
    for kind, form in build_forms(member.campaign).items():
        if request.GET.get("formID", form.id) != form.id:
            continue
        entry = SubElement(root, "xform")
        SubElement(entry, "formID").text = form.id
        SubElement(entry, "name").text = form.title
        SubElement(entry, "version").text = form.version
        SubElement(entry, "hash").text = f"md5:{hashlib.md5(form.xml, usedforsecurity=False).hexdigest()}"
        SubElement(entry, "downloadUrl").text = f"{base_url}forms/{kind}.xml"
    return build_xml_response(root)


@openrosa_view
def download_form(request: HttpRequest, member: Member, kind: str) -> HttpResponse:
    if kind not in FORM_KINDS:
        raise Http404
    return build_xml_response(build_form(member.campaign, kind).xml)


@openrosa_view
def receive_submission(request: HttpRequest, member: Member) -> HttpResponse:
    """Store a completed form, with those of its attachments that this request carries."""
    if request.method != "POST":  # Collect sends a HEAD request first
        return HttpResponse(status=204, headers=OPENROSA_HEADERS)
    xml_file = request.FILES.get("xml_submission_file")
    if not xml_file:
        raise ValidationError("The request has no xml_submission_file.")
    instance = parse_instance(member.campaign, xml_file.read(MAX_XML_BYTES + 1))
    metadata = validate_data(MetadataSerializer, instance.metadata)
    file_names = list(dict.fromkeys(instance.file_names))
    submission = Submission(
        uuid=instance.uuid,
        kind=instance.kind,
        files=_get_attachments(request, file_names),
        metadata=metadata,
        attributes=instance.attributes,
        announced=file_names,
        is_final=True,
    )
    observation, _is_new = submit_observation(member.campaign, member.user, submission.apply_member_policy(member))
    receipt = _("Received in part.") if observation.missing_files else _("Received.")
    consent_warning = _record_consent(member, observation, instance)
    # Also 201 for a resend: Collect treats a 200 as the page of a captive portal.
    return build_message_response(f"{receipt} {consent_warning}".strip(), 201)


def _get_attachments(request: HttpRequest, file_names: list[str]) -> list[UploadedFile]:
    """Validate `file_names`, and return the uploads whose form fields have those names."""
    attachments = []
    for name in file_names:
        if len(name) > MAX_FILE_NAME_LENGTH or "/" in name:
            raise ValidationError(
                f'File name "{name[:80]}": expected at most {MAX_FILE_NAME_LENGTH} characters, and no "/".'
            )
        if name in request.FILES:
            attachment = request.FILES.getlist(name)[0]
            attachment.name = name
            attachments.append(attachment)
    return attachments


def _record_consent(member: Member, observation: Observation, instance: Instance) -> str:
    """Store the farmer and the consent on the observation's place. Return a warning for the user, or "".

    An existing consent is kept, so that a resend does not undo a curator's change.
    """
    place = observation.place
    if instance.farmer is None or not place or "place" not in instance.metadata:
        return ""
    if not can_change_place(member, place):
        return _("Someone else made this place, so its farmer was not recorded.")
    if not place.consented_at:
        consented_at = observation.observed_at or observation.received_at
        record_place(member, place.code, {"farmer": instance.farmer, "consented_at": consented_at})
    return ""
