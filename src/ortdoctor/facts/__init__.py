"""What is known of a machine, a pack, a target and a proof, as plain data. Nothing here looks at anything."""
