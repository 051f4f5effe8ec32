"""A value in a documented spelling is found at its place, and a near miss is not.

The spellings are written here, with none of the library's code.
"""

import random
import unicodedata
from datetime import date, time, timedelta
from decimal import Decimal

from dripstone import Agent, Source
from tests.fuzzing.values import Answering, holder_of, require_sound

ZEROS = (0x660, 0x6F0, 0x966, 0x9E6, 0xE50, 0xFF10)  # of other scripts
UNITS = "_ one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
UNITS += " sixteen seventeen eighteen nineteen"
TENS = "_ _ twenty thirty forty fifty sixty seventy eighty ninety"
MONTHS = (
    "January February March April May June July August September October November December",
    "Januar Februar März April Mai Juni Juli August September Oktober November Dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "января февраля марта апреля мая июня июля августа сентября октября ноября декабря",
)
NAMES = ("Zoë", "Müller", "José", "Ångström", "Nguyễn", "Øster", "Ann", "Dvořák", "Ελένη", "Lee")
# Nothing here is a figure, or changes the meaning of one. Some letters change length when folded.
FILLER = ("lorem", "ipsum", "Straße", "İçin", "ﬃx", "ﷺ", "😀", "한글", "e\u0301te\u0301", "ǅ", "§")
SETTINGS = ("{}", "is {} here", "is: {}.", "is\n{}\nhere", "| {} |", 'is "{}", then', "is\t{};")


def in_another_script(rng, text):
    zero = rng.choice(ZEROS)
    return "".join(chr(zero + int(each)) if each.isdigit() else each for each in text)


def in_english(number):
    for size, name in ((10**6, "million"), (1000, "thousand"), (100, "hundred")):
        if number >= size:
            many, rest = divmod(number, size)
            return f"{in_english(many)} {name}" + (f" {in_english(rest)}" if rest else "")
    if number < 20:
        return UNITS.split()[number]
    return TENS.split()[number // 10] + (f"-{in_english(number % 10)}" if number % 10 else "")


def number(rng):
    whole, cents, small = rng.randint(1000, 10 ** rng.randint(4, 9)), *rng.sample(range(1, 100), 2)
    amount, head = Decimal(f"{whole}.{cents:02}"), str(whole)[:-3]
    usual = f"{amount:,}"
    pairs = [head[max(end - 2, 0) : end] for end in range(len(head), 0, -2)]
    value, words = rng.choice(
        [
            (amount, str(amount)),
            (amount, usual),
            (amount, usual.translate(str.maketrans(",.", ".,"))),
            (amount, usual.translate(str.maketrans(",.", rng.choice(" \xa0\u202f") + ","))),
            (whole, ",".join([*reversed(pairs), str(whole)[-3:]])),
            (-amount, rng.choice(["({})", "{}-", "-{}", "\u2212{}"]).format(usual)),
            (Decimal(small) / 100, f"{small}%"),
            (small * 10**6 + cents % 10 * 10**5, f"{small}.{cents % 10} million"),
            (small * 1000, f"{small}k"),
            (small + Decimal("0.5"), f"{small}½"),
            (small * 10**4 + 1000 + cents, f"{small}万{1000 + cents}"),
            (whole % 10**8 + 1, in_english(whole % 10**8 + 1)),
            (amount, in_another_script(rng, str(amount))),
        ]
    )
    misses = [value + Decimal("0.01"), value - Decimal("0.001"), value * 10 + 3]
    if value == amount:
        misses += [-value, Decimal(str(value)[1:]) if str(value)[1] != "0" else value + 1]
    return Decimal, words, str(value), str(rng.choice(misses))


def day(rng):
    value = date(1931, 1, 1) + timedelta(rng.randrange(50_000))
    y, m, d = value.year, value.month, value.day
    english, any_name = MONTHS[0].split()[m - 1], rng.choice(MONTHS).split()[m - 1]
    mark = rng.choice("./-")
    words = rng.choice(
        [
            value.isoformat(),
            f"{d:02}{mark}{m:02}{mark}{y}",
            f"{m}{mark}{d}{mark}{y}",
            f"{d:02}{mark}{m:02}{mark}{y % 100:02}",
            f"{d} {any_name} {y}",
            f"{d}. {any_name.upper()} {y}",
            f"{rng.choice([english, english[:3]])} {d}, {y}",
            f"{y}年{m}月{d}日",
            f"{d}\u2013{d + 2} {english} {y}" if d < 26 else f"{d - 2}\u2013{d} {english} {y}",
            in_another_script(rng, value.isoformat()),
        ]
    )
    miss = value + timedelta(rng.choice([-1, 1]))
    return date, words, value.isoformat(), miss.isoformat()


def clock(rng):
    h, m = rng.randrange(24), rng.randrange(60)
    half = rng.choice(["{}m", " {}m", " {}.m."]).format("ap"[h // 12])
    words = rng.choice([f"{h:02}:{m:02}", f"{h}h{m:02}", f"{h % 12 or 12}:{m:02}{half}"])
    misses = [time(h, (m + 1) % 60), time((h + 1) % 24, m)]
    misses += [time((h + 12) % 24, m)] * ("m" in words)
    return time, words, time(h, m).isoformat(), rng.choice(misses).isoformat()


def name(rng):
    value = " ".join(rng.sample(NAMES, rng.randint(2, 4)))
    words = rng.choice([str, str.upper, str.lower])(value)
    words = unicodedata.normalize(rng.choice(["NFC", "NFD"]), words)
    if rng.random() < 0.3:
        words = "".join(each for each in words if not unicodedata.combining(each))
    words = words.replace(" ", rng.choice([" ", "  ", "\n", "\xa0", "-", ", "]))
    return str, words, value, rng.choice([value[1:], value[:-1], f"{value}x", f"{value}++"])


async def trial(seed):
    rng = random.Random(f"spellings {seed}")
    spell = rng.choice([number, number, day, clock, name])
    kind, words, value, miss = spell(rng)
    before, after = (" ".join(rng.choices(FILLER, k=rng.randrange(6))) for _ in range(2))
    source = Source(
        text=f"{before} {rng.choice(SETTINGS).format(words)} {after}".strip(), checked=False
    )

    async def place_of(given):
        model = Answering(lambda _: {"first": given})
        result = await Agent("test", provider=model, output_model=holder_of(kind))(source).collect()
        require_sound(result.evidence)
        return result.evidence.get(("first",))

    span, wrong = await place_of(value), await place_of(miss)
    assert span, f"{value} is not found in {source.text!r}"
    assert span.text in words, f"{value} is placed at {span.text!r} in {source.text!r}"
    assert not wrong, f"{miss} is found at {wrong.text!r} in {source.text!r}"
    return spell.__name__
