"""Old form: import from facts.superseded."""

from ortdoctor.facts.superseded import superseded as superseded
from ortdoctor.facts.superseded import with_earlier_pins as with_earlier_pins
