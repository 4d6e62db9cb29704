"""Under `verifier simulate`, a finding fails the test that launched the kernel."""
