"""The base class, value types and error messages of the scenario schemas."""

from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    Strict,
    ValidationError,
)

from convoy.settings.components import format_value
from convoy.settings.errors import InputError, format_suggestion

#: Squares and products of scenario numbers must stay far from overflow and underflow.
MIN_POSITIVE_VALUE, MAX_MAGNITUDE = 1e-12, 1e12

_EXPECTED_BY_ERROR_TYPE = {
    "model_type": "a table",
    "dict_type": "a table",
    "tuple_type": "a list in square brackets",
    "list_type": "a list in square brackets",
    "float_type": "a number, without quotes",
    "int_type": "an integer, without quotes",
    "bool_type": "true or false, without quotes",
    "string_type": "a string in quotes",
}


def _convert_integral_float(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _validate_min_positive(value: float) -> float:
    if value < MIN_POSITIVE_VALUE:
        raise InputError(
            f"{value:g} is not allowed; the value should be at least {MIN_POSITIVE_VALUE:g}"
        )
    return value


def _normalize_case(value: Any) -> Any:
    return value.strip().casefold() if isinstance(value, str) else value


Number = Annotated[float, Strict(), Field(allow_inf_nan=False, ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
PositiveNumber = Annotated[
    float,
    Strict(),
    Field(allow_inf_nan=False, gt=0, le=MAX_MAGNITUDE),
    AfterValidator(_validate_min_positive),
]
NonNegativeNumber = Annotated[float, Strict(), Field(allow_inf_nan=False, ge=0, le=MAX_MAGNITUDE)]
UnitInterval = Annotated[float, Strict(), Field(allow_inf_nan=False, ge=0, le=1)]
Integer = Annotated[int, Strict(), BeforeValidator(_convert_integral_float)]
Boolean = Annotated[bool, Strict()]
#: Makes a `Literal` of lower-case strings accept any letter case.
CASE_INSENSITIVE = BeforeValidator(_normalize_case)


class SchemaModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class SchemaError(InputError):
    """A validation error at a key path. The validator of an enclosing table prefixes `path`."""

    def __init__(self, path: list[str], reason: str) -> None:
        super().__init__(f"{'.'.join(path)}: {reason}" if path else reason)
        self.path = path
        self.reason = reason


def validate_schema[T: SchemaModel](schema: type[T], content: Any) -> T:
    try:
        return schema.model_validate(content)
    except ValidationError as validation_error:
        errors = validation_error.errors()
    # A misspelt key also causes a "missing" error, so the unknown key is reported first.
    error = min(errors, key=lambda error: error["type"] != "extra_forbidden")
    path = [str(segment) for segment in error["loc"] if segment != "[key]"]
    if error["type"] == "extra_forbidden":
        known_keys = [
            field.alias or name for name, field in _get_fields_at(schema, path[:-1]).items()
        ]
        reason = f"unknown key; {format_suggestion(path[-1], known_keys)}"
    elif error["type"] == "missing":
        is_list_too_short = isinstance(error["loc"][-1], int)
        reason = (
            "the list is too short; add a value"
            if is_list_too_short
            else "the key is missing; add the key"
        )
    elif error["type"] == "value_error":
        cause = error["ctx"]["error"]
        path += getattr(cause, "path", [])
        reason = getattr(cause, "reason", str(cause))
    else:
        expectation = _format_expectation(error["type"], error["msg"])
        reason = f"{_format_input(error['input'])} is not allowed; {expectation}"
    raise SchemaError(path, reason)


def _format_input(value: Any) -> str:
    text = repr(value) if isinstance(value, str) else format_value(value)
    return text if len(text) <= 60 else text[:57] + "..."


def _format_expectation(error_type: str, message: str) -> str:
    if error_type in _EXPECTED_BY_ERROR_TYPE:
        return f"the value should be {_EXPECTED_BY_ERROR_TYPE[error_type]}"
    for subject in ("Input", "Tuple", "List", "Dictionary", "String"):
        message = message.replace(f"{subject} should", "the value should")
    return message.replace(" after validation", "").replace(
        f"{MAX_MAGNITUDE:.0f}", f"{MAX_MAGNITUDE:g}"
    )


def _get_fields_at(schema: type[SchemaModel], path: list[str]) -> dict[str, Any]:
    fields: dict[str, Any] = get_annotation_at(schema, path).model_fields
    return fields


def unwrap_annotation(annotation: Any) -> Any:
    """Return `annotation` without `Annotated` metadata and without a `None` alternative."""
    if get_origin(annotation) is Annotated:
        return unwrap_annotation(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        alternatives = [arg for arg in get_args(annotation) if arg is not type(None)]
        return unwrap_annotation(alternatives[0]) if len(alternatives) == 1 else annotation
    return annotation


def get_annotation_at(annotation: Any, path: list[str]) -> Any:
    """Return the type annotation at the key `path` below `annotation`, or None if undeclared."""
    for segment in path:
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            fields_by_key = {
                field.alias or name: field for name, field in annotation.model_fields.items()
            }
            annotation = (
                unwrap_annotation(fields_by_key[segment].annotation)
                if segment in fields_by_key
                else None
            )
        elif get_origin(annotation) in (dict, list):
            annotation = unwrap_annotation(get_args(annotation)[-1])
        elif get_origin(annotation) is tuple:
            annotation = unwrap_annotation(get_args(annotation)[0])
        else:
            return None
    return annotation
