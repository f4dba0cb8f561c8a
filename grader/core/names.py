"""Tells when two spellings are one user's name."""

import functools
import unicodedata

_BLANK = dict.fromkeys([0x034F, 0x115F, 0x1160, 0x2800, *range(0xFE00, 0xFE10), *range(0xE0100, 0xE01F0)])
"""Characters that show nothing, although Unicode does not class them as controls or formats."""


@functools.lru_cache(maxsize=1 << 16)
def user_key(name: str) -> str:
    """The same for names that differ only in case, spacing, invisible characters or look-alikes of Latin letters.

    Accents count, and so do differences within ASCII, such as `l` and `1`: those are often different people.
    """
    spaced = " ".join(unicodedata.normalize("NFKC", name).translate(_BLANK).split())
    visible = " ".join("".join(each for each in spaced if unicodedata.category(each) not in ("Cc", "Cf")).split())
    # Some letters look Latin in one case alone, so a name that does not pass for Latin is folded first.
    latin = "".join(map(_latin_twin, visible))
    key = latin if latin.isascii() else "".join(map(_latin_twin, visible.casefold()))
    return unicodedata.normalize("NFC", key.casefold())


def _latin_twin(character: str) -> str:
    if character.isascii():
        return character
    from confusable_homoglyphs.confusables import confusables_data  # Unicode's table, which takes a moment to load

    twins = (each["c"] for each in confusables_data.get(character, ()))
    twin: str = next((each for each in twins if each.isascii() and each.isalnum()), character)
    return "I" if twin == "l" and character.isupper() else twin  # the table files every upright stroke under l
