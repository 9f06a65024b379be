"""What the command measures. A case takes a `Bench` and yields rows."""

from collections.abc import Callable, Iterator

from suite.bench import Bench
from suite.cases import figures, growth, memory, methods, scripts
from suite.rows import Row

Case = Callable[[Bench], Iterator[Row]]

CASES: dict[str, Case] = {
    "ada": methods.ada,
    "dann": methods.dann,
    "recipes": methods.beyond,
    "segmentation": methods.segmentation,
    "inference": methods.inference,
    "untuned": methods.untuned,
    "scripts": scripts.scripts,
    "top_panel": figures.top_panel,
    "growth": growth.growth,
    "gpu": figures.gpu,
}
SLOW_CASES: dict[str, Case] = {
    "ada_memory": memory.ada,
    "segmentation_memory": memory.segmentation,
}
