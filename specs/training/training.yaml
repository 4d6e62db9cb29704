description: A small GPT, really trained. Try `--set lr=5e-4` to see a broken learning rate explained.
vars: {lr: 5e-3}
defaults:
  requires: [torch]

checks:
  - name: loss-curve
    description: Ten losses, each within 5% of those that `verifier record` stored.
    actual:
      run: &train ${{ platform.python }} train.py --lr ${{ lr }} --save ${{ tmp }}/final.pt
      log: output
      metric: loss
      step_range: [1, 10]
    expected: losses.json
    tolerance: {percent: 5}

  - name: golden-values
    description: The same run, which is not repeated, against a file in Megatron-LM's layout.
    actual: {run: *train, log: output, metric: loss}
    expected: {file: golden_values.json, key: lm loss}
    tolerance: {percent: 5}

  - name: resume-is-exact
    description: Five steps, a checkpoint and five more give the same weights as ten steps.
    actual:
      run: |
        ${{ platform.python }} train.py --lr ${{ lr }} --steps 5 --save ${{ tmp }}/half.pt
        ${{ platform.python }} train.py --lr ${{ lr }} --resume ${{ tmp }}/half.pt --save ${{ tmp }}/final.pt
      file: ${{ tmp }}/final.pt
    expected: {run: *train, file: "${{ tmp }}/final.pt"}
    tolerance: exact

  - name: throughput
    description: A floor that any machine meets. Raise it for yours.
    actual: {run: *train, log: output, metric: tokens/s, step_range: [3, 10], reduce: median}
    bounds: {min: 200}
    accept_faults: [doubled, one_element]  # faster is fine
