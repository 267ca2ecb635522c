"""Sharing tasks among processes, and taking their results in order.

The standard library's pools can wait for ever on a worker that is killed, and outlive a parent that is. Here each
worker has a pipe of its own, so either side finds the pipe closed once the other has gone.
"""

import io
import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, redirect_stderr, redirect_stdout, suppress
from itertools import cycle
from multiprocessing.connection import Connection
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


class WorkerError(Exception):
    """A worker could not be started, or ended before it had done its tasks."""


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_workers(
    prepare: Callable[[], Callable[[Task], Result]], tasks: Iterable[Task], count: int
) -> Generator[Result, None, None]:
    """Each of `count` workers calls `prepare` once, for the function that does a task. Closing this ends them.

    `prepare`, the tasks and the results must be fit to pickle.
    """
    with ExitStack() as stack:
        try:
            pipes = [_start(prepare, stack) for _ in range(count)]
            owed: deque[Connection] = deque()
            for task, pipe in zip(tasks, cycle(pipes)):
                pipe.send(task)
                owed.append(pipe)
                if len(owed) == 2 * count:  # so each has its next task at hand, and results do not pile up
                    yield owed.popleft().recv()
            while owed:
                yield owed.popleft().recv()
        except (EOFError, OSError) as error:
            raise WorkerError from error


def _start(prepare: Callable[[], Callable[[Task], Result]], stack: ExitStack) -> Connection:
    context = multiprocessing.get_context("spawn")  # a fork would copy the locks that other threads hold
    ours, theirs = context.Pipe()
    stack.enter_context(ours)
    worker = context.Process(target=_work, args=(prepare, theirs))
    # Ctrl-C reaches every process of the command. A worker inherits this, and leaves the answer to its parent.
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        with theirs:
            worker.start()
        stack.callback(worker.join)
        stack.callback(worker.kill)
    finally:
        signal.signal(signal.SIGINT, handler)
    return ours


def _work(prepare: Callable[[], Callable[[Task], Result]], pipe: Connection) -> None:
    """It ends in silence on any failure. If the fault lies in the task, the parent meets it when it takes over."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows does not hand it down
    with suppress(Exception):
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):  # the parent has said all this
            do = prepare()
        while True:
            pipe.send(do(pipe.recv()))
