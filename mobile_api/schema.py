"""The parts of the OpenAPI schema that drf-spectacular cannot infer from the views."""

from typing import Any

from ml.contract import Json

ERROR_DESCRIPTIONS = {
    "400": "The error messages, by field.",
    "401": "The token is missing, unknown or revoked.",
    "403": "The member's role does not allow this.",
    "404": "The resource does not exist, or is not visible to this token.",
    "413": "The request or a file is too large.",
    "415": "The media type of the body is not supported.",
    "503": "The database or the storage is unavailable. Retry later.",
}
BODY_ERROR_STATUSES = ("413", "415")
ERROR_COMPONENT_NAME = "Refusal"  # generated clients depend on it
ERROR_SCHEMA = {
    "type": "object",
    "description": "A list of error messages for each invalid field, or one `detail`.",
    "properties": {"detail": {"type": "string"}},
    "additionalProperties": True,
}


def add_error_responses(result: Json, **_: Any) -> Json:
    """Add the error responses to every operation of the schema `result`. This is a postprocessing hook."""
    result["components"]["schemas"][ERROR_COMPONENT_NAME] = ERROR_SCHEMA
    error_content = {"application/json": {"schema": {"$ref": f"#/components/schemas/{ERROR_COMPONENT_NAME}"}}}
    operations = [operation for path in result["paths"].values() for operation in path.values()]
    for operation in operations:
        responses = operation["responses"]
        for status, description in ERROR_DESCRIPTIONS.items():
            if "requestBody" in operation or status not in BODY_ERROR_STATUSES:
                responses.setdefault(status, {"description": description})
        for status, response in responses.items():
            if int(status) >= 400:
                response["content"] = error_content
    return result
