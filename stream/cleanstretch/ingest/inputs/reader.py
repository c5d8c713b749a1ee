"""What a reader of one JSON format declares. `json_file.READERS` lists them."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from cleanstretch.ingest.inputs.transcripts import Transcript
from cleanstretch.ingest.otlp.records import Batch

Document = dict[str, Any]


class Reader(NamedTuple):
    recognises: Callable[[Document], bool]
    """By its keys alone, and without raising."""
    read: Callable[[Iterator[Document]], Iterator[Batch | Transcript]]
    """Gets each stretch of a file's documents that it recognises. An InputError is given the file and line."""
    is_log: bool = False
    """It also gets every later document of the file, and a last line that is still being written is left out."""
