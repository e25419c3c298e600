from xml.etree.ElementTree import Element, SubElement, tostring

from django.http import HttpResponse

# Collect splits a submission above this length into several requests, so that a dropped connection loses little.
OPENROSA_HEADERS = {"X-OpenRosa-Version": "1.0", "X-OpenRosa-Accept-Content-Length": "10000000"}


def build_xml_response(content: Element | bytes, status: int = 200) -> HttpResponse:
    body = content if isinstance(content, bytes) else tostring(content, "utf-8", xml_declaration=True)
    return HttpResponse(body, "text/xml; charset=utf-8", status, headers=OPENROSA_HEADERS)


def build_message_response(text: str, status: int) -> HttpResponse:
    """Return an `OpenRosaResponse` with `text`, which Collect displays to the user."""
    root = Element("OpenRosaResponse", xmlns="http://openrosa.org/http/response")
    message = SubElement(root, "message", nature="submit_success" if status == 201 else "error")
    message.text = "".join(character for character in text if character.isprintable())
    return build_xml_response(root, status)
