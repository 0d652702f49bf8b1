"""Old form: import from diagnosis.fit."""

from ortdoctor.diagnosis.fit import reasons as reasons
