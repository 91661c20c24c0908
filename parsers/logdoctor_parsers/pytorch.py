"""What PyTorch, CUDA, NCCL and gloo print when a process fails. These patterns also classify exceptions.

torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 1.50 GiB.
[Rank 3] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9100, OpType=ALLREDUCE)
"""

from logdoctor.plugin import Cause, KnownError, NonFinite, Parser, Pattern, Role, Stop

PARSER = Parser(
    name="pytorch",
    title="PyTorch, CUDA, NCCL",
    shows="memory, device, hardware, loader and collective failures",
    patterns=(
        Pattern(
            "gpu_memory",
            r"(?P<message>(?:(?<![a-z] )(?:CUDA|HIP|MPS backend|XPU) (?:error: )?|(?:error=\d|error \(\d\)) ?: )out of memory"
            r"(?:\. Tried.{0,600}|(?=$|[.(]| \(| at ))|CU(?:BLAS|DNN)_STATUS_ALLOC_FAILED|OOM when allocating tensor"
            r"|RESOURCE_EXHAUSTED: Out of memory)",
            Stop(Cause.GPU_MEMORY),
            cues=("out of memory", "alloc_failed", "oom when"),
            sample="CUDA out of memory. Tried to allocate 64.00 MiB (GPU 0; 10.76 GiB total capacity)",
        ),
        Pattern(
            "shared_memory",
            r"Unexpected bus error encountered in worker|killed by signal: Bus error|unable to write to file </torch_"
            r"|unable to allocate shared memory|Error while creating shared memory segment",
            Stop(Cause.SHARED_MEMORY),
            cues=("bus error", "</torch_", "shared memory"),
            sample="ERROR: Unexpected bus error encountered in worker. This might be caused by insufficient shared memory",
        ),
        Pattern(
            "probability_assert",
            r"Assertion `(?:input_val >= zero|\*input >= \d\.)",
            Stop(Cause.NAN, "binary cross-entropy got a value outside 0 to 1, which means a NaN or a missing sigmoid"),
            cues=("assertion `",),
            sample="Loss.cu:94: block: [3,0,0], thread: [17,0,0] Assertion `input_val >= zero && input_val <= one` failed.",
        ),
        Pattern(
            "label_assert",
            r"Assertion `(?:cur_target|t) >= \d && \w+ < n_classes",
            Stop(Cause.DEVICE_ASSERT, "A class label is negative, or not below the number of classes."),
            cues=("assertion `",),
            sample="Loss.cu:250: block: [0,0,0], thread: [4,0,0] Assertion `t >= 0 && t < n_classes` failed.",
        ),
        Pattern(
            "index_assert",
            r"Assertion `[^`]{0,200}(?:srcSelectDimSize|out of bounds)",
            Stop(Cause.DEVICE_ASSERT, "An index is out of range, often a token id past the end of the embedding."),
            cues=("assertion `",),
            sample="Indexing.cu:1146: block: [3,0,0], thread: [32,0,0] Assertion `srcIndex < srcSelectDimSize` failed.",
        ),
        Pattern(
            "device_assert",
            r"thread: \[[\d,]+\] Assertion |CUDA error: device-side assert triggered",
            Stop(Cause.DEVICE_ASSERT),
            cues=("assertion `", "device-side assert"),
            sample="CUDA error: device-side assert triggered",
            priority=-1,
        ),
        Pattern(
            "hardware",
            r"(?P<message>uncorrectable (?:ECC|NVLink) error|NVRM: Xid.{0,120}|GPU has fallen off the bus|GPU is lost)",
            Stop(Cause.HARDWARE),
            cues=("uncorrectable", "nvrm", "off the bus", "gpu is lost"),
            sample="CUDA error: uncorrectable ECC error encountered",
        ),
        Pattern(
            "timeout",
            r"(?:Watchdog caught collective|timed out in blocking wait|Timed out waiting \d+ms for (?:send|recv)"
            r"|watchdog got stuck)(?P<message>.{0,220})",
            Stop(Cause.PEER_TIMEOUT),
            cues=("watchdog", "timed out"),
            sample="[Rank 3] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9100, OpType=ALLREDUCE)",
        ),
        Pattern(
            "worker_segfault",
            r"Unexpected segmentation fault encountered in worker",
            Stop(
                Cause.SEGFAULT,
                "It happened in a DataLoader worker, so suspect a decoder and the file that it was reading.",
            ),
            cues=("segmentation fault",),
            sample="ERROR: Unexpected segmentation fault encountered in worker.",
        ),
    ),
    errors=(
        KnownError(
            r"^OutOfMemoryError|^ResourceExhaustedError", Stop(Cause.GPU_MEMORY), sample="OutOfMemoryError: CUDA"
        ),
        KnownError(
            r"DefaultCPUAllocator: (?:can't allocate|not enough) memory",
            Stop(Cause.HOST_MEMORY),
            sample="RuntimeError: DefaultCPUAllocator: can't allocate memory: you tried to allocate 9000000000 bytes.",
        ),
        KnownError(
            r"DataLoader worker \(pid \d+\) is killed by signal: (?P<signal>Killed|Terminated|Segmentation fault|Aborted|Hangup)",
            Stop(
                Cause.SIGNAL, "The victim was a DataLoader worker; the traceback only shows where the main process was."
            ),
            sample="RuntimeError: DataLoader worker (pid 4250) is killed by signal: Killed.",
        ),
        KnownError(
            r"DataLoader worker \(pid.{1,200}\) exited unexpectedly|Caught \w+ in (?:DataLoader worker|replica|pin memory)",
            Stop(Cause.WRAPPER, "A DataLoader worker or replica failed."),
            sample="ValueError: Caught ValueError in DataLoader worker process 0.",
            priority=1,
        ),
        KnownError(
            r"DataLoader timed out after",
            Stop(
                Cause.ERROR,
                "A DataLoader worker delivered nothing in time.",
                "Check the storage, and try num_workers=0.",
            ),
            sample="RuntimeError: DataLoader timed out after 60 seconds",
        ),
        KnownError(
            r"PytorchStreamWriter failed writing|unexpected pos \d+ vs \d+",
            Stop(Cause.DISK_FULL, "A checkpoint could not be written, which nearly always means a full disk or quota."),
            sample="RuntimeError: [enforce fail at inline_container.cc:424] . unexpected pos 4096 vs 3984",
        ),
        KnownError(
            r"(?:gloo|NCCL|Dist\w+Error).{0,300}(?:Connection (?:closed|reset) by peer|Broken pipe|remote process exited"
            r"|communicator was aborted)|ncclRemoteError|NCCL communicator was aborted|Connection closed by peer",
            Stop(Cause.PEER_LOST),
            sample="RuntimeError: [gloo/transport/tcp/pair.cc:537] Read error: Connection reset by peer",
        ),
        KnownError(
            r"^Dist(?:Backend|Store|Network)Error|NCCL error|Socket Timeout",
            Stop(Cause.PEER_LOST),
            sample="DistBackendError: NCCL error in: ProcessGroupNCCL.cpp:1970, unhandled system error",
            priority=-1,
        ),
        KnownError(
            r"illegal memory access|unspecified launch failure|misaligned address",
            Stop(
                Cause.ERROR,
                "A CUDA kernel failed. Kernels run asynchronously, so the traceback may point at a later, innocent line.",
                "Rerun with CUDA_LAUNCH_BLOCKING=1. If the place changes from run to run, try another GPU.",
            ),
            sample="RuntimeError: CUDA error: an illegal memory access was encountered",
        ),
        KnownError(
            r"Function '(?P<metric>\w+)' returned nan values",
            NonFinite(role=Role.GRAD_NORM, stops=True),
            sample="RuntimeError: Function 'SqrtBackward0' returned nan values in its 0th output.",
        ),
        KnownError(
            r"Expected parameter (?P<metric>\w+) .{0,400}found invalid values",
            NonFinite(role=Role.OTHER, stops=True),
            sample="ValueError: Expected parameter loc (Tensor of shape (32, 1)) to satisfy Real(), but found invalid values:",
        ),
        KnownError(
            r"all elements of input should be between 0 and 1",
            Stop(Cause.NAN, "binary cross-entropy got a value outside 0 to 1, which means a NaN or a missing sigmoid"),
            sample="RuntimeError: all elements of input should be between 0 and 1",
        ),
    ),
)
