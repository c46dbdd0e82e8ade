import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass


@dataclass
class Timing:
    seconds: list[float]
    elapsed: float

    def milliseconds(self, quantile: float = 0.5) -> float:
        return 1000 * sorted(self.seconds)[math.ceil(quantile * len(self.seconds)) - 1]

    @property
    def rate(self) -> float:
        return len(self.seconds) / self.elapsed

    def __add__(self, other: "Timing") -> "Timing":
        return Timing(self.seconds + other.seconds, self.elapsed + other.elapsed)

    def __str__(self) -> str:
        p50, p99 = self.milliseconds(), self.milliseconds(0.99)
        return f"p50 {p50:8.1f} ms  p99 {p99:8.1f} ms  {self.rate:7.2f} a second"


def timed[T](work: Callable[[T], object], items: Sequence[T], clients: int = 1) -> Timing:
    def one(item: T) -> float:
        started = time.perf_counter()
        work(item)
        return time.perf_counter() - started

    started = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        seconds = list(map(one, items) if clients == 1 else pool.map(one, items))
    return Timing(seconds, time.perf_counter() - started)


def show(label: str, value: object) -> None:
    print(
        f"{label:<52}{value:.2f}" if isinstance(value, float) else f"{label:<52}{value}", flush=True
    )
