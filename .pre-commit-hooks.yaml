- id: verifier-validate
  name: verifier validate
  description: Check verifier specs, and run nothing.
  entry: verifier validate
  language: python
  types: [yaml]
  files: ^specs/
