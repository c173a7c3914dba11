"""Image classifiers, with the `state_dict` keys of Paddle's."""

from dualmode.foundation.exports import export_gathered as _export_gathered
from dualmode.vision.models.alexnet import *
from dualmode.vision.models.densenet import *
from dualmode.vision.models.googlenet import *
from dualmode.vision.models.inceptionv3 import *
from dualmode.vision.models.lenet import *
from dualmode.vision.models.mobilenet import *
from dualmode.vision.models.mobilenetv3 import *
from dualmode.vision.models.resnet import *
from dualmode.vision.models.shufflenetv2 import *
from dualmode.vision.models.squeezenet import *
from dualmode.vision.models.vgg import *

_export_gathered(globals())
