"""A thread pool with one BLAS thread each, which beats threaded BLAS on cache-sized blocks."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

MOST_HELPERS = 3  # each may hold the transform of a whole record
_controller = cache(ThreadpoolController)
_one_analysis_at_a_time = threading.RLock()  # the BLAS thread count belongs to the whole process
_this_thread = threading.local()


class Workers:
    def __init__(self, pool: ThreadPoolExecutor | None = None, threads: int = 1) -> None:
        self._pool, self._threads = pool, threads
        self._window = 2 * threads
        self._unfinished: set[Future[Any]] = set()
        self._left: list[Callable[[], object]] = []

    def map(self, work: Callable[[Task], Outcome], tasks: Iterable[Task]) -> Iterator[Outcome]:
        """Yield the outcomes in order, so that sums do not depend on timing.

        Only a few are pending, to bound memory.
        """
        if self._pool is None or getattr(_this_thread, "pooled", False):
            yield from map(work, tasks)
            return
        pending: deque[Future[Outcome]] = deque()
        for task in tasks:
            pending.append(self._submit(work, task))
            if len(pending) > self._window:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def start(self, work: Callable[[], Outcome]) -> Callable[[], Outcome]:
        """Begin some work beside the caller's. The function that is returned waits for its outcome."""
        return self._submit(work).result if self._pool else cache(work)

    def leave(self, work: Callable[[], object]) -> None:
        """Begin some work for which only `finish` waits. Without a pool, it is done at once."""
        if self._pool:
            self._left.append(self.start(work))
        else:
            work()

    def finish(self) -> None:
        for wait in self._left:
            wait()

    def run(self, work: Callable[[Task], object], tasks: Iterable[Task]) -> None:
        deque(self.map(work, tasks), maxlen=0)

    def share(self, work: Callable[[Task], Outcome], tasks: Iterable[Task]) -> Iterator[Outcome]:
        """Yield the outcomes in order. The caller does the work, helped by the cores that have nothing else to do."""
        tasks = iter(tasks)
        for own in tasks:
            idle = min(self._threads - 1 - len(self._unfinished), MOST_HELPERS)
            others = deque(self._submit(work, task) for task in islice(tasks, max(idle, 0)))
            yield work(own)
            while others:
                yield others.popleft().result()

    def _submit(self, work: Callable[..., Outcome], *arguments: object) -> Future[Outcome]:
        assert self._pool is not None
        self._unfinished.add(future := self._pool.submit(work, *arguments))
        future.add_done_callback(self._unfinished.discard)
        return future


def on_idle_cores(work: Callable[[Task], Outcome], tasks: Iterable[Task]) -> Iterator[Outcome]:
    """Map as `Workers.share` does, with the workers that this thread has started, if any."""
    workers: Workers | None = getattr(_this_thread, "workers", None)
    return workers.share(work, tasks) if workers else map(work, tasks)


@contextmanager
def start_workers(threads: int, *, large_matrices: bool = False) -> Iterator[Workers]:
    """Start the pool.

    With `large_matrices` the threads go to BLAS instead, so that only one such matrix exists at a time.
    """
    with _one_analysis_at_a_time, _controller().limit(limits=threads if large_matrices else 1, user_api="blas"):
        if large_matrices or threads == 1:
            yield Workers()
            return
        pool = ThreadPoolExecutor(threads, initializer=lambda: setattr(_this_thread, "pooled", True))
        outer, _this_thread.workers = getattr(_this_thread, "workers", None), Workers(pool, threads)
        try:
            yield _this_thread.workers
            _this_thread.workers.finish()
        finally:
            _this_thread.workers = outer
            pool.shutdown(cancel_futures=True)


def in_background(work: Callable[[], Outcome]) -> Future[Outcome]:
    """Run `work` in a daemon thread, which does not hold up the exit of a program that has failed or was stopped."""
    future: Future[Outcome] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
