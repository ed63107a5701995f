"""Every list that the index holds."""

from contextloop._gateway.console.incidents import INCIDENTS
from contextloop._gateway.console.rulings import RULINGS
from contextloop._gateway.console.stats import STATS
from contextloop._gateway.console.subjects import SUBJECTS

LISTINGS = (SUBJECTS, INCIDENTS, RULINGS, STATS)
