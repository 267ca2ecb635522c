"""Several workers on one port: starting them, replacing one that dies, and adding up their counts.

uvicorn's own supervisor leaves its workers behind when it is killed, and stops them all if one replacement
cannot start, which here only means that somebody is in the middle of editing the rules.
"""

import multiprocessing
import signal
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import wait

from callvet.checking.failures import logger
from callvet.servers.service.metrics import Counts
from callvet.servers.service.worker import STOP_SIGNALS, Service, run_supervised
from callvet.servers.web import SHUTDOWN_SECONDS

TICK_SECONDS = 0.25  # between looks at the workers and their counts
REPORT_SECONDS = 1.0  # how long a busy worker's counts are waited for, before its previous ones are used
RETRY_SECONDS = 3.0  # the wait before replacing a worker that could not start

# Not forks, which would share whatever connections a plugin had opened.
_PROCESSES = multiprocessing.get_context("spawn")


class _Worker:
    def __init__(self, service: Service) -> None:
        self.reports, their_reports = _PROCESSES.Pipe()
        self.totals, their_totals = _PROCESSES.Pipe()
        self.process = _PROCESSES.Process(target=run_supervised, args=(service, their_reports, their_totals))
        self.process.start()
        their_reports.close()
        their_totals.close()
        self.counts: Counts = Counter()
        self.is_ready = False  # it is ready once it has sent its first counts, which it does unasked
        self._owes_report = True

    def ask_for_counts(self) -> None:
        self.receive_counts(0)  # a report that came late is out of date by now
        if not self._owes_report:
            with suppress(OSError):
                self.reports.send(None)
                self._owes_report = True

    def receive_counts(self, seconds: float) -> None:
        with suppress(EOFError, OSError):
            if self._owes_report and self.reports.poll(seconds if self.is_ready else 0):
                self.counts = self.reports.recv()
                self.is_ready, self._owes_report = True, False

    def end(self, seconds: float) -> None:
        self.process.join(seconds)
        self.process.kill()
        self.process.join()
        self.reports.close()
        self.totals.close()


class Supervisor:
    def __init__(self, service: Service, size: int) -> None:
        self._service = service
        self._size = size
        self._workers: list[_Worker] = []
        self._ended_counts: Counts = Counter()  # the counts of workers that ended, so that no total falls
        self._next_start = 0.0
        self._stopping = False

    def run(self, on_ready: Callable[[], None]) -> bool:
        """Serve until a signal says to stop. Returns False at once if one of the first workers cannot start."""
        for number in STOP_SIGNALS:
            signal.signal(number, self._stop)
        try:
            self._fill()
            while not (self._stopping or all(worker.is_ready for worker in self._workers)):
                self._tick()
                if len(self._workers) < self._size:
                    return self._stopping
            if not self._stopping:
                on_ready()
            while not self._stopping:
                self._fill()
                self._tick()
            return True
        finally:
            self._shut_down()

    def _stop(self, *_: object) -> None:
        self._stopping = True

    def _fill(self) -> None:
        while len(self._workers) < self._size and time.monotonic() >= self._next_start:
            self._workers.append(_Worker(self._service))

    def _tick(self) -> None:
        """Collect counts, answer workers that ask for the totals, and remove any that died (its pipe closes)."""
        asking = wait([worker.totals for worker in self._workers], TICK_SECONDS)
        self._collect()
        for worker in list(self._workers):
            if worker.totals in asking:
                try:
                    worker.totals.recv()
                    worker.totals.send(sum((each.counts for each in self._workers), self._ended_counts))
                except (EOFError, OSError):
                    self._remove(worker)
            elif not worker.process.is_alive():  # a process that it forked still holds the pipe
                self._remove(worker)

    def _collect(self) -> None:
        for worker in self._workers:
            worker.ask_for_counts()
        deadline = time.monotonic() + REPORT_SECONDS
        for worker in self._workers:
            worker.receive_counts(max(0, deadline - time.monotonic()))

    def _remove(self, worker: _Worker) -> None:
        worker.end(REPORT_SECONDS)
        self._workers.remove(worker)
        self._ended_counts += worker.counts
        if not worker.is_ready:
            self._next_start = time.monotonic() + RETRY_SECONDS
        if not self._stopping:
            logger.error("worker %s ended with status %s", worker.process.pid, worker.process.exitcode)

    def _shut_down(self) -> None:
        self._stopping = True
        self._service.listener.close()  # or clients would connect, and wait for nobody
        for worker in self._workers:
            worker.process.terminate()
        deadline = time.monotonic() + SHUTDOWN_SECONDS + 5
        while self._workers and time.monotonic() < deadline:
            self._tick()
        for worker in self._workers:
            worker.end(0)
