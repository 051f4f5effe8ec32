"""What the page extracts."""

from datetime import date
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel, Field

TASK = "Extract the invoice. Its lines are the goods or services that it charges for."


class Line(BaseModel):
    description: str
    quantity: Decimal | None = Field(gt=0)
    price: Decimal | None = Field(description="Of one unit")


class Invoice(BaseModel):
    supplier: str
    number: str | None
    issued: date | None
    currency: Literal["EUR", "GBP", "USD"] | None
    lines: list[Line]
    total: Decimal
