import torch

from grader.player.harness import _Arguments
from grader.referee.memory.layout import lay_out
from grader.referee.task import Call
from grader.wire import orders
from grader.wire.channel import framed, parse


def test_cpu_tensors_among_a_gpu_calls_arguments_reach_the_player_as_they_are():
    whole = torch.randn(6, 4)
    given = (whole.T[1:], torch.empty(0), torch.tensor([True, False]), whole[2])
    order = orders.read_order(parse(framed(lay_out(Call(args=given), torch.device("cuda"), 0).order)[4:]))
    got, _ = _Arguments.of(order).build(order.arguments, None)
    assert [(each.tolist(), each.stride()) for each in got] == [(each.tolist(), each.stride()) for each in given]
    assert got[0].untyped_storage().data_ptr() == got[3].untyped_storage().data_ptr()
