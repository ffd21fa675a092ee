"""What is known of companions without a network. Trained on two scenes, the network alone is too sure of their ways."""

import numpy as np

from relgraph.relations.encounters import Columns

DISTANCE, PARTING = 0.9, 0.2  # the most that companions keep on average, in body heights and body heights a second
SHARE, MOMENTS = 0.6, 4  # the least that they spend together, of their time in view and in all
CROWDING = 1.5, 3.0, 8.5  # the fewest, the usual and the most neighbours that a person has in a scene


def temper(log_odds: np.ndarray, encounters: Columns, share: np.ndarray) -> np.ndarray:
    """The network's log-odds averaged with those of a soft rule, and lowered in a crowd, where strangers come close."""
    count = encounters["count"]
    distance, _, parting, _, _ = encounters["sums"].T / count + 1e-3
    roughness = np.maximum(encounters["view"][:, 1] + 0.5, 0)  # jittery tracks also break, and so share less time
    margins = (
        10 * np.log(DISTANCE / distance),
        8 * (np.log(PARTING / parting) + 0.1 * roughness),
        16 * (share - SHARE * np.exp(-roughness)),
        4 * np.log(count / MOMENTS),
    )
    fewest, usual, most = CROWDING
    crowd = 2 * np.log((1 + encounters["crowding"].clip(fewest, most)) / (1 + usual))
    return (log_odds + np.min(margins, axis=0)) / 2 - crowd
