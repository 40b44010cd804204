import lanewise as lw
from acl.layers import activated, require_plain
from acl.registry import adapts


@adapts("softmax")
def softmax(case, x):
    require_plain(x, "softmax")
    return lw.softmax(x, case.params["axis"], beta=case.params["beta"])


@adapts("batch_normalization")
def batch_normalization(case, x, mean, var, gamma=None, beta=None):
    y = lw.batch_norm(x, mean, var, gamma, beta, epsilon=case.params["epsilon"])
    return activated(y, case.params)
