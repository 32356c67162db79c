import asyncio
import threading

from bridge.runtime.concurrency import HEAVY, LIGHT, Threads, breathe, in_background
from bridge.runtime.memory import Account, current_account


async def steps(sizes, done):
    async def step(size):
        await breathe(size)
        done.append(size)

    await asyncio.gather(*map(step, sizes))


async def test_other_work_runs_between_heavy_steps():
    done, seen = [], set()
    running = asyncio.create_task(steps([2 * HEAVY] * 5, done))

    while not running.done():
        seen.add(len(done))
        await asyncio.sleep(0)

    assert seen >= {1, 2, 3, 4}


async def test_a_step_does_not_queue_behind_much_larger_ones():
    await steps([8 * HEAVY] * 5 + [2 * LIGHT], done := [])

    assert done[0] == 2 * LIGHT


async def test_a_step_that_is_cancelled_holds_nobody_up():
    first, second = (asyncio.create_task(breathe(2 * HEAVY)) for _ in range(2))
    await asyncio.sleep(0)

    first.cancel()

    await asyncio.wait_for(second, 5)


async def test_one_callers_work_in_the_background_keeps_no_other_caller_waiting():
    async def on_behalf_of(caller, work):
        current_account.set(Account(caller))
        return await in_background(work)

    go_on = threading.Event()
    stuck = [asyncio.create_task(on_behalf_of("ann", lambda: go_on.wait(10))) for _ in range(10)]

    await asyncio.create_task(on_behalf_of("bob", go_on.set))

    assert all(await asyncio.gather(*stuck))


async def test_canceled_work_that_still_runs_keeps_its_callers_thread():
    threads, began, go_on = Threads(2, for_one_caller=1), threading.Event(), threading.Event()
    canceled = asyncio.create_task(threads.run(lambda: (began.set(), go_on.wait(10))))
    await asyncio.to_thread(began.wait)
    canceled.cancel()

    following = asyncio.create_task(threads.run(go_on.is_set))
    await asyncio.sleep(0.05)
    go_on.set()

    assert await following
