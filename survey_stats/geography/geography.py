"""What a user declares about their areas."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from survey_stats.core.answers import listed
from survey_stats.core.errors import OptionError
from survey_stats.geography.outlines import GeoJSON


@dataclass(frozen=True)
class Geography:
    """How a population's areas are grouped, named and drawn. US counties and states need none.

    Parameters
    ----------
    levels
        The attributes that hold larger units, such as ``["region", "province"]``. By default,
        each column of the population's own table that puts its areas into groups.
    noun
        What an area is called: ``"district"``, or with its plural ``("Kreis", "Kreise")``.
    names
        The attribute that holds the areas' names. By default ``name`` or ``county``, if present.
    outlines
        GeoJSON, as a file or a dict. Outlines give the maps, and the locations.
    key
        The outlines' property that holds the areas' codes or names. By default the one that
        matches most.
    locations
        Two attributes: longitude and latitude, or x and y in a plane.

    Returns
    -------
    Geography
        The declaration, to give to a population as ``geography=``.

    Examples
    --------
    >>> Geography(["province"], noun="municipality").nouns
    ('municipality', 'municipalities')
    """

    levels: str | Sequence[str] | None = None
    _: KW_ONLY
    noun: str | Sequence[str] | None = None
    names: str | None = None
    outlines: GeoJSON | None = None
    key: str | None = None
    locations: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if self.locations is not None and len(listed(self.locations)) != 2:
            raise OptionError(
                'locations= names two attributes, as in ["longitude", "latitude"]; '
                f"got {self.locations!r}."
            )
        words = ["area"] if self.noun is None else listed(self.noun)
        if len(words) not in (1, 2) or not all(isinstance(x, str) and x for x in words):
            raise OptionError(
                'noun= is a word, or a word and its plural, as in ["Kreis", "Kreise"]; '
                f"got {self.noun!r}."
            )
        if self.key is not None and self.outlines is None:
            raise OptionError("key= names a property of the outlines, so it needs outlines=.")

    @property
    def nouns(self) -> tuple[str, str] | None:
        """The noun and its plural."""
        if self.noun is None:
            return None
        one, *plural = listed(self.noun)
        if plural:
            return one, plural[0]
        if one.endswith("y") and one[-2:-1] not in "aeiou":
            return one, f"{one[:-1]}ies"
        if one.endswith(("s", "x", "ch", "sh")):
            return one, f"{one}es"
        return one, f"{one}s"
