"""A nested answer from any model. Run: python examples/recipe.py [MODEL] [DISH]"""

import argparse
import asyncio
import os
import sys

from pydantic import BaseModel, Field

from dripstone import Agent, DripstoneError


class Ingredient(BaseModel):
    name: str
    amount: float = Field(gt=0)
    unit: str = Field(description="Such as g, ml, tbsp or piece")


class Recipe(BaseModel):
    title: str
    ingredients: list[Ingredient] = Field(min_length=1, max_length=15)
    total_time: int = Field(gt=0, description="In minutes")
    steps: list[str] = Field(min_length=1, max_length=12)


async def main(model: str, dish: str, base_url: str | None) -> None:
    chef = Agent(
        name="chef",
        model=model,
        base_url=base_url,
        output_model=Recipe,
        system_prompt="You are a chef. Write short recipes for home cooks.",
    )
    recipe = (await chef(prompt=f"Give me a recipe for {dish}.").collect()).output

    print(f"{recipe.title} ({recipe.total_time} minutes)\n")
    for ingredient in recipe.ingredients:
        print(f"- {ingredient.amount:g} {ingredient.unit} {ingredient.name}")
    print()
    for number, step in enumerate(recipe.steps, 1):
        print(f"{number}. {step}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    embedded = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct"
    parser.add_argument("model", nargs="?", default=os.environ.get("DRIPSTONE_MODEL", embedded))
    parser.add_argument("dish", nargs="?", default="pancakes")
    parser.add_argument("--base-url")
    try:
        asyncio.run(main(**vars(parser.parse_args())))
    except DripstoneError as error:
        sys.exit(str(error))
