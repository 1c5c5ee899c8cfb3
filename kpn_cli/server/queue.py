"""Lists are made on one thread, beside the event loop. Those that wait for it are made together.

Much of one list's time is spent once for a whole block, and no list depends on who else is served.
"""

import asyncio
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from kpn_cli.server import answers
from kpn_cli.server.messages import Question
from kpn_cli.serving.model import FittedModel

_Batch = dict[asyncio.Future[answers.Json], Question]


class Queue:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._waiting: dict[tuple[FittedModel, Hashable], _Batch] = {}
        self._worker: asyncio.Task[None] | None = None

    async def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return await asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)

    async def recommended(self, model: FittedModel, asked: Question) -> answers.Json:
        answer: asyncio.Future[answers.Json] = asyncio.Future()
        self._waiting.setdefault((model, answers.kind_of(asked)), {})[answer] = asked
        if not self._worker or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await answer

    async def _work(self) -> None:
        while self._waiting:
            oldest = next(iter(self._waiting))
            await self._answer(oldest[0], self._waiting.pop(oldest))

    async def _answer(self, model: FittedModel, batch: _Batch) -> None:
        try:
            found = await self.call(answers.recommended, model, list(batch.values()))
        # One request's mistake must not fail the others.
        except Exception as error:
            for answer, asked in batch.items():
                if len(batch) > 1:
                    await self._answer(model, {answer: asked})
                elif not answer.cancelled():
                    answer.set_exception(error)
        else:
            for answer, one in zip(batch, found, strict=True):
                if not answer.cancelled():
                    answer.set_result(one)
