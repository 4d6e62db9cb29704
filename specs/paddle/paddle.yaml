description: Dense and sparse matrices under the rules of PaddlePaddle's matrix tests.
defaults:
  requires: [scipy]
  inputs:
    a: matrix.mtx
    left: {random: normal, shape: [4, 16]}
    right: {random: normal, shape: [16, 5]}

checks:
  - name: sparse-times-dense
    description: An absolute or a relative error, whichever allows more.
    actual: {numpy: a.astype('float32') @ right.T}
    expected: {numpy: a.toarray() @ right.T, upcast: float64}
    tolerance: paddle

  - name: csr-against-csc
    description: A sparse array is the matrix that it denotes, in any format.
    actual: {numpy: a.tocsr()}
    expected: {numpy: a.T.tocsr().T}
    tolerance: gtest

  - name: same-structure
    description: The format and the indices must be equal too.
    actual: {numpy: a.tocsr().T.tocsr()}
    expected: {numpy: a.tocsc().T}
    tolerance: {preset: gtest, same: [structure]}

  - name: sampled-product
    description: A product that is computed only where `a` has entries, against the whole one.
    actual: {numpy: (a != 0).multiply(left @ right)}
    expected: {numpy: left @ right, upcast: float64}
    tolerance: {preset: paddle, where: stored}
