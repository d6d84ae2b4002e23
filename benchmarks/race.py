"""Run contestants in turn, check that they agree, and print their medians."""

from statistics import median


def leaders(document):
    return [(row["item"], row["votes"]) for row in document["rows"]]


def race(work, count, unit, contestants, runs):
    """Each contestant does `count` units of work, and returns its seconds and its top 10."""
    seconds, boards = {name: [] for name in contestants}, []
    for _ in range(runs):
        for name, contestant in contestants.items():
            took, board = contestant()
            boards.append(board)
            if board != boards[0]:
                raise SystemExit(f"{work}: {name} disagrees: {board} against {boards[0]}")
            seconds[name].append(took)
    ours = median(seconds["streamrank"])
    for name, times in seconds.items():
        rate, slowest, fastest = (count / took for took in (median(times), max(times), min(times)))
        ratio = "" if name == "streamrank" else f"{median(times) / ours:.2f}x"
        cells = work, name, f"{rate:,.0f} {unit}/s", f"{slowest:,.0f} to {fastest:,.0f}", ratio
        print("|", " | ".join(cells), "|", flush=True)
