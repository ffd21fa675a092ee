"""The largest inputs that are read, well above any real footage. Past them a file is refused at once."""

from relgraph.errors import InputError

MAX_FRAME = 10_000_000
MAX_BOXES_PER_FRAME = 5_000
MAX_PIXELS = 50_000_000


def check_image_size(size: tuple[int, int], source: object) -> None:
    """Refuse a width and height that no image has, or that is past the limit."""
    width, height = size
    if min(size) < 1 or width * height > MAX_PIXELS:
        raise InputError(f"{source}: the image size is {width}x{height}, but must be 1 to {MAX_PIXELS:,} pixels")
