"""The signed bytes in which a result travels."""

import dataclasses

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from grader.core.result import Result
from grader.records.record import seal_profile, sign_record
from grader.report.profile import read_profile

_KERNELS_KEPT = 50


def sign_result(result: Result, key: Ed25519PrivateKey) -> bytes:
    """Its record. A profile has none, and travels as its slowest kernels, without the timeline."""
    if result.options.mode != "profile":
        return sign_record(result, key)
    cases = []
    for case in result.cases:
        profile = read_profile(case)
        brief = profile and dataclasses.replace(profile, kernels=profile.kernels[:_KERNELS_KEPT], events=())
        cases.append(dataclasses.replace(case, profile=dataclasses.asdict(brief) if brief else None))
    return seal_profile(dataclasses.replace(result, cases=tuple(cases)), key)
