"""Repair against asking again in full, on a real model.

    python -m benchmarks.repair llamacpp/smollm2 --base-url http://127.0.0.1:8080

Each extraction is generated, so its true value is known. The first answer is that value with one
fault planted in it; from then on the model answers. Only its corrections are counted.
"""

import argparse
import copy
import json
import random
from collections import Counter
from contextlib import nullcontext
from typing import Literal
from unittest import mock

from pydantic import BaseModel, Field

from dripstone import Agent, DripstoneError, ModelResponse, Usage
from dripstone.providers.choose import choose_provider
from dripstone.scoring.judging import score

GIVEN = ["Mara", "Oren", "Ilse", "Tovi", "Bram", "Suri", "Remy", "Noor", "Hugo", "Petra", "Ansel"]
FAMILY = ["Venn", "Pell", "Marr", "Lund", "Roe", "Cole", "Hale", "Ott", "Adel", "Finch"]
CITIES = ["Lyon", "Turin", "Porto", "Ghent", "Leeds", "Graz", "Malmo", "Cork"]
GOODS = ["lamps", "chairs", "kettles", "rugs", "clocks", "desks", "vases", "mirrors"]
ROLES = ["engineer", "manager", "analyst"]
PEOPLE_LAYOUTS = [
    ["{name}, {age}, works as {role} in {city}. ", "In {city}, the {role} {name} is {age}. "],
    [
        "We met {name} in {city}. This {role} is {age}. ",
        "{name} is our {role}. Aged {age}, they live in {city}. ",
    ],
    ["Name: {name}\nRole: {role}\nOffice: {city}\nAge: {age}\n\n"],
    ["{name} | {city} | {role} | {age} years\n"],
]
ORDER_LAYOUTS = [
    (
        "{customer} of {city} ordered {listed}, to arrive in {days} days.",
        "{quantity} {product}",
        ", ",
    ),
    (
        "Order for {customer}, {city}\n{listed}\nDue in {days} days.",
        "- {product} x {quantity}",
        "\n",
    ),
    (
        "{customer} rang from {city}. {listed} All must come in {days} days.",
        "They need {product}. Send {quantity}.",
        " ",
    ),
]


class Person(BaseModel):
    name: str
    age: int = Field(ge=18, le=99)
    city: str
    role: Literal["engineer", "manager", "analyst"]


class Line(BaseModel):
    product: str
    quantity: int = Field(gt=0, le=99)


class Order(BaseModel):
    customer: str
    city: str
    days: int = Field(gt=0, le=99, description="Days until delivery")
    lines: list[Line]


def people(rng):
    truth = [
        {"name": f"{given} {rng.choice(FAMILY)}", "age": rng.randint(18, 80)}
        | {"city": rng.choice(CITIES), "role": rng.choice(ROLES)}
        for given in rng.sample(GIVEN, rng.randint(3, 5))
    ]
    forms = rng.choice(PEOPLE_LAYOUTS)
    return "".join(rng.choice(forms).format(**person) for person in truth).strip(), truth


def order(rng):
    lines = [{"product": good, "quantity": rng.randint(2, 60)} for good in rng.sample(GOODS, 4)]
    truth = {"customer": f"{rng.choice(GIVEN)} {rng.choice(FAMILY)}", "city": rng.choice(CITIES)}
    truth |= {"days": rng.randint(2, 30), "lines": lines}
    text, form, separator = rng.choice(ORDER_LAYOUTS)
    listed = separator.join(form.format(**line) for line in lines)
    return text.format(listed=listed, **truth), truth


def with_a_fault(truth, rng):
    answer = copy.deepcopy(truth)
    record = rng.choice(
        answer if isinstance(answer, list) else [answer, rng.choice(answer["lines"])]
    )
    key = rng.choice([key for key in record if key != "lines"])
    fault = rng.choice(["missing", "null", "wrong", "wrong"])
    if fault == "missing":
        del record[key]
    elif fault == "null" or not (key == "role" or isinstance(record[key], int)):
        record[key] = None
    else:
        record[key] = "staff" if key == "role" else rng.choice([0, rng.randint(100, 2000)])
    return {"items": answer} if isinstance(answer, list) else answer


class Planted:
    def __init__(self, real, first):
        self.capabilities, self._real, self._first = real.capabilities, real, first

    async def complete(self, request, context):
        if len(request.messages) == 1:
            return ModelResponse(json.dumps(self._first), Usage())
        return await self._real.complete(request, context)


def trial(seed, real, name, repairing):
    rng, many = random.Random(seed), bool(seed % 2)
    text, truth = (people if many else order)(rng)
    agent = Agent(
        name,
        provider=Planted(real, with_a_fault(truth, rng)),
        output_model=Person if many else Order,
        max_iter=3,
        max_tokens=400,
        temperature=0,
    )
    whole_only = mock.patch("dripstone.corrections.corrector.sites_of", return_value=None)
    with nullcontext() if repairing else whole_only:
        stream = (agent.stream_iterable if many else agent)(f"Extract the data.\n\n{text}")
        try:
            result = stream.collect_sync()
        except DripstoneError as error:
            return "no answer", error
    if any(repair.kind == "withdrawn" for each in result.attempts for repair in each.repairs):
        return "item withdrawn", result
    return "valid but false" if score(result.output, truth).mistakes else "true", result


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model")
    parser.add_argument("--base-url")
    parser.add_argument("--seeds", type=int, nargs=2, default=[2000, 2048], metavar=("FROM", "TO"))
    parser.add_argument("--only-repair", action="store_true", help="for tuning the wording")
    options = parser.parse_args()
    real, name = choose_provider(options.model, options.base_url, None, {}, {})
    totals = {arm: Counter() for arm in ["repair", "whole"][: 1 if options.only_repair else 2]}
    for seed in range(*options.seeds):
        for arm, total in totals.items():
            verdict, run = trial(seed, real, name, repairing=arm == "repair")
            total.update([verdict], calls=len(run.attempts) - 1)
            total.update(input=run.usage.input_tokens, output=run.usage.output_tokens)
            print(seed, arm, verdict, [each.text[:60] for each in run.attempts[1:]], flush=True)
    for arm, total in totals.items():
        print(arm, dict(total))


if __name__ == "__main__":
    main()
