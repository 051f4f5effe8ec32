"""The numbers of lists and notes, in the styles that Word and PowerPoint name."""

_ROMAN = ("m", "cm", "d", "cd", "c", "xc", "l", "xl", "x", "ix", "v", "iv", "i")
_WORTH = (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1)


def numeral(number: int, style: str) -> str:
    """A style that is not known, such as numbers in words, gives digits."""
    style, text = style.lower(), ""
    if style == "none":
        return ""
    if "roman" in style and 0 < number < 4000:
        for letters, worth in zip(_ROMAN, _WORTH, strict=True):
            count, number = divmod(number, worth)
            text += letters * count
    elif ("letter" in style or "alpha" in style) and 0 < number < 800:
        text = chr(97 + (number - 1) % 26) * ((number + 25) // 26)  # z is followed by aa, bb
    else:
        return f"{number:02}" if style == "decimalzero" else str(number)
    return text.upper() if "upper" in style or "uc" in style else text
