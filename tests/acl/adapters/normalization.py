import lanewise as lw
from acl.adapters.layers import activated
from acl.registry import adapts


@adapts("softmax")
def softmax(case, x):
    return lw.softmax(x, case.params["axis"], beta=case.params["beta"])


@adapts("log_softmax")
def log_softmax(case, x):
    return lw.log_softmax(x, case.params["axis"], beta=case.params["beta"])


@adapts("batch_normalization")
def batch_normalization(case, x, mean, var, gamma=None, beta=None):
    y = lw.batch_norm(x, mean, var, gamma, beta, epsilon=case.params["epsilon"])
    return activated(y, case.params)


@adapts("instance_normalization")
def instance_normalization(case, x):
    gamma, beta = (float(case.params[name]) for name in ("gamma", "beta"))
    return lw.instance_norm(x, gamma, beta, epsilon=case.params["epsilon"])


@adapts("mean_stddev_normalization")
def mean_stddev_normalization(case, x):
    return lw.layer_norm(x, epsilon=case.params["epsilon"])


@adapts("l2_normalize")
def l2_normalize(case, x):
    return lw.l2_normalize(x, case.params["axis"], epsilon=case.params["epsilon"])


@adapts("local_response_normalization")
def local_response_normalization(case, x):
    options = {name: case.params[name] for name in ("alpha", "beta", "kappa", "is_scaled")}
    mode = case.params["norm_type"].lower()
    return lw.local_response_norm(x, case.params["norm_size"], mode=mode, **options)
