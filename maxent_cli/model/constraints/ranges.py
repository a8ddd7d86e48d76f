"""Each target against its own feature's range: the check that needs no solving."""

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from maxent_cli.diagnostics import Diagnostic, Position
from maxent_cli.language.writing import write_number


class TargetInRange(BaseModel):
    """In the statement's own units."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    quantity: str
    low: float
    high: float
    least: float
    greatest: float

    @model_validator(mode="after")
    def _overlaps(self) -> "TargetInRange":
        if self.low > self.greatest or self.high < self.least:
            raise PydanticCustomError(
                "infeasible", "{reach}", {"reach": describe_range(self.quantity, self.least, self.greatest)}
            )
        return self


def describe_range(quantity: str, least: float, greatest: float) -> str:
    low, high = (write_number(end, 10) for end in (least, greatest))
    if low == high:
        return f"{quantity} can only be {low}"
    if low == "-inf" or high == "inf":
        return f"{quantity} can only be " + (f"at most {high}" if low == "-inf" else f"at least {low}")
    return f"{quantity} can only lie between {low} and {high}"


def out_of_range(name: str, position: Position, **target: object) -> Diagnostic | None:
    try:
        TargetInRange.model_validate(target)
    except ValidationError as error:
        return Diagnostic("error", "infeasible", f"no distribution meets `{name}`", position, error.errors()[0]["msg"])
    return None
