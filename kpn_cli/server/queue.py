"""Requests that arrive in one turn of the event loop have their lists made together.

Much of one list's time is spent once for a whole block, and no list depends on who else is served.
They are made on the loop itself, since handing the GIL to a thread costs more than most lists.
"""

import asyncio
from collections.abc import Hashable

from kpn_cli.server import answers
from kpn_cli.server.messages import Question
from kpn_cli.serving.model import FittedModel

_Block = dict[asyncio.Future[answers.Json], Question]


class Queue:
    def __init__(self) -> None:
        self._waiting: dict[tuple[FittedModel, Hashable], _Block] = {}

    async def recommended(self, model: FittedModel, asked: Question) -> answers.Json:
        loop, key = asyncio.get_running_loop(), (model, answers.kind_of(asked))
        if key not in self._waiting:
            loop.call_soon(lambda: _answer(model, self._waiting.pop(key)))
        self._waiting.setdefault(key, {})[answer := loop.create_future()] = asked
        return await answer


def _answer(model: FittedModel, block: _Block) -> None:
    block = {answer: asked for answer, asked in block.items() if not answer.cancelled()}
    try:
        for answer, one in zip(block, answers.recommended(model, [*block.values()]), strict=True):
            answer.set_result(one)
    # One request's mistake must not fail the others.
    except Exception as error:
        for answer, asked in block.items():
            if len(block) > 1:
                _answer(model, {answer: asked})
            else:
                answer.set_exception(error)
