"""What a model's reply costs, in US dollars."""

from contextlib import suppress
from decimal import Decimal

MAX_PRICE = 10_000

Price = tuple[float | Decimal, float | Decimal]
"""For a million input tokens, and for a million output tokens."""


def is_price(price: object) -> bool:
    if not (isinstance(price, tuple | list) and len(price) == 2):
        return False
    are_numbers = all(type(each) in (int, float, Decimal) and Decimal(each).is_finite() for each in price)
    return are_numbers and all(0 <= each <= MAX_PRICE for each in price)


def at_price(price: Price, input_tokens: int, output_tokens: int) -> Decimal:
    return (Decimal(str(price[0])) * input_tokens + Decimal(str(price[1])) * output_tokens) / 1_000_000


def at_list_price(name: str, url: str, input_tokens: int, output_tokens: int, cached_tokens: int) -> Decimal | None:
    """A reply's cost at the prices that `genai-prices` ships: that server's, or else those of the model's maker."""
    from genai_prices import Usage, calc_price  # slow to import

    cached = min(cached_tokens, input_tokens)
    usage = Usage(input_tokens=input_tokens, output_tokens=output_tokens, cache_read_tokens=cached)
    # A server that it does not know may be a gateway. A name with a tag, such as deepseek-r1:8b, is a local model's.
    for server in [url] if ":" in name else [url, None]:
        with suppress(LookupError, ValueError):
            return calc_price(usage, name, provider_api_url=server).total_price
    return None
