"""Settings that bring in code which no rule reaches by default. Each line is one run."""

FEDERATED = (
    "--rule fedavg --clients 12 --data.partition dirichlet --data.alpha 1 --eval-clients",
    "--rule scaffold --clients 12",
    "--rule scaffold --clients 12 --client.memory 0",
    "--rule fedavg --clients 12 --compression top-k",
    "--rule fedbuff --clients 12",
    "--rule dp-fedavg --clients 12 --server-device cpu",
)

ROBUST = (
    "--rule sync --faulty 1 --attack alie --aggregator median --rule.worker-momentum 0.9",
    "--rule sync --faulty 1 --attack ipm --aggregator trimmed-mean --aggregator.first mixing",
    "--rule sync --faulty 1 --attack sign-flip --aggregator krum",
    "--rule sync --faulty 1 --attack mimic --aggregator centred-clipping"
    " --aggregator.first bucketing",
    "--rule fedavg --faulty 1 --attack label-flip --aggregator geometric-median",
    "--rule diloco --window 3 --faulty 1 --attack nan --aggregator median",
)

GRAPHS = (
    "--rule choco --compression qsgd",
    "--rule dsgd --window 2 --compression top-k",
    "--rule gradient-tracking --compression int8",
    "--rule d2 --compression bf16",
    "--rule sgp --compression rand-k",
    "--rule gossip --compression bins",
    "--rule gradient-tracking --cluster.step-time 1 --cluster.crash 1@2..4",
)
