"""Tells a database that is unwell from a request that it will never accept."""

from pymongo.errors import OperationFailure

from seml_like.model.errors import DatabaseError

# BadValue, FailedToParse, Unauthorized, TypeMismatch, InvalidPipelineOperator, and an invalid regular expression.
_FOR_GOOD = (2, 9, 13, 14, 168, 51091)


def may_pass(error: DatabaseError) -> bool:
    return not (isinstance(error.__cause__, OperationFailure) and error.__cause__.code in _FOR_GOOD)
