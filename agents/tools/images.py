"""`Image`: a picture that a tool's `details` shows to the people who decide."""

import io
from dataclasses import dataclass, field

MAX_BYTES = 1_000_000
MAX_SIDE = 4000
MAX_ALT = 500


@dataclass(frozen=True)
class Image:
    """A PNG file's bytes. `alt` says what it shows, for screen readers, the terminal and the audit log."""

    png: bytes = field(repr=False)
    alt: str
    size: tuple[int, int] = field(init=False)

    def __post_init__(self) -> None:
        if not (isinstance(self.alt, str) and 0 < len(self.alt.strip()) <= MAX_ALT):
            raise ValueError(f"An image's alt must say what it shows, in up to {MAX_ALT} characters.")
        if not isinstance(self.png, bytes):
            raise TypeError(f"An image takes the bytes of a PNG file, not {type(self.png).__name__}.")
        if len(self.png) > MAX_BYTES:
            raise ValueError(f"An image may have {MAX_BYTES:,} bytes, and this has {len(self.png):,}. Make it smaller.")
        object.__setattr__(self, "size", _checked_size(self.png))


def _checked_size(png: bytes) -> tuple[int, int]:
    """The width and height of a valid PNG. It checks every chunk, and decodes no pixel."""
    from PIL.PngImagePlugin import PngImageFile  # only a process that shows an image loads Pillow

    try:
        file = PngImageFile(io.BytesIO(png))
        file.verify()
    except Exception as error:
        raise ValueError(f"An image must be a whole PNG file. Save it as one. ({error})") from None
    if max(file.size) > MAX_SIDE:
        raise ValueError(f"An image may be {MAX_SIDE:,} pixels a side, and this is {file.width:,} by {file.height:,}.")
    if file.is_animated:
        raise ValueError("An image must be a still picture, and this PNG is animated.")
    return file.size
