"""A million checks on 8 threads through 1,000 reloads: `python -m benchmarks.stress`. It reads Linux's /proc."""

import json
import re
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import job
from callvet import Engine

THREADS, CHECKS, RELOADS = 8, 1_000_000, 1000
CITIES = job.words(RELOADS + 1000)


def megabytes() -> float:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1000


def main(folder: Path) -> None:
    """Revision n allows the 1,000 cities from the nth on, so each verdict can be checked against its revision."""
    engine = Engine(job.write_rules(folder, CITIES[:1000]))
    first_city = {engine.status.revision: 0}
    calls = job.valid_calls(2000, CITIES)
    cases = [(json.dumps(call), CITIES.index(call["city"]), "pass") for call in calls]
    cases += [
        (json.dumps(c | {"amount": str(c["amount"])}), CITIES.index(c["city"]), "corrected")
        for c in calls[:200]
    ]
    done = [0] * THREADS

    def work(thread: int) -> int:
        wrong = 0
        for number in range(CHECKS // THREADS):
            while number * THREADS * RELOADS // CHECKS > len(first_city) + 1:  # keep step with the reloads
                time.sleep(0.001)
            text, city, status = cases[(number * 7 + thread) % len(cases)]
            verdict = engine.check("order0", text)
            while verdict.revision not in first_city:  # the swap is a moment ahead of the note of it
                time.sleep(0.001)
            wrong += verdict.status != (
                status if 0 <= city - first_city[verdict.revision] < 1000 else "reject"
            )
            done[thread] += 1
        return wrong

    memory = []
    with ThreadPoolExecutor(THREADS) as pool:
        results = [pool.submit(work, thread) for thread in range(THREADS)]
        for n in range(1, RELOADS + 1):
            while sum(done) < (n - 1) * CHECKS // RELOADS:
                time.sleep(0.001)
            (folder / "lists/cities.yaml").write_text("".join(f"- {city}\n" for city in CITIES[n : n + 1000]))
            assert engine.reload()
            first_city[engine.status.revision] = n
            if n % 200 == 0:
                memory.append(f"{megabytes():.0f} MB at {sum(done):,} checks")
    wrong = sum(result.result() for result in results)
    print(f"{sum(done):,} checks, {len(first_city) - 1:,} reloads, {wrong} wrong verdicts", *memory, sep="\n")
    assert wrong == 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory) / "rules")
