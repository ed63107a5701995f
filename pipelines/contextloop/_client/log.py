"""The logger that all of the client writes to."""

import logging

log = logging.getLogger("contextloop")
