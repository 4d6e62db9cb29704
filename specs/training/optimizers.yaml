description: Is the new optimizer no worse? Try `--set new_lr=2e-3` for one that is.
vars: {new_lr: 5e-3, runs: 4}

checks:
  - name: no-worse-than-rmsprop
    description: Each optimizer trains the small GPT from a few seeds. A loss 0.1 higher would be a regression.
    requires: [torch]
    actual: {python: "optimizers.py:final_loss", kwargs: {lr: new_lr, momentum: 0.5}, runs: runs}
    expected: {python: "optimizers.py:final_loss", kwargs: {lr: 5e-3, momentum: 0}, runs: runs}
    tolerance: {atol: 0.1, direction: at_most}
