"""What this process has compiled, and why."""

from __future__ import annotations

import collections

from dualmode.runtime import compiler


def compile_report(limit: int = 20) -> str:
    """The time spent compiling, with the `limit` dearest compiles and the line that caused each, as text."""
    recent = list(compiler.recent)
    by_site: collections.defaultdict[str, list[float]] = collections.defaultdict(list)
    for each in recent:
        by_site[str(each.site)].append(each.seconds)
    sites = sorted(by_site.items(), key=lambda item: -sum(item[1]))[:limit]
    dearest = sorted(recent, key=lambda each: -each.seconds)[:limit]
    return "\n".join(
        [
            f"{compiler.totals.count} compiles or loads from the disk cache took {compiler.totals.seconds:.1f} s.",
            "By line:",
            *(f"{sum(times):8.2f} s {len(times):5}x  {site}" for site, times in sites),
            "The dearest:",
            *(f"{each.seconds:8.2f} s  {each.name}, {each.reason} ({each.site})" for each in dearest),
        ]
    )
