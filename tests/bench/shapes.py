"""JSON and cards of a given size, in the shapes that cost the most."""

import json
from functools import cache

_ITEMS = {
    "records": lambda n: json.dumps({"id": n, "name": f"Customer {n}", "total": n * 1.5, "tags": ["a", "b"]}),
    "lists": lambda _: "[]",
    "objects": lambda _: "{}",
    "numbers": lambda n: str(n % 1000),
    "decimals": lambda _: "3.0",
    "nested": lambda _: "[" * 25 + "]" * 25,
    "escapes": lambda _: json.dumps('"\n' * 25_000),
    "commas": lambda _: json.dumps(",[{" * 30_000),
    "keys": lambda n: f'"k{n}":"{n % 10}"',
    "text": lambda _: f'"{"word " * 20_000}"',
    "emoji": lambda _: f'"{"word " * 20_000}😀"',
    "chinese": lambda _: f'"{"订单已发货" * 5000}"',
}


@cache
def json_text(shape, size):
    items = []
    while (size := size - len(item := _ITEMS[shape](len(items)).encode()) - 1) >= 0:
        items.append(item)
    return (b"{%b}" if shape == "keys" else b"[%b]") % b",".join(items)


def _card(*body):
    actions = [{"type": "Action.Submit", "title": "Send"}]
    return {"type": "AdaptiveCard", "version": "1.5", "body": body, "actions": actions}


def _columns(depth):
    if not depth:
        return {"type": "TextBlock", "text": "Cell"}
    return {"type": "ColumnSet", "columns": [{"items": [_columns(depth - 1)]}] * 2}


# Each is close to the 256 kB that Direct Line allows an activity.
CARDS = {
    "inputs": lambda: _card(*({"type": "Input.Text", "id": f"f{n}", "label": f"L{n}"} for n in range(4500))),
    "blocks": lambda: _card(*({"type": "TextBlock", "text": f"Row {n}"} for n in range(6000))),
    "columns": lambda: _card(_columns(11)),
}

# Each has about 4 MB, which only Direct to Engine could bring.
HUGE_CARDS = {
    "huge inputs": lambda: _card(*({"type": "Input.Text", "id": f"f{n}"} for n in range(100_000))),
    "huge blocks": lambda: _card(*({"type": "TextBlock", "text": f"Row {n}"} for n in range(90_000))),
}
