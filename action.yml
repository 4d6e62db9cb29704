name: verifier
description: Run verifier specs, put the summary on the job's page, and keep the reports.

inputs:
  specs:
    description: Specs or folders of them, one to a line.
    default: specs
  command:
    description: run or audit.
    default: run
  options:
    description: More options, as on the command line, such as `--strict --jobs auto`.
    default: ""
  extras:
    description: The extras to install, such as `torch,cuda`.
    default: ""
  out:
    description: The report folder.
    default: verifier-report
  artifact:
    description: The name under which the reports are kept. Each job needs its own; empty keeps none.
    default: verifier-report

runs:
  using: composite
  steps:
    # Into the job's own Python, since the specs call the job's code.
    - name: Install verifier
      shell: bash
      env:
        EXTRAS: ${{ inputs.extras }}
      run: python -m pip install "$GITHUB_ACTION_PATH${EXTRAS:+[$EXTRAS]}"
    - name: Run the specs
      shell: bash
      env:
        SPECS: ${{ inputs.specs }}
        COMMAND: ${{ inputs.command }}
        OPTIONS: ${{ inputs.options }}
        OUT: ${{ inputs.out }}
      run: |
        # shlex splits at spaces and follows quotes, and expands nothing.
        python -P - <<'END'
        import os, shlex, sys
        command, out, specs, options = (os.environ[name] for name in ("COMMAND", "OUT", "SPECS", "OPTIONS"))
        if command not in ("run", "audit"):
            sys.exit("verifier: the input `command` must be run or audit.")
        try:
            words = shlex.split(options.replace("\\\n", ""))
        except ValueError as error:
            sys.exit(f"verifier: the input `options` does not parse: {error}. Check its quotes and backslashes.")
        paths = [line.strip() for line in specs.splitlines() if line.strip()]
        start = [sys.executable, "-m", "verifier", command, "--out", out, "--junit-locations"]
        os.execv(sys.executable, [*start, *words, "--", *paths])
        END
    - name: Show the summary
      if: always()
      shell: bash
      env:
        OUT: ${{ inputs.out }}
      run: if [ -f "$OUT/summary.md" ]; then cat "$OUT/summary.md" >> "$GITHUB_STEP_SUMMARY"; fi
    - name: Keep the reports
      if: always() && inputs.artifact != ''
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: ${{ inputs.out }}
