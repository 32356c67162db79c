"""An agent for testing the core: each message names what it does."""

import asyncio

from bridge.model import DataPart, InvalidParams, State, TextPart, Unavailable
from bridge.runtime.json_objects import read_object
from bridge.tasks.agent import Agent, Checkpoint, LateReply, Outcome, Progress, Session


def said(text, state=State.COMPLETED):
    return Outcome(state, (TextPart(text),), "test", "test")


class Puppet(Agent):
    """Its state counts the turns of a context. Its token is the Authorization header, if one is sent."""

    input_modes = output_modes = ("text/plain",)
    skills = ()
    state_type = dict

    def __init__(self, kind="puppet"):
        self.kind = kind
        self.turns, self.closed = [], False
        self.go, self.late = asyncio.Event(), asyncio.Queue()

    async def start(self, cache):
        self.cache = cache

    async def close(self):
        self.closed = True

    async def token_for(self, caller, credentials):
        return credentials.authorization

    def check(self, message, caller, state):
        pass

    def open(self, state):
        return PuppetSession(self, state)


class PuppetSession(Session):
    state = None

    def __init__(self, agent, state):
        self.agent, self.state = agent, state

    async def run(self, turn):
        text = turn.message.parts[0].text
        if text == "refuse":
            raise InvalidParams("message", "no longer fits")
        if text == "busy":
            raise Unavailable("Come back later.")
        self.state = {"turns": (self.state or {"turns": 0})["turns"] + 1}
        yield Checkpoint()
        self.agent.turns.append(turn)
        if text.startswith("slow"):
            yield Progress()
            await self.agent.go.wait()
        match text:
            case "ask":
                yield said("Which one?", State.INPUT_REQUIRED)
            case "half an emoji":
                self.state = self.state | {"form": "\ud83d"}
                yield Progress(draft="\ud83d")
                yield Outcome(State.COMPLETED, (TextPart("a\ud83d"), DataPart({"\udce9": 1})), "test", "test")
            case "unstorable reply":
                yield Outcome(State.COMPLETED, (DataPart(object()),), "test", "test")
            case "unstorable progress":
                yield Progress(draft=object())
            case "unstorable state":
                self.state = {"turns": object()}
                yield said("Done.")
            case "time out":
                raise TimeoutError
            case "refuse too late":
                raise InvalidParams("message", "no longer fits")
            case "no outcome":
                return
            case "flood":
                for _ in range(1000):
                    await read_object(b'{"text": "%b"}' % (b"x" * 100_000))
                    await asyncio.sleep(0)
                yield said("The flood was let through.")
            case _ if "large " in text:
                yield said("x" * int(text.split()[-1]))
            case _:
                yield said(f"{text} #{self.state['turns']}")

    async def resume(self, turn):
        yield said("resumed")

    async def linger(self):
        while True:
            yield await self.agent.late.get()

    def abandon(self):
        self.state = None


def late(task, text, reply_id=None, state=State.COMPLETED):
    return LateReply(reply_id or text, task["id"], (TextPart(text),), state)
