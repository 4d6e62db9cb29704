checks:
  - name: loss
    actual: {log: train.log, metric: loss, count: 3}
    expected: [5.27, 4.06, 3.32]
    tolerance: {percent: 5}
