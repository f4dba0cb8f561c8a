import asyncio
import contextlib
import threading

from grader import Cancelled, Grader, Options, Submission, verify_record

SOURCES = {
    "ada": "def relu(x, out):\n    out.copy_(x.where(x > 0, 0))\n",
    "bob": "def relu(x, out):\n    out.copy_(x)\n",
    "eve": "def relu(x, out):\n    while True:\n        pass\n",
}


async def judge(grader, user, on_progress):
    loop, cancel = asyncio.get_running_loop(), threading.Event()
    grading = asyncio.create_task(
        asyncio.to_thread(
            grader.grade,
            Submission.from_source(SOURCES[user]),
            "relu",
            Options(user=user, mode="test", cases=("length333",)),  # Options(user=user) ranks it
            record=f"{user}.json",
            on_progress=lambda step: loop.call_soon_threadsafe(on_progress, step),
            cancel=cancel,
        )
    )
    try:
        return await asyncio.shield(grading)
    except asyncio.CancelledError:
        cancel.set()  # Cancelling a task does not stop its thread.
        with contextlib.suppress(Cancelled):
            await grading
        raise


async def main():
    with Grader(key="organiser.pem") as grader:
        results = await asyncio.gather(*(judge(grader, user, print) for user in ("ada", "bob")))
        for result in results:
            verified = verify_record(result.record, "organiser.pem.pub")
            print(f"{verified.options.user}: {verified.verdict}")

        steps = asyncio.Queue()
        endless = asyncio.create_task(judge(grader, "eve", steps.put_nowait))
        while (await steps.get()).stage != "checking":
            pass
        endless.cancel()
        await asyncio.wait([endless])
        print("eve: cancelled" if endless.cancelled() else "eve: finished first")


asyncio.run(main())
