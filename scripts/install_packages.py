"""Install conda-forge packages without a conda tool: install_packages.py CACHE PREFIX SPEC..."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def main(cache: Path, prefix: Path, specs: list[str]) -> None:
    print("Choosing package versions...", flush=True)
    records = await solve(
        ["conda-forge"],
        specs,
        gateway=Gateway(cache_dir=cache / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    megabytes = sum(record.size or 0 for record in records) // 1_000_000
    print(f"Fetching {len(records)} packages ({megabytes} MB)...", flush=True)
    await install(records, prefix, cache_dir=cache / "packages", show_progress=True)
    print("Installed.", flush=True)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
    # rattler's threads can abort the interpreter while it shuts down, after the work is done.
    os._exit(0)
