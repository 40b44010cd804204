"""Ready networks, built from Lanewise's operators and published weights."""

from lanewise.zoo.resnet import ResNet, resnet18, resnet50

__all__ = ["ResNet", "resnet18", "resnet50"]
