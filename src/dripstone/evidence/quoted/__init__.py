"""What the words that a model quotes make of a value that the search did not find.

- Words that spell the value in a way that the search holds back from confirm it.
- Words that spell none, or from which the value demonstrably follows, make it *derived*.
- Words that spell another value give that one. Where code could only guess, the model chooses.
"""

import re

from dripstone.evidence.claims import Claim
from dripstone.evidence.corpus import Corpus
from dripstone.evidence.quoted.backing import Backing
from dripstone.evidence.quoted.moments import of_date, of_time
from dripstone.evidence.quoted.number import of_number
from dripstone.evidence.quoted.text import of_text
from dripstone.evidence.texts import Place
from dripstone.evidence.zones import ZONE
from dripstone.parsing.values import Json

_READERS = {"text": of_text, "number": of_number, "date": of_date, "time": of_time}
_FIGURE_AFTER = re.compile(r"[ :=#]+(?:[A-Z]{2,3} ?|[$€£¥] ?)?-?[0-9][^\n|]{0,24}").match


def backing_for(claim: Claim, value: Json, place: Place, corpus: Corpus) -> Backing | None:
    """`value` is what the model now says the claim's value is, having quoted the words there."""
    is_label = claim.kind != "text" and not re.search("[0-9]", corpus.plain[slice(*place)])
    if is_label and (figure := _FIGURE_AFTER(corpus.plain, place[1])):
        place = place[0], figure.end()  # it has quoted only the name that stands before a figure
    if claim.kind in ("date", "time") and (zone := ZONE(corpus.plain, place[1])):
        place = place[0], zone.end()
    backing = _READERS[claim.kind](claim, value, place, corpus)
    if backing and claim.rule.mark == "copied" and backing.derived:
        values = [each for each in backing.values if each not in backing.derived]
        return Backing(values, backing.place, is_certain=False) if values else None
    return backing
