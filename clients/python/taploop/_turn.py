"""One send, with its events and approvals."""

import asyncio
import inspect
import warnings
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Self, TypeAlias

from ._cursor import Cursor, discard
from ._errors import TaploopError, ignoring
from ._values import Approval, Decision, Event, TurnResult
from .v1 import taploop_pb2 as pb

if TYPE_CHECKING:
    from ._async import AsyncSession

Approver: TypeAlias = Callable[[Approval], Decision | Awaitable[Decision]]

_INTERRUPT_TIMEOUT = 10
_WAITS = {"approval.requested", "question.asked", "plan.proposed"}
# Under a cap on access, an action that does not exist is denied.
_NO_SUCH_PLUGIN = ("unknown_action", "access_denied")


class AsyncTurn:
    """A session's events, from a send until the turn that handled it has ended."""

    def __init__(self, session: "AsyncSession", request: pb.SendRequest, start: pb.Session) -> None:
        self._session = session
        self._request = request
        self._abandoned = False
        self._waiting = False
        self._follow(start)
        self._sending = asyncio.create_task(session._link.retry(self._send))

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        if self._waiting and not self._abandoned:
            await self._answer()
            self._waiting = False
        sending, cursor = self._sending, self._cursor
        while not (sending.done() and cursor.after >= sending.result().last_event):
            if self._abandoned:
                raise TaploopError("closed", "Read a turn inside its `with` block.")
            if event := await (cursor.next() if sending.done() else cursor.next(sending)):
                self._waiting = event.type in _WAITS
                self._session._saw(event.seq)
                return event
        raise StopAsyncIteration

    async def result(self) -> TurnResult:
        """Waits for the turn to end, passing over the events that were not read."""
        while not self._abandoned:
            with ignoring("events_expired"):
                async for _ in self:
                    pass
                break
            self._cursor.close()
            self._follow(await self._session._state())
        if not self._sending.done() or self._sending.cancelled():
            raise TaploopError("closed", "Read a turn inside its `with` block.")
        return TurnResult._from(self._sending.result())

    def _follow(self, state: pb.Session) -> None:
        self._cursor = Cursor(self._session._link, state.id, state.last_event)
        # A turn that is already running may have asked before this point.
        self._waiting = state.busy

    async def _send(self) -> pb.SendResponse:
        if self._abandoned:
            raise TaploopError("closed", "The turn was left before the server answered.")
        return await self._session._link.request_once("Send", self._request, pb.SendResponse)

    async def _answer(self) -> None:
        session = self._session
        if session._on_approval is None:
            return
        # The list, unlike an event, has the latest warning and nothing that is settled by now.
        while pending := await session.approvals():
            decision = session._on_approval(pending[0])
            if inspect.isawaitable(decision):
                decision = await decision
            with ignoring("unknown_approval"):
                await session.respond(pending[0], decision)
        if session._approvals_only:
            with ignoring(*_NO_SUCH_PLUGIN, "unknown_question"):
                for question in await session.call("question.list"):
                    await session.call("question.decline", {"id": question["id"]})
            with ignoring(*_NO_SUCH_PLUGIN, "unknown_plan"):
                for plan in await session.call("plan.list"):
                    await session.call("plan.respond", {"id": plan["id"], "decision": "reject"})

    async def _leave(self) -> None:
        self._abandoned = True
        self._cursor.close()
        try:
            if not self._sending.done():
                await asyncio.wait_for(self._interrupt(), _INTERRUPT_TIMEOUT)
        except (TimeoutError, TaploopError):
            message = f"Could not interrupt session {self._session.id}. Its turn may be running."
            warnings.warn(message, RuntimeWarning, stacklevel=1)
        finally:
            discard(self._sending)

    async def _interrupt(self) -> None:
        # Unlike `interrupt`, this spares others' turns, and holds even if it overtakes the send.
        request = pb.SendRequest(abort=True)
        request.MergeFrom(self._request)
        await self._session._link.request("Send", request, pb.SendResponse)
        await asyncio.wait([self._sending])
