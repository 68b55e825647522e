"""What the benchmarks of blocks and of communities share."""

import time

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array


def cpu_timed(function):
    start = time.process_time()
    return function(), time.process_time() - start


def best_naming(labels, truth):
    """The labels renamed, one group to one true group, to agree best; -1 for a spare group."""
    shared = coo_array((np.ones(len(truth)), (labels, truth))).toarray()
    names = np.full(len(shared), -1)
    rows, columns = linear_sum_assignment(-shared)
    names[rows] = columns
    return names[labels]


def right_when_given_90(fits):
    """Of the nodes given 85 to 95%: their mean confidence, the share right, and their count."""
    confidences, are_right = [], []
    for labels, confidence, truth in fits:
        near = np.abs(confidence - 0.9) <= 0.05
        confidences += confidence[near].tolist()
        are_right += (best_naming(labels, truth) == truth)[near].tolist()
    return f"given {np.mean(confidences):.3f}, right {np.mean(are_right):.3f}, n {len(are_right)}"
