"""The measures behind the learned checks. They see samples and a norm, and no file or database."""
