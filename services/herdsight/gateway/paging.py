"""The pages of the list calls."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row

from herdsight.errors import HerdsightError

PAGE, LARGEST_PAGE = 100, 1000


def page_size(request: Any) -> int:
    return int(min(request.page_size or PAGE, LARGEST_PAGE))


def paging(request: Any) -> tuple[int, int]:
    """Where a page starts, and how many rows it has."""
    token = request.page_token or "0"
    if not (token.isascii() and token.isdigit() and len(token) < 19):
        raise HerdsightError("the page token is not from an earlier page")
    return int(token), page_size(request)


def next_token(rows: Sequence[Row[Any]], size: int, column: str) -> str:
    """`rows` holds one more than a page if there is another."""
    return str(getattr(rows[size - 1], column)) if len(rows) > size else ""
