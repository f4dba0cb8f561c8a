def relu(x, out):
    out.copy_(x.where(x > 0, 0))
