"""A list that costs nothing until it is read."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar, overload

Item = TypeVar("Item")


class Deferred(Sequence[Item]):
    """A list that is worked out when first read. It is stored, pickled and compared as that list."""

    __slots__ = ("_derive", "_items")

    def __init__(self, derive: Callable[[], list[Item]]) -> None:
        self._derive: Callable[[], list[Item]] | None = derive
        self._items: list[Item] = []

    def _list(self) -> list[Item]:
        if (derive := self._derive) is not None:
            self._items = derive()
            self._derive = None
        return self._items

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> list[Item]: ...
    def __getitem__(self, index: int | slice) -> Item | list[Item]:
        return self._list()[index]

    def __len__(self) -> int:
        return len(self._list())

    def __iter__(self) -> Iterator[Item]:
        return iter(self._list())

    def __eq__(self, other: object) -> bool:
        return self._list() == other

    def __repr__(self) -> str:
        return repr(self._list())

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self._list(),)
