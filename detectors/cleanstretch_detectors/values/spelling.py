"""Names that are plainly the same, though they differ in letter case, separators or Unicode form."""

import re
import unicodedata
from fnmatch import fnmatchcase
from functools import lru_cache

_BETWEEN_WORDS = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[-\s.]")
_INVISIBLE = re.compile(r"[\u00ad\u200b-\u200f\u2060\ufeff]")


@lru_cache(maxsize=4096)
def _snake_case(name: str) -> str:
    plain = _INVISIBLE.sub("", unicodedata.normalize("NFKC", name)).strip()
    return _BETWEEN_WORDS.sub("_", plain).casefold()


def bare_name(name: str) -> str:
    """Equal for `refund_order`, `Refund-Order` and `refundOrder`."""
    return _snake_case(name).replace("_", "")


def fits_glob(name: str, glob: str) -> bool:
    """Separators count in a glob, so that `get_*` takes `GetOrder` and leaves `getaway`."""
    if "[" in glob:
        return fnmatchcase(name, glob)
    return fnmatchcase(_snake_case(name), _snake_case(glob)) or bare_name(name) == bare_name(glob)
