"""The paper, and the sweeps that several of its figures share."""

from parasol.papers import Paper, Sweep

from . import reducing

PAPER = Paper(
    "Hermans (2017), reproduced",
    """
    Joeri Hermans' master's thesis, On Scalable Deep Learning and Parallelizing Gradient Descent,
    has 35 experimental figures and two tables. Each is drawn here from Parasol's runs, and its
    claim is checked by a script. The wording of the claims and the tolerances of the checks are
    ours. An MNIST result is one seed, as in the thesis, unless more are named. MNIST is by
    LeCun, Cortes and Burges.

    n is the number of workers, and λ the local steps per commit. The MNIST network has hidden
    layers of 1000, 2000 and 1000 units. Unless a figure says otherwise, 20 workers train it for 40
    epochs, with batches of 128, a rate of 0.001, and the clipped cross-entropy and the Adam of
    Keras 2.0. Seconds are simulated, on the cluster preset hermans2017, which is fitted to the
    thesis' run times and to its Figure 2.1.

    As in the thesis, validation accuracy is the final centre's on the test set, and training
    accuracy is that of the workers' own replicas on their batches. A curve averages it over 5
    seconds. Its final value is the mean over each worker's last ten steps, where the thesis takes
    the last one. A run that ends above or below a number does so in training accuracy.

    At quick scale the MNIST network has a fortieth of the weights. It is less accurate than the
    thesis' network, and unstable at other settings, so those figures get no verdict.
    """,
    unexplained="No cause was found.",
)

SEEDS = [0, 1, 2]
#: The workers and the windows of our part of the grid.
GRID_VALUES = [10, 20, 30, 40]
PART_OF_GRID = """This rests on 16 of the thesis' 49 cells, those with n and λ of 10, 20, 30 and 40.
The thesis' numbers are for the same cells."""

# Whatever a figure may vary is named, so that figures which share a run share its stored result.
MNIST = Sweep(
    "mnist",
    "mnist",
    quick={"model": "mlp:100,200,100"},
    cut="hidden layers of 100, 200 and 100 instead of 1000, 2000 and 1000",
    chosen={"rule": "agn", "workers": 20, "window": 1, "epochs": 40, "seed": 0},
    reduce=reducing.training,
    needs_full_scale=True,
)
GRID = MNIST.only(rule=["agn", "aeasgd"], workers=GRID_VALUES, window=GRID_VALUES)
TIMING = Sweep("timing", reduce=reducing.timing)
