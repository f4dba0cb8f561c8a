"""Stands in for NVIDIA's management library, on machines that the tests describe."""

from types import SimpleNamespace

import pynvml

from grader.host import devices, gpus, system

GIB = 1 << 30


class Card:
    """`answers` are keyed like `Gpu.ask`'s questions. One that is missing or None is not supported."""

    def __init__(self, letter, name="NVIDIA H100 80GB HBM3", *, denied=False, **answers):
        self.denied, self.compute, self.graphics, self.held, self.load = denied, set(), set(), 1 << 20, 0
        healthy = {"MinorNumber": ord(letter) - ord("a"), "MigMode": [0, 0], "DisplayActive": 0}
        self.answers = {"UUID": f"GPU-{letter * 4}", "Name": name, **healthy, **answers}
        self.gpu = gpus.Gpu(self.answers["UUID"])

    def answer(self, question):
        changing = {
            "ComputeRunningProcesses": [SimpleNamespace(pid=pid) for pid in self.compute],
            "GraphicsRunningProcesses": [SimpleNamespace(pid=pid) for pid in self.graphics],
            "UtilizationRates": SimpleNamespace(gpu=self.load),
            "MemoryInfo": SimpleNamespace(total=80 * GIB, reserved=GIB // 2, free=80 * GIB - GIB // 2 - self.held),
        }
        if (value := (changing | self.answers).get(question)) is None:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return value


def install(patch, *cards, container=False, broken=None):
    """Returns the first card. `broken` is the error code with which NVML fails to start."""

    def start(_pid):
        if broken:
            raise pynvml.NVMLError(broken)

    def by_index(index):
        if cards[index].denied:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NO_PERMISSION)
        return cards[index]

    for name in dir(pynvml):
        if name.startswith("nvmlDeviceGet"):
            patch.setattr(pynvml, name, lambda card, *_, name=name: card.answer(name.removeprefix("nvmlDeviceGet")))
    patch.setattr(pynvml, "nvmlDeviceGetCount", lambda: len(cards))
    patch.setattr(pynvml, "nvmlDeviceGetHandleByIndex", by_index)
    patch.setattr(pynvml, "nvmlDeviceGetHandleByUUID", {card.gpu.uuid: card for card in cards}.get)
    patch.setattr(pynvml, "nvmlSystemGetDriverVersion", lambda: "580.0")
    patch.setattr(gpus, "_start", start)
    patch.setattr(gpus, "_RELEASE_SECONDS", 0.1)
    patch.setattr(system, "has_own_process_numbers", lambda: container)
    patch.setattr(devices, "torch_has_cuda", lambda: True)
    for name in ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"):
        patch.delenv(name, raising=False)
    return cards[0] if cards else None
