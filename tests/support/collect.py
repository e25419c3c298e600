"""A client that makes the same requests as ODK Collect's source code."""

import hashlib
from uuid import uuid4
from xml.etree import ElementTree

import httpx

XFORMS_NAMESPACES = {"": "http://www.w3.org/2002/xforms"}
COLLECT_HEADERS = {
    "User-Agent": "org.odk.collect.android/v2026.3.0 Dalvik/2.1.0",
    "X-OpenRosa-Version": "1.0",
    "Date": "Thu, 01 Jan 1970 00:00:00 GMT",
    "Accept-Encoding": "gzip",
}


def parse_message(response):
    """Return the text of an OpenRosa response."""
    assert response.headers["X-OpenRosa-Version"] == "1.0"
    return ElementTree.fromstring(response.content).find("{http://openrosa.org/http/response}message").text


class CollectClient(httpx.Client):
    def __init__(self, server_url):
        super().__init__(headers=COLLECT_HEADERS, timeout=60)
        self.server_url = server_url
        self.device_query = {"deviceID": "collect:0123456789abcdef"}

    def download_forms(self, **query):
        """Return each form's XML by id, after checking its hash and version against the form list."""
        listing = self.get(f"{self.server_url}/formList", params=self.device_query | query).raise_for_status()
        assert listing.headers["Content-Type"].startswith("text/xml")
        assert listing.headers["X-OpenRosa-Version"] == "1.0"
        forms = {}
        for entry in ElementTree.fromstring(listing.content).findall("{http://openrosa.org/xforms/xformsList}xform"):
            fields = {element.tag.partition("}")[2]: element.text for element in entry}
            xml = self.get(fields["downloadUrl"]).raise_for_status().content
            assert fields["hash"] == f"md5:{hashlib.md5(xml).hexdigest()}"
            assert f'id="{fields["formID"]}" version="{fields["version"]}"'.encode() in xml
            forms[fields["formID"]] = xml
        return forms

    def submit(self, xml, files, *, is_last=True, is_chunked=False):
        parts = [("xml_submission_file", ("instance.xml", xml, "text/xml"))]
        parts += [(name, (name, content, "application/octet-stream")) for name, content in files.items()]
        if not is_last:
            parts.append(("*isIncomplete*", (None, b"yes")))
        request = self.build_request("POST", f"{self.server_url}/submission", params=self.device_query, files=parts)
        if is_chunked:
            headers = {"Content-Type": request.headers["Content-Type"]}
            request = self.build_request("POST", request.url, content=iter([request.read()]), headers=headers)
        return self.send(request)


def fill_form(form_xml, **answers):
    """Return the XML of an instance of the form with `answers`. `observed_at` and `instanceID` have defaults."""
    instance = ElementTree.fromstring(form_xml).find(".//model/instance/*", XFORMS_NAMESPACES)
    answers = {"observed_at": "2026-07-31T06:00:00.000+08:00", "instanceID": f"uuid:{uuid4()}"} | answers
    for element in instance.iter():
        element.tag = element.tag.partition("}")[2]
        element.text = answers.pop(element.tag, element.text)
    assert not answers, f"The form has no fields named {list(answers)}."
    return ElementTree.tostring(instance, "utf-8", xml_declaration=True)
