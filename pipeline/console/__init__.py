"""The web console. It only shows what `steward` answers, and only `app`, `guard` and the pages import Flask."""
