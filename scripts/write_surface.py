"""Pin a release's public surface, and some pickles that it writes, in `tests/golden/releases/`.

Run it once for each release, with that release first on the path:

    PYTHONPATH=<checkout of the release> python scripts/write_surface.py 0.1.0
"""

import argparse
import inspect
import json
import os
import pickle
import sys
import tempfile
import zipfile
from pathlib import Path

import dualmode as paddle
from dualmode.compat.lookup import load
from dualmode.compat.paths import MIRRORS, NAMES
from dualmode.foundation import flags

RELEASES = Path(__file__).resolve().parent.parent / "tests" / "golden" / "releases"

#: The modules that have a file and are public: Paddle has their path, or the docs name them. `a.b,c` is a.b and a.c.
_PUBLIC = """
    tensor nn.functional nn nn.layer amp autograd device distributed distribution framework hapi incubate inference io
    jit metric optimizer profiler static utils vision dataset fft geometric linalg reader regularizer signal text
    version compat errors interop testing
    amp.grad_scaler autograd.py_layer dataset.cifar,common,flowers,imdb,imikolov,mnist,uci_housing device.cuda
    distributed.collective,fleet,parallel distribution.distribution,kl,transform framework.core
    hapi.callbacks,model,model_summary incubate.nn incubate.nn.functional io.dataloader,reader
    io.dataloader.batch_sampler,collate,dataset,sampler,worker jit.api,translated_layer metric.metrics
    nn.clip,decode,init,initializer,quant,utils
    nn.functional.activation,common,conv,distance,flash_attention,loss,norm,pooling
    nn.layer.activation,common,container,conv,layers,loss,norm,pooling,rnn,transformer
    optimizer.adam,lbfgs,lr,optimizer,sgd static.amp,nn static.nn.common,control_flow,sequence_lod
    tensor.array,attribute,creation,logic,manipulation,random utils.cpp_extension,download,unique_name
    vision.datasets,image,models,ops,transforms vision.datasets.cifar,folder,mnist
    vision.models.alexnet,densenet,lenet,mobilenetv3,resnet,shufflenetv2,squeezenet,vgg
    vision.transforms.functional,transforms
    fluid.layers,dygraph fluid
    fluid.average,backward,clip,compiler,contrib,core,data_feeder,dataset,executor,framework,initializer,io,lod_tensor
    fluid.metrics,nets,optimizer,parallel_executor,profiler,reader,regularizer
    fluid.contrib.layers,mixed_precision,optimizer fluid.contrib.layers.rnn_impl
    fluid.contrib.mixed_precision.fp16_lists,fp16_utils
    fluid.dygraph.base,checkpoint,jit,learning_rate_scheduler,nn,parallel
    fluid.layers.control_flow,detection,distributions,io,learning_rate_scheduler,loss,metric_op,nn,sequence_lod,tensor
"""
#: Names that modules without an `__all__` showed by accident.
_STRAYS = {
    "distribution.distribution": {"as_value", "parameters", "sum_last", "times_log"},
    "fluid.initializer": {"Tensor", "own_stream"},
    "io.dataloader.dataset": {"Sample", "Unsized"},
    "io.dataloader.sampler": {"Index"},
}
_PLAIN = (bool, int, float, str, type(None))


def public_paths():
    for word in _PUBLIC.split():
        package, dot, modules = word.rpartition(".")
        yield from (package + dot + module for module in modules.split(","))
    yield ""


def is_ours(value):
    return (getattr(value, "__module__", None) or "").partition(".")[0] == "dualmode"


def _is_plain(value):
    return all(map(_is_plain, value)) if isinstance(value, (tuple, list)) else type(value) in _PLAIN


def signature_of(value):
    """The parameters as source, with `...` for a default that is not plain data. Empty for what is not called."""
    try:
        parameters = inspect.signature(value).parameters.values() if is_ours(value) else None
    except (TypeError, ValueError):
        parameters = None
    if parameters is None:
        return ""
    bare = [
        each.replace(annotation=each.empty, default=each.default if _is_plain(each.default) else ...)
        if each.default is not each.empty
        else each.replace(annotation=each.empty)
        for each in parameters
    ]
    return str(inspect.Signature(bare)).replace("=Ellipsis", "=...").replace(", ", ",")


def _members(cls):
    """What our own classes in the hierarchy define, special methods included."""
    owners = [owner for owner in cls.__mro__ if is_ours(owner)]
    found = {name: member for owner in owners for name, member in vars(owner).items()}
    names = [
        name
        for name, member in found.items()
        if name[0] != "_" or (name[:2] == "__" and inspect.isfunction(member) and is_ours(member))
    ]
    return {name: signature_of(getattr(cls, name, None)) for name in sorted(names) if name != "__init__"}


