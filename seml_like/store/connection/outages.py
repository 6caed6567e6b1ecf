"""Tells a database that is unwell from a request that it will never accept."""

from pymongo.errors import BulkWriteError, OperationFailure, PyMongoError, WriteConcernError

from seml_like.model.errors import DatabaseError

_UNAUTHORIZED, _DUPLICATE_KEY = 13, 11000
# BSONObjectTooLarge, and the two codes of an update that makes a document so.
_TOO_LARGE = (10334, 17419, 17420)
# BadValue, FailedToParse, TypeMismatch, Overflow, PathNotViable, ConflictingUpdateOperators,
# DollarPrefixedFieldName, EmptyFieldName and DottedFieldName.
_BAD_CONTENT = (2, 9, 14, 15, 28, 40, 52, 56, 57, *_TOO_LARGE)
# With InvalidPipelineOperator, and an invalid regular expression.
_FOR_GOOD = (*_BAD_CONTENT, _UNAUTHORIZED, 168, 51091)


def may_pass(error: DatabaseError) -> bool:
    return not (isinstance(error.__cause__, OperationFailure) and error.__cause__.code in _FOR_GOOD)


def is_unauthorized(error: Exception) -> bool:
    return isinstance(error, OperationFailure) and error.code == _UNAUTHORIZED


def lacks_majority(error: Exception) -> bool:
    """The primary has the write, but an election could undo it."""
    in_bulk = isinstance(error, BulkWriteError) and bool(error.details.get("writeConcernErrors"))
    return in_bulk or isinstance(error, WriteConcernError)


def is_about_the_record(error: Exception) -> bool:
    """Whether it says nothing about the database's health, so that other experiments may well be stored."""
    if isinstance(error, BulkWriteError):
        return not lacks_majority(error)
    if isinstance(error, OperationFailure):
        return error.code in _BAD_CONTENT
    return not isinstance(error, PyMongoError)


def duplicates_in(error: BulkWriteError, index: str = "") -> set[int]:
    """The positions of the writes that a unique index refused. Raises the error if anything else went wrong."""
    failures = error.details["writeErrors"]
    if lacks_majority(error) or any(each["code"] != _DUPLICATE_KEY or index not in each["errmsg"] for each in failures):
        raise error
    return {failure["index"] for failure in failures}
