"""The page of ``topics --html``: one file, which fetches nothing."""