def _own_names(module):
    """The names that `import *` gives, and the others that the module itself defines."""
    contents = {name: value for name, value in vars(module).items() if name[0] != "_" and not inspect.ismodule(value)}
    defined = [name for name, value in contents.items() if getattr(value, "__module__", None) == module.__name__]
    if "__all__" in vars(module):
        starred = [name for name in module.__all__ if not inspect.ismodule(getattr(module, name))]
        is_namespace = module.__name__ == "dualmode.version"
        return starred, list(contents) if is_namespace else [name for name in defined if name[0].isupper()]
    # Packages and fluid's modules import in order to offer. The other modules import in order to use.
    if "__init__" in module.__file__ or module.__name__.startswith("dualmode.fluid"):
        return [name for name, value in contents.items() if is_ours(value) or not callable(value)], []
    return defined, []


class _Pin:
    """Each object is described under the first name that leads to it. Later names refer to that one."""

    def __init__(self):
        self.modules, self.first_names, self.classes = {}, {}, {}

    def add(self, path, starred, others):
        module = load(path)
        entry = self.modules.setdefault(path, {})
        for name in sorted({*starred, *others} - {"annotations", *_STRAYS.get(path, ())}):
            value = getattr(module, name)
            if name not in starred:
                _append(entry, "not_starred", name)
            if not (callable(value) and is_ours(value)):
                _append(entry, "values", name)
            elif value in self.first_names:
                home, first = self.first_names[value]
                _append(entry.setdefault("same_as", {}), home, name if name == first else f"{name}={first}")
            else:
                self.first_names[value] = path, name
                entry.setdefault("calls", {})[name] = signature_of(value)

    def describe_classes(self):
        for cls, (path, name) in self.first_names.items():
            if inspect.isclass(cls):
                base = next((each for each in cls.__mro__[1:] if each in self.first_names), None)
                inherited = _members(base) if base else {}
                members = [key + text for key, text in _members(cls).items() if inherited.get(key) != text]
                is_importable = getattr(sys.modules[cls.__module__], cls.__qualname__, None) is cls
                entry = {
                    "base": base and ":".join(self.first_names[base]),
                    "pickled_as": is_importable and f"{cls.__module__.partition('.')[2]}:{cls.__qualname__}",
                    "members": members,
                }
                self.classes[f"{path}:{name}"] = {key: value for key, value in entry.items() if value}


def _append(entry, key, word):
    entry[key] = f"{entry.get(key, '')} {word}".lstrip()


def surface():
    pin, with_files = _Pin(), list(public_paths())
    found = {path: _own_names(load(path)) for path in with_files}
    for path in dict.fromkeys([*with_files, *NAMES]):
        listed = [word.partition("=")[0] for words in NAMES.get(path, {}).values() for word in words.split()]
        starred, others = found.get(path) or (([], []) if "__file__" in vars(load(path)) else (listed, []))
        pin.add(path, starred, [*others, *listed, *([] if path else ["__version__"])])
    pin.describe_classes()
    return {
        "flags": flags._DEFAULTS | flags._paddle_only,
        "mirrors": {path: " ".join(sources) for path, sources in MIRRORS.items()},
        "modules": pin.modules,
        "classes": pin.classes,
    }


def pickled_objects():
    """`tests/golden/test_surface.py` knows these values."""
    spec = paddle.static.InputSpec([None, 2], "float32", "x")
    layer = paddle.nn.Sequential(paddle.nn.Linear(2, 1), paddle.nn.ReLU())
    layer.set_state_dict({"0.weight": paddle.to_tensor([[1.0], [2.0]]), "0.bias": paddle.to_tensor([0.5])})
    schedule = paddle.optimizer.lr.StepDecay(0.5, step_size=1, gamma=0.5)
    with tempfile.TemporaryDirectory() as folder:
        paddle.jit.save(layer, os.path.join(folder, "model"), [spec])
        part = paddle.jit.load(os.path.join(folder, "model")).sublayers()[0]
    return {
        "tensor": paddle.to_tensor([1, 2, 3], "int16"),
        "dtype": paddle.bfloat16,
        "place": paddle.CPUPlace(),
        "function": paddle.add,
        "spec": spec,
        "layer": layer,
        "training": (layer, paddle.optimizer.Momentum(schedule, parameters=layer.parameters())),
        "to_static": paddle.jit.to_static(pickle.loads(pickle.dumps(layer)), input_spec=[spec]),
        "loaded_part": part,
    }


def _render(pinned):
    """A line for each module or class."""
    tables = []
    for title, table in pinned.items():
        rows = [f"{json.dumps(key)}:{json.dumps(row, separators=(',', ':'))}" for key, row in table.items()]
        tables.append(f'"{title}":{{\n' + ",\n".join(rows) + "\n}")
    return "{\n" + ",\n".join(tables) + "\n}\n"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("release")
    release = parser.parse_args().release
    RELEASES.mkdir(exist_ok=True)
    (RELEASES / f"{release}.json").write_text(_render(surface()))
    with zipfile.ZipFile(RELEASES / f"{release}.pickles.zip", "w") as archive:
        for label, value in pickled_objects().items():
            archive.writestr(zipfile.ZipInfo(label), pickle.dumps(value), zipfile.ZIP_DEFLATED)
