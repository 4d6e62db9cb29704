"""The Jinja templates, installed as `verifier.templates`."""
