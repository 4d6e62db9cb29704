"""The JSON schemas, installed as `verifier.schemas`."""
