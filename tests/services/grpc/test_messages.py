"""JSON into protobuf and back, under the schema that the card shows."""

import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as some

from bridge.services.grpc import messages
from bridge.services.grpc.method import Method
from bridge.services.grpc.schemas import Schemas
from bridge.services.planning.plans import prepared
from bridge.services.schemas.problems import WrongInput
from bridge.services.schemas.schema import Schema
from tests.services.grpc.server import POOL, Order

ECHO = Method(
    id="Echo",
    name="Echo",
    description="",
    schema=Schema.checked(Schemas({}).of_request(Order.DESCRIPTOR)),
    descriptor=POOL.FindMethodByName("shop.Orders.Echo"),
    channel=None,
    max_bytes=0,
)
JSON = some.recursive(
    some.none() | some.booleans() | some.integers() | some.floats(allow_nan=False) | some.text(max_size=4),
    lambda values: (
        some.lists(values, max_size=2)
        | some.dictionaries(some.sampled_from([*ECHO.schema.fields, "order_id", "@type"]), values, max_size=3)
    ),
    max_leaves=5,
)


def echoed(data):
    return asyncio.run(messages.decode([prepared(ECHO, data)], Order.DESCRIPTOR))[0]


def test_every_kind_of_field_comes_back_as_it_went():
    order = {
        "size": "LARGE",
        "stock": {"a": str(2**62 + 1)},
        "card": "visa",
        "photo": "AP8=",
        "weight": "NaN",
        "due": "2030-01-31T09:00:00Z",
        "wait": "1.500s",
        "limit": str(2**53 + 1),
        "extra": {"any": [True, None]},
        "detail": {"@type": "type.googleapis.com/google.protobuf.Duration", "value": "1s"},
    }
    back = echoed(order | {"voucher": None, "parts": [{"parts": [{"order_id": 7, "size": 1}]}]})
    assert {name: back[name] for name in order} == order
    assert (back["parts"][0]["parts"][0]["orderId"], back["parts"][0]["parts"][0]["size"]) == ("7", "LARGE")


@pytest.mark.parametrize(
    ("data", "field", "words"),
    [
        ({"orderId": 2**63}, "orderId", "not a valid int64"),
        ({"order_id": "9007199254740993.0"}, "order_id", "pattern"),
        ({"total": -1}, "total", "not a valid uint64"),
        ({"count": 2**31}, "count", "maximum"),
        ({"stock": {"a": 2.0**60}}, "stock.a", "rounded"),
        ({"limit": 2.0**60}, "limit", "rounded"),
        ({"size": "HUGE"}, "size", "SMALL"),
        ({"size": 5}, "size", "enum"),
        ({"card": "a", "voucher": "b"}, "voucher", "together with card"),
        ({"photo": "not base64!"}, "photo", "pattern"),
        ({"parts": [{}, {"due": "2030-01-31"}]}, "parts[1].due", "2030-01-31T09:00:00Z"),
        ({"parts": [{"colour": 1}]}, "parts[0].colour", "not a known field"),
        ({"detail": {"@type": "x/unknown.Type"}}, "detail", "not a valid google.protobuf.Any"),
    ],
)
def test_a_wrong_field_is_named(data, field, words):
    with pytest.raises(WrongInput) as wrong:
        prepared(ECHO, data)
    [problem] = wrong.value.problems
    assert problem.field == field and words in problem.text


@settings(max_examples=80, derandomize=True, deadline=None)
@given(some.dictionaries(some.sampled_from(list(ECHO.schema.fields)), JSON, max_size=2))
def test_input_is_refused_or_else_its_echo_is_good_input(data):
    try:
        once = echoed(data)
    except WrongInput:
        return
    assert echoed(once) == once


async def test_a_small_response_that_would_make_a_huge_result_is_refused(monkeypatch):
    monkeypatch.setattr(messages, "MAX_RESPONSE_VALUES", 5000)
    response = Order(parts=[Order()] * 1000).SerializeToString()
    with pytest.raises(ValueError, match="too many values"):
        await messages.decode([response], Order.DESCRIPTOR)
