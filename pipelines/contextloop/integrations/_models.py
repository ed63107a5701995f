"""Tools' results that are Pydantic models, which two of the frameworks hand over as they are."""

from pydantic import BaseModel


def fields_of(result: object) -> object:
    """A model as its fields, in which `success=False` or an `error` can be seen; anything else as it is."""
    return result.model_dump(warnings=False) if isinstance(result, BaseModel) else result
