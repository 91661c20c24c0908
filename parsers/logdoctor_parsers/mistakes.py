"""The common programming errors in training code, each with a plain explanation. To add one, add a row."""

from logdoctor.plugin import Cause, KnownError, Parser, Stop
from logdoctor_parsers._priority import Priority

# What the exception says, a sample of it, what it means, what to do.
_TABLE = (
    (
        r"shapes cannot be multiplied|size mismatch(?! for)|must match the size of tensor|is invalid for input of size"
        r"|Sizes of tensors must match|to match target batch_size|but got \d+ channels instead|Incompatible shapes",
        "RuntimeError: mat1 and mat2 shapes cannot be multiplied (32x64 and 128x10)",
        "Two tensors have shapes that do not fit together.",
        "Print the shapes of the inputs at that line. If it trained for a while, look at the last, smaller batch.",
    ),
    (
        r"stack expects each tensor to be equal size|each element in list of batch should be of equal size",
        "RuntimeError: stack expects each tensor to be equal size, but got [3, 224] and [1, 224]",
        "The samples of one batch differ in shape.",
        "Pad or resize the samples, or pass a collate_fn that does.",
    ),
    (
        r"to be on the same device|expected device \S+ but got device|can't convert cuda\S* device type tensor"
        r"|Input type \(torch\.(cuda\.)?(\w+)\) and weight type \(torch\.(?(1)|cuda\.)\2\)",
        "RuntimeError: Expected all tensors to be on the same device, but found at least two devices",
        "One tensor is on another device than the rest.",
        "Move it with .to(device), or register it as a buffer so that it moves with the model.",
    ),
    (
        r"expected scalar type|must have the same dtype|Found dtype \w+ but expected"
        r"|and (?:bias|weight) type .{0,40} should be the same|to have the same dtype|but got torch\.\w+Tensor instead"
        r"|not implemented for '\w+'|cannot be converted to type \S+ without overflow",
        "RuntimeError: expected scalar type Float but found Half",
        "A value has a data type that this operation cannot take.",
        "Cast it at that line. NumPy gives float64, class labels must be long, and fp16 ends at 65504.",
    ),
    (
        r"modified by an inplace operation|is being used in an in-place operation",
        "RuntimeError: one of the variables needed for gradient computation has been modified by an inplace operation",
        "A tensor that the backward pass needs was changed in place.",
        "Run once with torch.autograd.set_detect_anomaly(True) to find it, then replace += or inplace=True there.",
    ),
    (
        r"backward through the graph a second time",
        "RuntimeError: Trying to backward through the graph a second time",
        "backward() ran twice over the same graph, often because a tensor is carried from one step to the next.",
        "Call .detach() on whatever is kept between steps, such as a hidden state or a running loss.",
    ),
    (
        r"does not require grad and does not have a grad_fn",
        "RuntimeError: element 0 of tensors does not require grad and does not have a grad_fn",
        "The loss is not connected to any trainable parameter.",
        "Look for no_grad(), .detach(), .item() or frozen weights between the model and the loss.",
    ),
    (
        r"Expected to have finished reduction",
        "RuntimeError: Expected to have finished reduction in the prior iteration before starting a new one.",
        "Some parameters took no part in the loss, and DistributedDataParallel waited for their gradients.",
        "Freeze or remove those parameters, or pass find_unused_parameters=True.",
    ),
    (
        r"^FileNotFoundError|No such file or directory",
        "FileNotFoundError: [Errno 2] No such file or directory: 'data/0001.jpg'",
        "A file that the run needs is not there.",
        "Check that path from the job's working directory. If it is a sample, check the whole file list.",
    ),
    (
        r"^UnidentifiedImageError|image file is truncated|failed finding central directory|^BadZipFile"
        r"|pickle data was truncated|^EOFError: Ran out of input|Error while deserializing header",
        "OSError: image file is truncated (4 bytes not processed)",
        "A file is damaged or was only partly written.",
        "If it is a checkpoint, use the one before. If it is a sample, open each once to find it, and leave it out.",
    ),
    (
        r"index out of range in self|Target \d+ is out of bounds",
        "IndexError: index out of range in self",
        "A token id or class label is larger than the embedding or the output layer allows.",
        "Compare the largest id in the data with the vocabulary size or the number of classes.",
    ),
    (
        r"Error\(s\) in loading state_dict",
        "RuntimeError: Error(s) in loading state_dict for Net:",
        "The checkpoint does not match the model.",
        "Compare the listed keys: a 'module.' prefix comes from DataParallel, and other sizes from another config.",
    ),
    (
        r"Expected more than 1 value per channel",
        "ValueError: Expected more than 1 value per channel when training",
        "Batch normalisation got a batch of one sample.",
        "Pass drop_last=True to the DataLoader.",
    ),
    (
        r"Expected to mark a variable ready only once",
        "RuntimeError: Expected to mark a variable ready only once.",
        "DistributedDataParallel got two gradients for one parameter, often from activation checkpointing.",
        "Checkpoint with use_reentrant=False, and turn find_unused_parameters off.",
    ),
    (
        r"invalid device ordinal|No CUDA GPUs are available|Found no NVIDIA driver|not compiled with CUDA"
        r"|no kernel image is available",
        "RuntimeError: CUDA error: invalid device ordinal",
        "The process cannot use the GPU that it asked for.",
        "Check the job's GPU request, CUDA_VISIBLE_DEVICES, and that this PyTorch build supports the card.",
    ),
    (
        r"Too many open files|received 0 items of ancdata",
        "OSError: [Errno 24] Too many open files",
        "The process ran out of file descriptors. Each tensor kept from a DataLoader worker holds one.",
        "Clone what you keep from a batch, or raise `ulimit -n`.",
    ),
    (
        r"^StopIteration",
        "StopIteration",
        "The data iterator ran out before the planned number of steps.",
        "Plan fewer steps, or start the iterator again when it ends.",
    ),
    (
        r"^(?:ModuleNotFound|Import)Error",
        "ModuleNotFoundError: No module named 'apex'",
        "A package is missing or has another version than the code expects.",
        "Check that the job runs in the right environment, with the versions that the project pins.",
    ),
)

PARSER = Parser(
    name="mistakes",
    title="Common programming errors",
    shows="a plain explanation of shape, device, type, autograd and file errors",
    errors=tuple(
        KnownError(regex, Stop(Cause.ERROR, explanation, fix), sample=sample, priority=Priority.GENERAL_CASE - 1)
        for regex, sample, explanation, fix in _TABLE
    ),
)
