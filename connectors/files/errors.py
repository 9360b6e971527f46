"""One line for whatever goes wrong with a file."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from streamnb.engine.errors import RunError


@contextmanager
def about(path: str) -> Iterator[None]:
    try:
        yield
    except EOFError:
        raise RunError(f"{path}: the compressed data is cut short") from None
    except UnicodeError as error:
        raise RunError(f"{path}: {error}: check --encoding") from None
    except (OSError, zlib.error) as error:
        raise RunError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
    except ModuleNotFoundError as error:
        if error.name != "pyarrow":
            raise
        raise RunError(f"{path}: Parquet needs streamnb's `parquet` extra") from None
