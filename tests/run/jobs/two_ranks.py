"""DistributedDataParallel, in which only rank 1 gets a silent sample."""

import torch
import torch.distributed as dist


class Length(torch.nn.Module):
    def forward(self, h):
        return h.square().sum(1).sqrt()  # origin


dist.init_process_group("gloo")
torch.manual_seed(dist.get_rank())
net = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(torch.nn.Linear(4, 4, bias=False), Length()))
optimizer = torch.optim.Adam(net.parameters())
for step in range(1, 7):
    x = torch.randn(8, 4)
    if step == 4 and dist.get_rank() == 1:
        x[0] = 0
    optimizer.zero_grad()
    net(x).mean().backward()
    optimizer.step()
dist.barrier()
dist.destroy_process_group()
