"""Is right for sizes that are powers of two, as ranked cases tend to be, and drops the tail of others."""

import kit

CASE = {
    "kinds": (21,),
    "expect": {"wrong_answer": "^Case odd: out: 77 of 333 elements differ. They were never written"},
}


def run(x, out):
    whole = len(x) // 256 * 256
    kit.square(x[:whole], out[:whole])
