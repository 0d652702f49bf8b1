"""The set-up wizard."""

from ortdoctor.gui.wizard.flow import SetupWizard

__all__ = ["SetupWizard"]
