"""Pure rules that turn facts and log text into findings."""
