"""Ready networks, built from Lanewise's operators and published weights."""

from lanewise.zoo.mobilenet import MobileNetV2, mobilenetv2
from lanewise.zoo.resnet import ResNet, resnet18, resnet50

__all__ = ["MobileNetV2", "ResNet", "mobilenetv2", "resnet18", "resnet50"]
