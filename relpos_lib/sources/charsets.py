"""Work out which encoding a text is in, and refuse it rather than misread it."""

import codecs
import re
import unicodedata
from collections import Counter
from contextlib import suppress

_BYTE_ORDER_MARKS = {  # The mark of little-endian UTF-32 begins with that of UTF-16.
    codecs.BOM_UTF32_LE: "UTF-32-LE",
    codecs.BOM_UTF32_BE: "UTF-32-BE",
    codecs.BOM_UTF16_LE: "UTF-16-LE",
    codecs.BOM_UTF16_BE: "UTF-16-BE",
    codecs.BOM_UTF8: "UTF-8",
}
_CONTROL = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1f]")
_SAMPLE = 200_000  # Bytes: enough to guess from, and quick.

# What another code page looks like when it is read as Windows-1252.
_OTHER_SCRIPT = re.compile(r"[À-ÿ]{3}|[^\0-\x7f\xa0‘’“”«»–—…]{4}")
_MISSPELLED = re.compile(
    r"""[a-z][À-ÞŠŒŽŸ]                              # a capital after a small letter
      | [A-Za-z][‚ƒ„†‡ˆ‰‹›˜¡-©¬¯±³µ¶¸-º¼-¿÷][a-z]   # a symbol inside a word
      | ^[ŠŽ]$ | ^[ƒˆ˜¤¦¨¬¯¸][^\0-\x7f]             # no word starts so""",
    re.VERBOSE,
)
_SYMBOLS = "\xa0‘’‚“”„«»–—…•·°§©®™€£¥¢±×µ¼½¾¹²³ªº¡¿´"

# Other Latin code pages give believable letters, but in a mix that no one language uses.
_WESTERN_ALPHABETS = (
    "àâæçéèêëîïôœùûüÿ",  # French, and nearly Dutch
    "äöüßé",  # German
    "áéíñóúü",  # Spanish
    "áàâãçéêíóôõú",  # Portuguese
    "àçèéíìïòóùúü",  # Italian, Catalan
    "åæøäöéèóòô",  # Scandinavian
    "äöõüšž",  # Estonian, Finnish
    "áæðéíóöøúýþ",  # Icelandic, Faroese
)
_OTHER_ALPHABETS = (
    ("cp1250 iso8859-2", "áčďéěíňóřšťúůýž"),  # Czech
    ("cp1250 iso8859-2", "áäčďéíĺľňóôŕšťúýž"),  # Slovak
    ("cp1250 iso8859-2", "ąćęłńóśźż"),  # Polish
    ("cp1250 iso8859-2", "áéíóöőúüű"),  # Hungarian
    ("cp1250 iso8859-2", "ăâîşţ"),  # Romanian
    ("cp1250 iso8859-2", "čćđšž"),  # Croatian, Slovene
    ("cp1254", "âçğıîöşü"),  # Turkish
    ("cp1257", "ąčęėįšųūž"),  # Lithuanian
    ("cp1257", "āčēģīķļņšūž"),  # Latvian
)


def decode(data: bytes, name: str) -> str:
    """Decode UTF-8, UTF-16, UTF-32 or Windows-1252; raise a ValueError for anything else."""
    marked = (encoding for mark, encoding in _BYTE_ORDER_MARKS.items() if data.startswith(mark))
    known = next(marked, None) or _unmarked_utf16(data[:_SAMPLE])
    encoding = known or "UTF-8"
    if _is_binary(data.decode(encoding, "replace")):
        raise ValueError(f"{name} is a binary file, not text: it has NUL or other control bytes")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if known or _is_mostly_utf8(data):
            line = data[: error.start].decode(encoding).count("\n") + 1
            cut_off = error.reason in ("unexpected end of data", "truncated data")
            fault = "cut off inside a character" if cut_off else "damaged or mixed with another"
            raise ValueError(
                f"{name} is in the {encoding} encoding, but {fault} on line {line:,}; "
                "mend that line and save the file as UTF-8"
            ) from None
        with suppress(UnicodeDecodeError):
            if _is_western(data[:_SAMPLE]):
                return data.decode("cp1252")
    else:
        if "\x1b$" not in text:  # ISO 2022 passes for ASCII, but for this escape.
            return text
    raise ValueError(
        f"{name} is in an encoding other than UTF-8, UTF-16, UTF-32 and Windows-1252, probably "
        "an older code page; open it in an editor that shows it properly and save it as UTF-8"
    )


def _is_binary(text: str) -> bool:
    sample = text[:_SAMPLE]
    return "\0" in text or len(_CONTROL.findall(sample)) > len(sample) / 50


def _unmarked_utf16(sample: bytes) -> str | None:
    """In UTF-16 each ASCII character has a zero byte, and its side gives the byte order."""
    zeros = sample.count(0)
    if zeros < len(sample) / 4:
        with suppress(UnicodeDecodeError):
            if not _is_binary(sample.replace(b"\0", b"").decode()):
                return None  # UTF-8, at worst with a few stray zeros.
    for encoding in ("UTF-16-LE", "UTF-16-BE"):
        text = sample.decode(encoding, "replace")
        swapped = sum(text.count(chr(ord(space) << 8)) for space in " \n\r")
        spaced = sum(map(text.count, " \n\r")) > swapped
        if spaced or text.isascii():
            # Other bytes, read in pairs, often land on unassigned or private code points.
            unassigned = sum(unicodedata.category(letter) in ("Cn", "Co") for letter in text)
            if unassigned <= len(text) / 100:
                return encoding
    return None


def _is_mostly_utf8(data: bytes) -> bool:
    """Whether bytes that fail as UTF-8 were still meant as UTF-8, in whole or in part."""
    text = data.decode("UTF-8", "replace")
    invalid = text.count("\ufffd")
    valid = len(text) - len(text.encode("ascii", "ignore")) - invalid
    # Windows-1252 can form a valid sequence by chance (ß“), but hardly ever one of these.
    telltale = re.search(rb"[a-z]\xc3[\x9f-\xbf][a-z\s.,]|\xe2\x80[\x90-\xa6]", data)
    cut_off = invalid == 1 and re.search(rb"(\xe2\x80|\xf0\x9f.?|[a-z ][\xc2\xc3])\Z", data[-3:])
    return valid > invalid or bool(telltale or cut_off)


def _garbled(sample: bytes) -> bool:
    words = {word.decode("cp1252", "replace") for word in sample.split() if not word.isascii()}
    foreign = sum(bool(_OTHER_SCRIPT.search(word)) for word in words)
    misspelled = sum(bool(_MISSPELLED.search(word)) for word in words)
    return foreign > len(words) / 3 or misspelled > len(words) / 10


def _is_western(sample: bytes) -> bool:
    """Almost any bytes decode as Windows-1252, so ask whether the result looks like language."""
    if _garbled(sample):
        return False
    high = bytes(byte for byte in sample if byte > 127)

    def misfits(code_page: str, alphabet: str) -> int:
        letters = Counter(high.decode(code_page, "replace"))
        allowed = alphabet + alphabet.upper() + "İ" + _SYMBOLS
        return sum(count for letter, count in letters.items() if letter not in allowed)

    western = min(misfits("cp1252", alphabet) for alphabet in _WESTERN_ALPHABETS)
    other = min(
        misfits(code_page, alphabet)
        for code_pages, alphabet in _OTHER_ALPHABETS
        for code_page in code_pages.split()
    )
    return other >= western / 2 or other > len(high) / 20
