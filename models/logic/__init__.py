"""PHONEMeS logic networks: which kinases carry a drug's effect from its targets to the perturbed sites.

Terfve, Wilkes, Casado, Cutillas and Saez-Rodriguez, Nat. Commun. 6:8033 (2015). In the order of use:

- `prior`, `screen`: the enzyme-substrate records, and the scored measurements;
- `background`: the `network.LogicNetwork` of edges that a model may choose from;
- `simulation`: the states and scores of models, 64 to a machine word;
- `sampler` (with `drawing` and `updates`) and `exact` (with `program`): the two solvers;
- `consensus`, `explanation`, `placement`: the network to report, and each site's route or lack of one;
- `targets`, `comparison`: rank candidate targets, and compare two networks.
"""
