"""An operation's input, shaped into an HTTP request. No I/O.

Each builder raises `WrongInput`, or a ValueError that says why the input as a whole does not fit.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias

from bridge.model import FilePart, Json, JsonObject
from bridge.services.openapi.endpoints import Body, Endpoint, Parameter, Style
from bridge.services.rest import bodies, styles
from bridge.services.rest.paths import PathTemplate, fits
from bridge.services.rest.settings import WITH_BODY, RestOperationSettings
from bridge.services.rest.styles import REPEATED, Field
from bridge.services.schemas.problems import MISSING, Problem, WrongInput

MAX_HEAD = 2**20  # far more than servers accept


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    target: str  # the path and the query, escaped, from the service's origin on
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bodies.PayloadMaker | None = None
    repeatable: bool = True
    max_bytes: int | None = None  # of the response, if not the service's usual limit
    may_redirect: bool = False  # a 3xx is a response like any other, and not a failure


# From the input, what the operation's `request` made of it, and the files.
Builder: TypeAlias = Callable[[Json, Json, Sequence[FilePart]], Request]


@dataclass(frozen=True, slots=True)
class Destination:
    """What the config fixes about every URL of an operation."""

    base_path: str
    query_names: frozenset[str]  # of the parameters that the config supplies
    routes: Sequence[str] = ()  # the paths of all the operations that the service is known to have

    def target(self, template: PathTemplate, values: Mapping[str, str], fields: Sequence[Field]) -> str:
        for name, _, _ in fields:
            if name in template.query_names or name.lower() in self.query_names:
                raise WrongInput.at("is fixed by the operation", name)
        path, fixed = template.fill(values)
        # Many servers decode %2F before they route, so the id "7/secrets" could get past `include`.
        slashed = next((name for name, value in values.items() if "%2F" in value), None)
        if slashed and "%2F" in path and any(fits(path, route) for route in self.routes):
            raise WrongInput.at("cannot hold this /, as the path would then be another operation's", slashed)
        query = "&".join(filter(None, (fixed, styles.urlencoded(fields))))
        return f"{self.base_path}{path}?{query}" if query else self.base_path + path


class WrittenRequests:
    """Builds the requests of an operation that is written in the config."""

    def __init__(
        self, operation: RestOperationSettings, path: PathTemplate, destination: Destination
    ) -> None:
        self._operation = operation
        self._path = path
        self._destination = destination

    def __call__(self, data: Json, mapped: Json, files: Sequence[FilePart]) -> Request:
        operation = self._operation
        values = self._path_values(data, mapped)
        unused = mapped
        if isinstance(mapped, dict):
            used = {*values, *(expression.source.strip('"') for expression in operation.headers.values())}
            unused = {name: value for name, value in mapped.items() if name not in used}
        query = operation.query(data) if operation.query else None if operation.has_body else unused
        headers = {
            name: _header_value(name, styles.as_text(value))
            for name, expression in operation.headers.items()
            if (value := expression(data)) is not None
        }
        target = self._destination.target(self._path, values, list(_fields_of(query, {}, REPEATED)))
        body = self._body(mapped if operation.request else unused, files) if operation.has_body else None
        return _request(operation.method, target, headers, body)

    def _path_values(self, data: Json, mapped: Json) -> dict[str, str]:
        if not self._path.names:
            return {}
        made: JsonObject = mapped if self._operation.request and isinstance(mapped, dict) else {}
        values = {name: made.get(name, _object(data).get(name)) for name in self._path.names}
        if missing := [name for name, value in values.items() if value is None and name not in made]:
            raise WrongInput(*(Problem((name,), MISSING) for name in missing))
        for name, value in values.items():
            if not isinstance(value, str | int | float):
                raise WrongInput.at("goes into the URL, so it must be a string, number or boolean", name)
        return {name: styles.escape(styles.as_text(value)) for name, value in values.items()}

    def _body(self, value: Json, files: Sequence[FilePart]) -> bodies.PayloadMaker:
        operation = self._operation
        match operation.body:
            case "multipart":
                named = [(operation.file_field, file) for file in files]
                return bodies.of_multipart(_fields_of(value, {}, REPEATED), named)
            case "form":
                return bodies.of_form(_fields_of(value, {}, REPEATED))
            case "raw":
                text = value.get("body") if isinstance(value, dict) else value
                return bodies.of_raw(text, files, operation.content_type, "body")
        return bodies.of_json(value, operation.content_type or "application/json")


class ImportedRequests:
    """Builds the requests of an operation from an OpenAPI document."""

    def __init__(self, endpoint: Endpoint, destination: Destination) -> None:
        """Raises ValueError for a path that cannot be used."""
        self._endpoint = endpoint
        self._path = PathTemplate(endpoint.path)
        self._destination = destination
        self._sources = {parameter.source for parameter in endpoint.parameters}

    def __call__(self, data: Json, mapped: Json, files: Sequence[FilePart]) -> Request:
        endpoint, given = self._endpoint, _object(mapped)
        values, headers = dict[str, str](), dict[str, str]()
        query, cookies = list[Field](), list[Field]()
        for parameter in endpoint.parameters:
            name, source = parameter.name, parameter.source or parameter.name
            value = given.get(source) if parameter.source else None
            value = parameter.default if value is None else value
            if parameter.place == "path":
                if value is None:
                    raise WrongInput.at(MISSING, source)
                values[name] = styles.joined(name, value, parameter.style, self._escaper(parameter))
            elif parameter.place != "header":
                (query if parameter.place == "query" else cookies).extend(
                    styles.fields(name, value, parameter.style)
                )
            elif value is not None:
                headers[name] = _header_value(source, styles.joined(name, value, parameter.style, str))
        if cookies:
            headers["Cookie"] = styles.urlencoded(cookies, "; ")
        others = {name: value for name, value in given.items() if name not in self._sources}
        body = endpoint.body
        if not body or body.source:  # then other fields are here only under unknown_fields = "pass"
            extra = {name: value for name, value in others.items() if not (body and name == body.source)}
            query += _fields_of(extra, {}, REPEATED)
        target = self._destination.target(self._path, values, query)
        return _request(endpoint.method, target, headers, self._body(body, others, files) if body else None)

    def _escaper(self, parameter: Parameter) -> Callable[[str], str]:
        if parameter.escape == "twice":
            return lambda text: styles.escape(styles.escape(text))
        if (
            f"('{{{parameter.name}}}')" in self._endpoint.path
            or f"='{{{parameter.name}}}'" in self._endpoint.path
        ):
            return lambda text: styles.escape(text.replace("'", "''"))  # within an OData string
        return partial(styles.escape, safe="/" if parameter.escape == "all-but-slashes" else "")

    def _body(self, body: Body, others: JsonObject, files: Sequence[FilePart]) -> bodies.PayloadMaker | None:
        if body.source:
            value, is_empty = others.get(body.source), body.source not in others
        else:
            value = {body.renamed.get(name, name): each for name, each in others.items()}
            is_empty = not value
        named = _named_files(files, body.files) if body.kind == "multipart" else []
        # Many servers refuse a POST with no body at all, whatever their document says.
        is_expected = body.required or (body.may_be_empty and self._endpoint.method in WITH_BODY)
        if is_empty and not files and not is_expected:
            return None
        if body.kind == "raw":
            return bodies.of_raw(value, files, body.media_type, body.source or "body")
        value = body.with_hidden(value) if body.with_hidden else value
        if body.kind == "form":
            return bodies.of_form(_fields_of(value, body.styles, Style()))
        if body.kind == "multipart":
            return bodies.of_multipart(_fields_of(value, body.styles, REPEATED), named)
        return bodies.of_json(value, body.media_type)


def _request(
    method: str, target: str, headers: Mapping[str, str], body: bodies.PayloadMaker | None
) -> Request:
    if len(target) + sum(map(len, headers.values())) > MAX_HEAD:
        raise ValueError(f"its URL and headers would be longer than {MAX_HEAD} characters")
    return Request(method, target, headers, body)


def _fields_of(value: Json, own_styles: Mapping[str, Style], usual: Style) -> Iterator[Field]:
    for name, each in _object({} if value is None else value).items():
        yield from styles.fields(name, each, own_styles.get(name, usual))


def _object(value: Json) -> JsonObject:
    if not isinstance(value, dict):
        raise ValueError("a path, a query or a form is made from a JSON object")
    return value


def _header_value(source: str, text: str) -> str:
    if not text.isprintable():
        raise WrongInput.at("goes into a header, so it must be one line of text", source)
    return text


def _named_files(files: Sequence[FilePart], fields: Mapping[str, bool]) -> list[tuple[str, FilePart]]:
    """A file goes in the field that its metadata names. The others fill the rest, the required ones first."""
    chosen = [str((file.metadata or {}).get("field")) for file in files]
    free = sorted((name for name in fields if name not in chosen), key=lambda name: not fields[name])
    last = (free or list(fields) or ["file"])[-1]
    names = [name if name in fields else free.pop(0) if free else last for name in chosen]
    if missing := [name for name in free if fields[name]]:
        raise WrongInput(*(Problem((name,), "must be attached, as a file part") for name in missing))
    return list(zip(names, files, strict=True))
