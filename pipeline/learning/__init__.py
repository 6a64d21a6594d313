"""The measures behind the learned checks. They see samples and a norm, and no file or database.

Start with `pull_review`, which calls all the others, and `habits`, which has the test that most of them use.
"""
