from support.shared_data import *  # noqa: F403
