"""The paper, and the sweeps that several of its figures share."""

from parasol.papers import Paper, Sweep

PAPER = Paper(
    "Hermans (2017), reproduced",
    """
    Joeri Hermans' master's thesis, On Scalable Deep Learning and Parallelizing Gradient Descent,
    has 35 experimental figures and two tables. Each is drawn here from Parasol's run files, and its
    claim is checked by a script. The wording of the claims and the tolerances of the checks are
    ours. Each MNIST result is one seed, as in the thesis, and unstable settings vary widely by
    seed. MNIST is by LeCun, Cortes and Burges.

    n is the number of workers, and λ the local steps per commit. As in the thesis, validation
    accuracy is the final centre's on the test set, and training accuracy is that of the workers'
    own replicas on their batches. A curve averages it over 5 seconds, and its final value is the
    mean over each worker's last ten steps. Seconds are simulated, on the cluster preset
    hermans2017, which is fitted to the thesis' run times.

    At quick scale the MNIST network has a fortieth of the weights. It is less accurate than the
    thesis' network, and unstable at other settings, so a verdict at that scale is about the small
    network alone.
    """,
)

SMALL = {"model": "mlp:100,200,100"}
SMALL_CUT = "hidden layers of 100, 200 and 100 instead of 1000, 2000 and 1000"

MNIST = Sweep("mnist", "mnist", SMALL, SMALL_CUT)
GRID = Sweep(
    "grid",
    "mnist",
    SMALL | {"workers": [10, 20, 25, 30, 40], "window": [10, 15, 20, 30, 40]},
    SMALL_CUT + ", and 25 of the grid's 49 cells",
)
