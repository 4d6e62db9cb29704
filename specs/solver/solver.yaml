# A small solver, run once for all four checks. `verifier record specs/solver --update` renews the references.
checks:
  - name: whole-output
    actual:
      run: &solve ${{ platform.python }} heat.py ${{ tmp }}/fields
      log: output
      format: text
    expected: {file: reference/output.txt, format: text}
    tolerance: {rtol: 1e-6, ignore: ["started .*", "Finished in .*"]}

  - name: fields
    actual: {run: *solve, file: "${{ tmp }}/fields"}
    expected: reference/fields
    tolerance: {rtol: 1e-10}

  # These two need no reference: the equation says what they must be.
  - name: heat-is-conserved
    actual: {run: *solve, log: output, metric: Heat, step_range: [0, 1024]}
    bounds: {min: 2 - 1e-12, max: 2 + 1e-12}

  - name: second-order
    actual: {run: *solve, log: output, metric: error, count: 4, transform: "np.log2(value[:-1] / value[1:])"}
    bounds: {min: 1.9, max: 2.1}
    accept_faults: [shifted]  # the three orders are alike
