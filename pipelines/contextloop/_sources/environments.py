"""Which deployment environments serve users, so that what happens in them bears on a service."""

import re

_NOT_SERVING = re.compile(r"(?i)(?<![a-z])(dev|development|test|testing|qa|stage|staging|preview)(?![a-z])")


def serves_users(environment: str) -> bool:
    return not _NOT_SERVING.search(environment)
