"""The types of the ASGI interface."""

from collections.abc import Awaitable, Callable
from typing import Any

# Dictionaries whose keys depend on their `type`.
type Scope = Any
type Message = Any
type Receive = Callable[[], Awaitable[Message]]
type Send = Callable[[Message], Awaitable[None]]
type Application = Callable[[Scope, Receive, Send], Awaitable[None]]
