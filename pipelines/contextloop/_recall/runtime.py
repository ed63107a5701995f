"""ONNX Runtime, kept to one thread and off the network."""

import os
from pathlib import Path
from typing import Any


def open_session(graph: Path) -> Any:
    # The official builds report usage to Microsoft, unless this is set before they are imported.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
