"""What a steward can ask and decide. The command line shows it, and adds no logic of its own."""
