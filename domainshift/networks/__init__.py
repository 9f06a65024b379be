"""The networks, built from stock Keras layers so that they load without this package."""

from domainshift.networks import adaptation
from domainshift.networks.digits import digits_convnet
from domainshift.networks.fcn import fcn
from domainshift.networks.own import from_file
from domainshift.networks.resnet import resnet

__all__ = ["adaptation", "digits_convnet", "fcn", "from_file", "resnet"]
