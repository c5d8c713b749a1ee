"""What a reader of one JSON format declares. `json_file.READERS` lists them."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from cleanstretch.ingest.inputs.transcripts import Transcript
from cleanstretch.ingest.otlp.records import Batch

Document = dict[str, Any]


class Reader(NamedTuple):
    recognises: Callable[[Document], bool]
    """Whether a document is in this format. It must go by the keys alone, and never raise."""
    read: Callable[[Iterator[Document]], Iterator[Batch | Transcript]]
    """Reads consecutive documents that it recognises. The caller adds the file and line to an InputError."""
    is_log: bool = False
    """The format is a log: this reader gets the rest of the file too, without a last line that is still being
    written.
    """
