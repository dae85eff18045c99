"""The colours of classes, in every picture and page."""

import colorsys

# Okabe and Ito's colours, which stay distinct to colour-blind readers.
_PALETTE = ("#e69f00", "#0072b2", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442")
_GOLDEN_RATIO = 0.618
_STRONGEST_TINT = 0.4  # black text must stay legible


def class_colour(code: int) -> str:
    if code < len(_PALETTE):
        return _PALETTE[code]
    channels = colorsys.hsv_to_rgb(code * _GOLDEN_RATIO % 1, 0.7, 0.55 + 0.15 * (code % 3))
    return "#" + bytes(round(255 * channel) for channel in channels).hex()


def tint(colour: str, strength: float) -> str:
    share = _STRONGEST_TINT * min(1, max(0, strength))
    return "#" + bytes(round(255 - share * (255 - c)) for c in bytes.fromhex(colour[1:])).hex()
