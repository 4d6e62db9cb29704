"""`isolate`: each layer is judged by the error that it makes itself.

Expected runs twice in float64. The first pass is left alone, and gives each layer's total error. In the second, each
layer's output is recorded and then replaced by actual's, so every layer works on what actual's layer was given.
"""

from verifier.isolation.blame import judge
from verifier.isolation.comparison import Isolated, compare

__all__ = ["Isolated", "compare", "judge"]
